#ifndef OARLOCK_FORMATS_ONNX_MASKS_H_
#define OARLOCK_FORMATS_ONNX_MASKS_H_

#include "oarlock/framework/program.h"

namespace oarlock::formats::onnx {

// ONNX does not say which initializers are weights. This sets `stop_gradient`
// on those whose use and values show them to be masks.
void FreezeMasks(Program* program);

}  // namespace oarlock::formats::onnx

#endif  // OARLOCK_FORMATS_ONNX_MASKS_H_
