// A CPU computes halves in float32 anyway. So there, a model of halves becomes
// one of float32, which every later pass can fuse. It is rounded to halves only
// where it is stored or its last bit matters, and by the casts that it spells
// out. Large weights go back to 16 bits when their kernels pack them.

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "oarlock/passes/halves/widen_half_layers.h"
#include "oarlock/passes/merge_equal.h"
#include "oarlock/passes/sensitive_values.h"

namespace oarlock {
namespace {

class HalfWidener {
 public:
  HalfWidener(Program* program, absl::flat_hash_set<std::string> layer_results)
      : rewriter_(program),
        outputs_(program->outputs.begin(), program->outputs.end()),
        layer_results_(std::move(layer_results)),
        sensitive_(FindSensitiveValues(rewriter_, *program)) {}

  bool Run() {
    return rewriter_.Run([&](OpDesc& op) {
      if (rewriter_.Is(op, {"cast"})) return VisitCast(&op);
      if (rewriter_.Is(op, {"shape", "shape64"})) return ReadShapeOfTwin(&op);
      if (CanWiden(op) && IsWorthWidening(op)) Widen(&op);
    });
  }

 private:
  bool IsHalf(const std::string& name) const {
    return kHalfTypes.contains(rewriter_.Var(name).dtype);
  }

  void VisitCast(OpDesc* cast) {
    const std::string result = Out(*cast);
    if (IsHalf(result) && layer_results_.contains(result) &&
        !sensitive_.contains(result)) {
      twins_[result] = In(*cast);
    } else if (twins_.contains(In(*cast)) &&
               rewriter_.Var(result).dtype == DataType::kFloat32) {
      rewriter_.Forward(result, twins_[In(*cast)]);
      rewriter_.RemoveIfDead(cast);
    }
  }

  void ReadShapeOfTwin(OpDesc* shape) {
    if (!twins_.contains(In(*shape, "Input"))) return;
    OpDesc with = *shape;
    with.inputs["Input"] = {twins_[In(*shape, "Input")]};
    rewriter_.Replace(shape, std::move(with));
  }

  bool CanWiden(const OpDesc& op) const {
    const OpInfo& info = rewriter_.Info(op.type);
    const auto names_a_half = [&](const auto& attr) {
      const int* code = std::get_if<int>(&attr.second.value());
      return attr.first.ends_with("dtype") && code != nullptr &&
             kHalfTypes.contains(static_cast<DataType>(*code));
    };
    if (!info.is_built_in || info.is_replaced || info.schema->is_random ||
        !op.bodies.empty() ||
        !info.KernelTypes(CPUDeviceContext::kDevice)
             .contains(DataType::kFloat32) ||
        std::ranges::any_of(op.attrs, names_a_half) ||
        MayRound(rewriter_, op)) {
      return false;
    }
    // A fill refuses a value that its own dtype cannot hold.
    if (op.type == "fill_any_like") return false;
    bool gives_halves = false;
    for (const auto& [slot, names] : op.outputs) {
      for (const std::string& name : names) {
        if (rewriter_.Reads(name) == 0) continue;
        if (!IsHalf(name) || sensitive_.contains(name)) return false;
        gives_halves = true;
      }
    }
    return gives_halves;
  }

  // An operator that only moves elements stays with the halves that are stored,
  // such as an embedding table or a cache. So does an elementwise one that is
  // alone between stored halves and an output, as it has nothing to fuse with.
  bool IsWorthWidening(const OpDesc& op) const {
    constexpr int64_t kSmall = 1 << 14;
    const bool only_moves =
        rewriter_.Info(op.type).AllowedTypes(0).contains(DataType::kBool) ||
        rewriter_.Is(op, {"lookup_table", "lookup_table_v2"});
    bool reads_halves = false;
    bool reads_stored = false;
    bool is_alone = std::ranges::any_of(rewriter_.Info(op.type).kernels,
                                        &KernelInfo::is_map) &&
                    outputs_.contains(Out(op)) && rewriter_.Reads(Out(op)) == 1;
    for (const auto& [slot, names] : op.inputs) {
      for (const std::string& name : names) {
        if (!IsHalf(name)) continue;
        const Tensor& constant = rewriter_.Var(name).value;
        reads_halves = true;
        is_alone &= !twins_.contains(name);
        reads_stored |= constant.IsInitialized() ? constant.numel() > kSmall
                                                 : !twins_.contains(name);
      }
    }
    return reads_halves && !is_alone && !(only_moves && reads_stored);
  }

  void Widen(OpDesc* op) {
    OpDesc wide = *op;
    for (auto& [slot, names] : wide.inputs) {
      for (std::string& name : names) {
        if (!IsHalf(name)) continue;
        if (!twins_.contains(name) && !copies_.contains(name)) {
          copies_[name] = AddWidened(rewriter_, *op, name);
        }
        name = twins_.contains(name) ? twins_[name] : copies_[name];
      }
    }
    const VariableNameMap results =
        rewriter_.AddRetypedBefore(*op, wide, kHalfTypes, DataType::kFloat32)
            .outputs;
    for (const auto& [slot, names] : op->outputs) {
      for (size_t i = 0; i < names.size(); ++i) {
        if (rewriter_.Reads(names[i]) == 0) continue;
        // This cast goes again unless some reader keeps to the halves.
        const VarDesc& half = rewriter_.Var(names[i]);
        const std::string narrow = rewriter_.AddBefore(
            *op, CastOf(results.at(slot)[i], half.dtype), half);
        twins_[narrow] = results.at(slot)[i];
        rewriter_.Forward(names[i], narrow);
      }
    }
    rewriter_.RemoveIfDead(op);
  }

  Rewriter rewriter_;
  absl::flat_hash_set<std::string> outputs_;
  absl::flat_hash_set<std::string> layer_results_;
  absl::flat_hash_set<std::string> sensitive_;
  // From a half to the float32 that it is rounded from.
  absl::flat_hash_map<std::string, std::string> twins_;
  // From a stored half to its copy in float32.
  absl::flat_hash_map<std::string, std::string> copies_;
};

bool WidenHalfModel(Program* program, Place place) {
  const bool has_halves = std::ranges::any_of(
      program->main().vars,
      [](const VarDesc& var) { return kHalfTypes.contains(var.dtype); });
  if (!place.is_cpu() || !has_halves) return false;
  absl::flat_hash_set<std::string> layer_results;
  bool changed = WidenHalfLayers(program, &layer_results);
  changed |= HalfWidener(program, std::move(layer_results)).Run();
  // Layers that share an operator have each widened a copy of it.
  if (changed) MergeEqual(program, place);
  return changed;
}

REGISTER_PASS(widen_halves, 255, WidenHalfModel);

}  // namespace
}  // namespace oarlock
