// Puts a composite that has a kernel, or a rewrite's replacement, wherever a
// program spells out its definition.

#include <algorithm>
#include <functional>

#include "oarlock/framework/compile/composites.h"
#include "oarlock/passes/rewrites/composite_pattern.h"

namespace oarlock {
namespace {

std::vector<CompositePattern> PatternsFor(Place place) {
  std::vector<CompositePattern> patterns;
  for (const auto& op : AllComposites()) {
    if (!op->composite.replacement && op->KernelTypes(place.device()).empty()) {
      continue;
    }
    std::ranges::move(CompositePattern::Of(op, place),
                      std::back_inserter(patterns));
  }
  std::ranges::stable_sort(patterns, std::greater(), &CompositePattern::size);
  return patterns;
}

class RewriteSearch {
 public:
  explicit RewriteSearch(const Program& program)
      : ops_(program.main().ops), terms_(program), edited_(ops_) {
    for (int index = 0; index < std::ssize(ops_); ++index) {
      for (const auto& [slot, names] : ops_[index].inputs) {
        for (const std::string& name : names) readers_[name].push_back(index);
      }
    }
    for (const std::string& name : program.outputs) {
      readers_[name].push_back(static_cast<int>(ops_.size()));
    }
  }

  void Apply(const CompositePattern& pattern) {
    for (int last = 0; last < std::ssize(ops_); ++last) {
      for (const auto& [slot, names] : ops_[last].outputs) {
        for (const std::string& name : names) TryAt(pattern, last, name);
      }
    }
  }

  // Nullopt if nothing has matched.
  std::optional<std::vector<OpDesc>> Finish() && {
    if (taken_.empty()) return std::nullopt;
    std::erase_if(edited_, [](const OpDesc& op) { return op.type.empty(); });
    return std::move(edited_);
  }

 private:
  void TryAt(const CompositePattern& pattern, int last,
             const std::string& name) {
    if (taken_.contains(last)) return;
    std::optional<CompositeMatch> match = pattern.Match(terms_.Of(name));
    if (!match || !CanReplace(*match, last)) return;
    for (const int index : match->replaced) edited_[index] = {};
    taken_.merge(match->replaced);
    match->op.origin = ops_[last].origin;
    edited_[last] = std::move(match->op);
  }

  static bool Names(const VariableNameMap& slots, const std::string& name) {
    return std::ranges::any_of(
        slots, [&](const auto& slot) { return slot.second[0] == name; });
  }

  // The composite goes where the last operator was. So others may read only its
  // outputs, and only after that.
  bool CanReplace(const CompositeMatch& match, int last) {
    // A replacement may contain its own pattern.
    if (ops_[last].origin.ends_with(": " + match.op.type)) return false;
    for (const int index : match.replaced) {
      if (taken_.contains(index) || !ops_[index].bodies.empty() ||
          GetOp(ops_[index].type)->schema->is_random) {
        return false;
      }
      for (const auto& [slot, names] : ops_[index].outputs) {
        for (const std::string& name : names) {
          const auto is_served = [&](int reader) {
            return match.replaced.contains(reader) ||
                   (reader > last && Names(match.op.outputs, name));
          };
          if (Names(match.op.inputs, name) ||
              !std::ranges::all_of(readers_[name], is_served)) {
            return false;
          }
        }
      }
    }
    return true;
  }

  const std::vector<OpDesc>& ops_;
  Terms terms_;
  absl::flat_hash_map<std::string, std::vector<int>> readers_;
  std::set<int> taken_;
  std::vector<OpDesc> edited_;
};

void DropUnreadConstants(Program* program) {
  std::set<std::string_view> read(program->outputs.begin(),
                                  program->outputs.end());
  for (const OpDesc& op : program->main().ops) {
    for (const auto& [slot, names] : op.inputs) {
      read.insert(names.begin(), names.end());
    }
  }
  std::erase_if(program->main().vars, [&](const VarDesc& var) {
    return var.value.IsInitialized() && !read.contains(var.name);
  });
}

bool ApplyRewrites(Program* program, Place place) {
  const std::vector<CompositePattern> patterns = PatternsFor(place);
  if (patterns.empty()) return false;
  RewriteSearch search(*program);
  for (const CompositePattern& pattern : patterns) search.Apply(pattern);
  auto ops = std::move(search).Finish();
  if (!ops) return false;
  program->main().ops = *std::move(ops);
  if (auto inlined = InlineComposites(
          Graph(*program), InliningToRun(place, /*optimize=*/true))) {
    *program = *std::move(inlined);
  }
  DropUnreadConstants(program);
  *program = InferTypes(*program);
  return true;
}

REGISTER_PASS(apply_rewrites, kFirstRewriteOrder, ApplyRewrites);
// For patterns with a GELU or a layer norm that the program had spelt out.
REGISTER_PASS(apply_rewrites_again, 350, ApplyRewrites);

}  // namespace
}  // namespace oarlock
