// Shorthand for what translations add most often.

#ifndef OARLOCK_FORMATS_IMPORT_EXPRESSIONS_H_
#define OARLOCK_FORMATS_IMPORT_EXPRESSIONS_H_

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "oarlock/formats/import/importer.h"  // IWYU pragma: export

namespace oarlock::formats {

using Int64s = std::vector<int64_t>;

// Importer::Op(), on the importer of the inputs.
Operand Op(const std::string& type, const SlotInputs& inputs,
           const AttributeMap& attrs = {});
// For operators of X, and of X and Y.
Operand Unary(const std::string& type, const Operand& x,
              const AttributeMap& attrs = {});
Operand Binary(const std::string& type, const Operand& x, const Operand& y,
               const AttributeMap& attrs = {});

// A 0-D constant in the dtype of `like`.
Operand NumberLike(const Operand& like, Scalar value);
// A 1-D int64 constant in the program of `beside`.
Operand IntsBeside(const Operand& beside, const Int64s& values);

Operand operator+(const Operand& x, const Operand& y);
Operand operator-(const Operand& x, const Operand& y);
Operand operator*(const Operand& x, const Operand& y);
Operand operator/(const Operand& x, const Operand& y);
Operand operator+(const Operand& x, Scalar y);
Operand operator-(const Operand& x, Scalar y);
Operand operator*(const Operand& x, Scalar y);
Operand operator/(const Operand& x, Scalar y);

Operand Choose(const Operand& condition, const Operand& x, const Operand& y);
// 0, 1 and so on, below the one element of `end`.
Operand CountTo(const Operand& end);
Operand Filled(const Operand& shape, DataType dtype, Scalar value);
// The axes of `index` take the place of `axis`.
Operand Gather(const Operand& x, const Operand& index, int64_t axis);

// These add nothing where nothing would change.
Operand WithRank(const Operand& x, int64_t rank);
Operand CastTo(const Operand& x, DataType dtype);
Operand Transpose(const Operand& x, const Int64s& order);
Operand MoveAxis(const Operand& x, int64_t from, int64_t to);

// In the shape, 0 keeps the size of that axis and -1 takes the rest.
Operand Reshape(const Operand& x, const Int64s& shape);
Operand ReshapeTo(const Operand& x, const Operand& shape);
// Here 0 is a size like any other.
Operand ReshapeExactly(const Operand& x, const Operand& shape);
Operand Unsqueeze(const Operand& x, int64_t axis);
// The axis must have size 1.
Operand Squeeze(const Operand& x, int64_t axis);
Operand Slice(const Operand& x, int64_t axis, int64_t begin,
              int64_t end = Dim::kUnbounded);
Operand Concat(const Operands& parts, int64_t axis = 0);

// Both are 1-D and int64.
Operand ShapeOf(const Operand& x);
Operand SizeAlong(const Operand& x, int64_t axis);

// 0-D and int64.
Operand RankOf(const Operand& x);

// A loop over axis 0 of `sequences`. `step` takes the state and then one row of
// each, and returns the next state and then any values to stack. The result is
// the last state, and then the stacks.
Operands ScanRows(Operands state, const Operands& sequences,
                  const std::function<Operands(const Operands&)>& step);

// Each of `operands` in list slot `slot`.
SlotInputs InSlot(const std::string& slot, const Operands& operands);

}  // namespace oarlock::formats

#endif  // OARLOCK_FORMATS_IMPORT_EXPRESSIONS_H_
