// Exporters compute a reshape's target from another tensor's shape. Where shape
// inference knows the result, this replaces that arithmetic by an attribute.

#include <algorithm>

#include "oarlock/operators/common/integer_arguments.h"
#include "oarlock/passes/rewriter.h"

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
