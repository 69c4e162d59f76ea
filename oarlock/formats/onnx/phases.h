#ifndef OARLOCK_FORMATS_ONNX_PHASES_H_
#define OARLOCK_FORMATS_ONNX_PHASES_H_

#include "oarlock/framework/program.h"

namespace oarlock::formats::onnx {

// ONNX has no atan2, and PyTorch's spelling of it is wrong where y is zero: -pi
// for pi, and NaN at the origin. In a spectrum, other engines' rounding noise
// hides that, but our zeros are exact. So this puts atan2 back there.
void RestorePhases(Program* program);

}  // namespace oarlock::formats::onnx

#endif  // OARLOCK_FORMATS_ONNX_PHASES_H_
