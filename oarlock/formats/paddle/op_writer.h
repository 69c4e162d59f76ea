#ifndef OARLOCK_FORMATS_PADDLE_OP_WRITER_H_
#define OARLOCK_FORMATS_PADDLE_OP_WRITER_H_

#include <functional>
#include <string>

#include "oarlock/formats/paddle/messages.h"
#include "oarlock/framework/program.h"

namespace oarlock::formats {

// Writes `op`, as InferTypes() gives it, in the form that Paddle insists on.
// Any attribute whose value this changes is also kept as it was.
wire::Op WritePaddleOp(
    const OpDesc& op,
    const std::function<DataType(const std::string&)>& dtype_of);

}  // namespace oarlock::formats

#endif  // OARLOCK_FORMATS_PADDLE_OP_WRITER_H_
