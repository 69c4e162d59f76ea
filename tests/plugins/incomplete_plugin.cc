#include "oarlock/framework/pass.h"

namespace vendor {
bool Rewrite(oarlock::Program* program, oarlock::Place place);
}  // namespace vendor

REGISTER_PASS(vendor_rewrite, 1, vendor::Rewrite);
