// Merges equal constants, and equal operators on the same inputs. Numbers are
// equal only if their bits are, so 0.0 is not -0.0.

#include "oarlock/passes/merge_equal.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "oarlock/passes/rewriter.h"

namespace oarlock {
namespace {

// Larger constants are weights, which are seldom equal and slow to compare.
constexpr size_t kMostConstantBytes = 256;

void AppendText(std::string_view text, std::string* key) {
  absl::StrAppend(key, text.size(), ":");
  key->append(text);
}

void MergeConstants(const Program& program, Rewriter* rewriter) {
  absl::flat_hash_map<std::string, const VarDesc*> first;
  for (const VarDesc& var : program.main().vars) {
    const Tensor& value = var.value;
    if (!value.IsInitialized() || value.byte_size() > kMostConstantBytes ||
        !value.lod().empty() || rewriter->Reads(var.name) == 0) {
      continue;
    }
    std::string key =
        absl::StrCat(static_cast<int>(value.dtype()), value.dims().ToString());
    AppendText({static_cast<const char*>(value.raw_data()), value.byte_size()},
               &key);
    const auto [twin, is_new] = first.emplace(std::move(key), &var);
    if (!is_new) rewriter->Forward(var.name, twin->second->name);
  }
}

// The key leaves out the attributes, which are slow to turn into text.
std::string KeyOf(const OpDesc& op) {
  std::string key = op.type;
  for (const auto& [slot, names] : op.inputs) {
    absl::StrAppend(&key, " ", slot);
    for (const std::string& name : names) AppendText(name, &key);
  }
  for (const auto& [slot, names] : op.outputs) {
    absl::StrAppend(&key, " ", slot, names.size());
  }
  return key;
}

}  // namespace

bool MergeEqual(Program* program, Place /*place*/) {
  // Bounds the search among operators that differ only in their attributes.
  constexpr size_t kMostCandidates = 64;
  Rewriter rewriter(program);
  MergeConstants(*program, &rewriter);
  absl::flat_hash_map<std::string, std::vector<const OpDesc*>> seen;
  return rewriter.Run([&](OpDesc& op) {
    if (rewriter.Info(op.type).schema->is_random || !op.bodies.empty() ||
        op.outputs.empty()) {
      return;
    }
    std::vector<const OpDesc*>& candidates = seen[KeyOf(op)];
    const auto twin =
        std::ranges::find_if(candidates, [&](const OpDesc* other) {
          return other->type == op.type && other->attrs == op.attrs;
        });
    if (twin == candidates.end()) {
      if (candidates.size() < kMostCandidates) candidates.push_back(&op);
      return;
    }
    for (const auto& [slot, names] : op.outputs) {
      for (size_t i = 0; i < names.size(); ++i) {
        rewriter.Forward(names[i], (*twin)->outputs.at(slot)[i]);
      }
    }
    rewriter.RemoveIfDead(&op);
  });
}

REGISTER_PASS(merge_equal, 250, MergeEqual);

}  // namespace oarlock
