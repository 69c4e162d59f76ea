// Exporters compute, from one tensor's shape, the shape to give another. Where
// inference has seen through that, the reshape can say it with an attribute.

#include <algorithm>

#include "oarlock/operators/integer_arguments.h"
#include "oarlock/operators/passes/rewriter.h"

namespace oarlock {
namespace {

// Attribute `shape` of a reshape from `x` to `out`, if one serves all runs.
std::optional<std::vector<int64_t>> ShapeAttribute(const DDim& x,
                                                   const DDim& out) {
  if (!x.has_rank() || !out.has_rank()) return std::nullopt;
  std::vector<int64_t> shape;
  bool may_be_empty = false;
  for (const Dim size : out) {
    const int axis = static_cast<int>(shape.size());
    if (size > 0) {
      shape.push_back(size);
    } else if (axis < x.size() && SameSize(size, x[axis])) {
      shape.push_back(0);
      may_be_empty |= size.min() == 0;
    } else {
      shape.push_back(-1);
    }
  }
  // Without elements, a -1 could be any size.
  if (std::ranges::count(shape, -1) > (may_be_empty ? 0 : 1)) {
    return std::nullopt;
  }
  return shape;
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

}  // namespace
}  // namespace oarlock
