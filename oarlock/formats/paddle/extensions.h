#ifndef OARLOCK_FORMATS_PADDLE_EXTENSIONS_H_
#define OARLOCK_FORMATS_PADDLE_EXTENSIONS_H_

#include <string_view>

#include "oarlock/framework/program.h"

namespace oarlock::formats {

// Whether it names a built-in operator that no release of Paddle has.
bool IsOursAlone(std::string_view type);

// Whether `op`, as InferTypes() gives it, uses an input, attribute or value
// that its namesake in Paddle 2.6 lacks.
bool GoesBeyondPaddle(const OpDesc& op);

}  // namespace oarlock::formats

#endif  // OARLOCK_FORMATS_PADDLE_EXTENSIONS_H_
