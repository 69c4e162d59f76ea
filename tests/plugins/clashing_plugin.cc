#include "oarlock/framework/pass.h"
#include "oarlock/operators/elementwise.h"

namespace {

struct Same {
  float operator()(float x) const { return x; }
};

REGISTER_ELEMENTWISE_OP(before_the_clash, Same, "", oarlock::kTypes<float>);
REGISTER_ELEMENTWISE_OP(sigmoid, Same, "", oarlock::kTypes<float>);
REGISTER_PASS(failing, 1, [](oarlock::Program*, oarlock::Place) -> bool {
  throw oarlock::errors::External("the refused plugin's pass ran");
});

}  // namespace
