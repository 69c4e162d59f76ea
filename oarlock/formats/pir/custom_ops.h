#ifndef OARLOCK_FORMATS_PIR_CUSTOM_OPS_H_
#define OARLOCK_FORMATS_PIR_CUSTOM_OPS_H_

#include "oarlock/formats/pir/operation.h"

namespace oarlock::formats::pir {

// Paddle saves a custom operator with an in-place map as "name_", without the
// map. This makes each a call of the plugin's "name", and then an assignment to
// each operand that it updates.
void SpellOutInPlaceMaps(Region* main);

}  // namespace oarlock::formats::pir

#endif  // OARLOCK_FORMATS_PIR_CUSTOM_OPS_H_
