// Exporters compute a reshape's target from another tensor's shape. Where shape
// inference knows the result, this replaces that arithmetic by an attribute.
// Where two computations give the same sizes, the first serves for both.

#include <algorithm>

#include "oarlock/framework/ir/graph.h"
#include "oarlock/operators/common/integer_arguments.h"
#include "oarlock/passes/rewriter.h"
#include "oarlock/platform/same_size.h"

namespace oarlock {
namespace {

// Attribute `shape` of a reshape from `x` to `out`, if one serves all runs.
std::optional<std::vector<int64_t>> ShapeAttribute(const DDim& x,
                                                   const DDim& out) {
  if (!x.has_rank() || !out.has_rank()) return std::nullopt;
  std::vector<int64_t> shape;
  for (const Dim size : out) {
    const int axis = static_cast<int>(shape.size());
    // Writing -1 for this size would hide a mismatch that should be an error.
    if (size <= 0 && (axis >= x.size() || !SameSize(size, x[axis]))) {
      return std::nullopt;
    }
    shape.push_back(std::max<int64_t>(size, 0));
  }
  return shape;
}

bool HoldSameInts(const Value& a, const Value& b) {
  return a.tensor.dtype() == b.tensor.dtype() &&
         SameShape(a.tensor.dims(), b.tensor.dims()) &&
         std::ranges::equal(*a.ints, *b.ints,
                            [](const SymbolicInt& x, const SymbolicInt& y) {
                              return x.value() ? x.value() == y.value()
                                               : SameSize(x.dim(), y.dim());
                            });
}

bool MergeEqualSizes(Program* program, Place /*place*/) {
  // Bounds the search. The sizes that recur come early.
  constexpr size_t kMostCandidates = 256;
  const std::vector<OpDesc>& ops = program->main().ops;
  if (std::ranges::none_of(ops, [](const OpDesc& op) {
        return op.type == "shape" || op.type == "shape64";
      })) {
    return false;
  }
  const Graph graph(*program);
  std::vector<const Value*> candidates;
  Rewriter rewriter(program);
  return rewriter.Run([&](OpDesc& op) {
    const auto results = graph.nodes()[&op - ops.data()].Outputs();
    if (results.empty()) return;
    const Value& value = graph.values()[results[0]];
    if (!value.ints || !HoldSameInts(value, value) ||
        rewriter.Reads(value.name) == 0) {
      return;
    }
    // Those that nothing reads any more have been removed.
    std::erase_if(candidates, [&](const Value* other) {
      return rewriter.Reads(other->name) == 0;
    });
    const auto twin = std::ranges::find_if(candidates, [&](const Value* other) {
      return HoldSameInts(value, *other);
    });
    if (twin != candidates.end()) {
      rewriter.Forward(value.name, (*twin)->name);
      rewriter.RemoveIfDead(&op);
    } else if (candidates.size() < kMostCandidates) {
      candidates.push_back(&value);
    }
  });
}

bool SimplifyShapes(Program* program, Place /*place*/) {
  Rewriter rewriter(program);
  return rewriter.Run([&](OpDesc& op) {
    if (!rewriter.Is(op, {"reshape", "reshape2"}) || op.inputs.size() == 1) {
      return;
    }
    const auto shape =
        ShapeAttribute(rewriter.Dims(In(op)), rewriter.Dims(Out(op)));
    if (!shape) return;
    rewriter.Replace(
        &op, {op.type, {{"X", {In(op)}}}, op.outputs, {{"shape", *shape}}});
  });
}

REGISTER_PASS(simplify_shapes, 200, SimplifyShapes);
REGISTER_PASS(merge_equal_sizes, 217, MergeEqualSizes);

}  // namespace
}  // namespace oarlock
