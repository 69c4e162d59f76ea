// The tensor arrays of Paddle's protobuf programs, which are tensors of bytes
// here.

#ifndef OARLOCK_FORMATS_PADDLE_ARRAYS_H_
#define OARLOCK_FORMATS_PADDLE_ARRAYS_H_

#include <string>
#include <vector>

#include "oarlock/formats/paddle/op_reader.h"

namespace oarlock::formats {

bool IsArrayOp(const std::string& type);
// True of array operators, and of any other but `assign` that reads an array.
bool WorksOnAnArray(const wire::Op& saved, const PaddleVars& vars);

// Appends our operators for such an operator.
void ReadArrayOp(const wire::Op& saved, const PaddleVars& vars,
                 std::vector<OpDesc>* ops);

OpDesc EmptyArray(const std::string& name);

}  // namespace oarlock::formats

#endif  // OARLOCK_FORMATS_PADDLE_ARRAYS_H_
