// One plugin before and after an edit.

#include "oarlock/operators/elementwise.h"

struct Edited {
#ifdef SECOND
  float operator()(float x) const { return x + 2; }
#else
  float operator()(float x) const { return x + 1; }
#endif
};
REGISTER_ELEMENTWISE_OP(edited, Edited, "", oarlock::kTypes<float>);
#ifndef SECOND
REGISTER_ELEMENTWISE_OP(dropped_later, Edited, "", oarlock::kTypes<float>);
#endif
