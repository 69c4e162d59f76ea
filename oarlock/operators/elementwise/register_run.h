#ifndef OARLOCK_OPERATORS_ELEMENTWISE_REGISTER_RUN_H_
#define OARLOCK_OPERATORS_ELEMENTWISE_REGISTER_RUN_H_

#include <vector>

#include "oarlock/framework/compile/plan.h"
#include "oarlock/kernels/cpu/map/register_chain.h"

namespace oarlock {

// Consecutive steps of simple arithmetic that can stay in registers, because
// each is the only reader of the one before.
struct RegisterRun {
  // Returns the longest run that starts at step `first`. It may be empty.
  static RegisterRun From(const Plan& function, size_t first);

  size_t steps = 0;
  std::vector<ValueId> inputs;
  kernels::RegisterChain chain;
};

}  // namespace oarlock

#endif  // OARLOCK_OPERATORS_ELEMENTWISE_REGISTER_RUN_H_
