#ifndef OARLOCK_FORMATS_PADDLE_EXTENSIONS_H_
#define OARLOCK_FORMATS_PADDLE_EXTENSIONS_H_

#include "oarlock/framework/program.h"

namespace oarlock::formats {

// Whether `op`, as InferTypes() gives it, uses an input, attribute or value
// that its namesake in Paddle 2.6 lacks.
bool GoesBeyondPaddle(const OpDesc& op);

}  // namespace oarlock::formats

#endif  // OARLOCK_FORMATS_PADDLE_EXTENSIONS_H_
