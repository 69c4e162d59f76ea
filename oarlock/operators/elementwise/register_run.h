#ifndef OARLOCK_OPERATORS_ELEMENTWISE_REGISTER_RUN_H_
#define OARLOCK_OPERATORS_ELEMENTWISE_REGISTER_RUN_H_

#include <vector>

#include "oarlock/framework/compile/plan.h"
#include "oarlock/kernels/cpu/map/register_chain.h"

namespace oarlock {

// Steps in a row of a function on elements, each of which is simple arithmetic
// and is all that reads the result of the one before.
struct RegisterRun {
  // The longest that starts at step `first`. It may have no steps.
  static RegisterRun From(const Plan& function, size_t first);

  size_t steps = 0;
  std::vector<ValueId> inputs;
  kernels::RegisterChain chain;
};

}  // namespace oarlock

#endif  // OARLOCK_OPERATORS_ELEMENTWISE_REGISTER_RUN_H_
