// Shorthand for the operators that rules add most often, beyond
// autodiff/expr.h.

#ifndef OARLOCK_FORMATS_IMPORT_EXPRESSIONS_H_
#define OARLOCK_FORMATS_IMPORT_EXPRESSIONS_H_

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "oarlock/formats/import/importer.h"  // IWYU pragma: export

namespace oarlock::formats {

using Int64s = std::vector<int64_t>;

using internal::CastTo;
using internal::Widened;

// A 1-D int64 constant.
Expr IntList(const Int64s& values);

// `condition ? x : y`, element by element.
Expr Choose(const Expr& condition, const Expr& x, const Expr& y);
// The list 0, 1, ..., end - 1. `end` has one element.
Expr CountTo(const Expr& end);
Expr Filled(const Expr& shape, DataType dtype, Scalar value);
// The axes of `index` take the place of `axis`.
Expr Gather(const Expr& x, const Expr& index, int64_t axis);

// These return `x` itself if nothing would change. Like CastTo(), the first
// also passes on an input that is left out.
Expr WithRank(const Expr& x, int64_t rank);
Expr Transpose(const Expr& x, const Int64s& order);
Expr MoveAxis(const Expr& x, int64_t from, int64_t to);

// In the shape, 0 keeps the size of that axis and -1 takes the rest.
Expr Reshape(const Expr& x, const Int64s& shape);
Expr ReshapeTo(const Expr& x, const Expr& shape);
// Here 0 is a size like any other.
Expr ReshapeExactly(const Expr& x, const Expr& shape);
// Unlike internal::Unsqueeze(), this needs no attribute that Paddle lacks.
Expr Unsqueeze(const Expr& x, int64_t axis);
// The axis must have size 1.
Expr Squeeze(const Expr& x, int64_t axis);
Expr Slice(const Expr& x, int64_t axis, int64_t begin,
           int64_t end = Dim::kUnbounded);
Expr Concat(const Exprs& parts, int64_t axis = 0);

// Both are 1-D and int64.
Expr ShapeOf(const Expr& x);
Expr SizeAlong(const Expr& x, int64_t axis);

// 0-D and int64.
Expr RankOf(const Expr& x);

// A loop over axis 0 of `sequences`. `step` takes the state and then one row of
// each, and returns the next state and then any values to stack. The result is
// the last state, and then the stacks.
Exprs ScanRows(Exprs state, const Exprs& sequences,
               const std::function<Exprs(const Exprs&)>& step);

// Like Apply(), but fills the slots in their order. A list slot takes the rest.
Exprs ApplyByPosition(const std::string& type, const Exprs& inputs,
                      const AttributeMap& attrs, size_t result_count);

// Puts each of `operands` in list slot `slot`.
ExprInputs InSlot(std::string_view slot, const Exprs& operands);

}  // namespace oarlock::formats

#endif  // OARLOCK_FORMATS_IMPORT_EXPRESSIONS_H_
