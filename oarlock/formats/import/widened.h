#ifndef OARLOCK_FORMATS_IMPORT_WIDENED_H_
#define OARLOCK_FORMATS_IMPORT_WIDENED_H_

#include "oarlock/formats/import/expressions.h"

namespace oarlock::formats {

// In float32 if it is a narrower float, so that a formula of several operators
// rounds only once.
inline Operand Widened(const Operand& x) {
  return kTypes<float16, bfloat16>.contains(x.dtype)
             ? CastTo(x, DataType::kFloat32)
             : x;
}

}  // namespace oarlock::formats

#endif  // OARLOCK_FORMATS_IMPORT_WIDENED_H_
