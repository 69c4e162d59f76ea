#ifndef OARLOCK_FORMATS_PIR_RESULT_TYPE_H_
#define OARLOCK_FORMATS_PIR_RESULT_TYPE_H_

#include "oarlock/formats/pir/rules.h"

namespace oarlock::formats::pir {

// The type that the file declares for the first result. Its dtype shows how the
// exporting release promoted the operands, which releases do differently.
inline const VarDesc& ResultType(const Translation& op) {
  const std::vector<VarDesc>& types = op.Declared(0).types;
  OARLOCK_ENFORCE_EQ(types.size(), 1,
                     errors::InvalidArgument("its result must be one tensor"));
  return types.front();
}

// Input `index`, cast to the dtype of that result. A float is never cast to an
// integer, since Paddle wrongly declares log() of integers to be integers.
inline Expr Promoted(const Translation& op, size_t index) {
  const Expr& operand = op.In(index);
  const DataType dtype = ResultType(op).dtype;
  const bool would_truncate =
      kFloatTypes.contains(operand.dtype()) && !kFloatTypes.contains(dtype);
  return would_truncate ? operand : CastTo(operand, dtype);
}

}  // namespace oarlock::formats::pir

#endif  // OARLOCK_FORMATS_PIR_RESULT_TYPE_H_
