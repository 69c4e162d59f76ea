// The tensor arrays of Paddle's protobuf programs, which are tensors of bytes
// here.

#ifndef OARLOCK_FORMATS_PADDLE_ARRAYS_H_
#define OARLOCK_FORMATS_PADDLE_ARRAYS_H_

#include <string>
#include <vector>

#include "oarlock/formats/paddle/op_reader.h"

namespace oarlock::formats {

bool IsArrayOp(const std::string& type);
// Also true of any other that reads an array, but for `assign`.
bool WorksOnAnArray(const wire::Op& saved, const PaddleVars& vars);

// Appends what stands for it.
void ReadArrayOp(const wire::Op& saved, const PaddleVars& vars,
                 std::vector<OpDesc>* ops);

OpDesc EmptyArray(const std::string& name);

}  // namespace oarlock::formats

#endif  // OARLOCK_FORMATS_PADDLE_ARRAYS_H_
