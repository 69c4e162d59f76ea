// Built twice, so that two plugins have different functors of one name.

#include "oarlock/operators/elementwise.h"

#ifdef OTHER
struct Functor {
  float operator()(float x) const { return x + 2; }
};
REGISTER_ELEMENTWISE_OP(plus_two, Functor, "", oarlock::kTypes<float>);
#else
struct Functor {
  float operator()(float x) const { return x + 1; }
};
REGISTER_ELEMENTWISE_OP(plus_one, Functor, "", oarlock::kTypes<float>);
#endif
