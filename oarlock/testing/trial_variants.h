// Other uses that follow from a valid one. The operator is free to refuse each.

#ifndef OARLOCK_TESTING_TRIAL_VARIANTS_H_
#define OARLOCK_TESTING_TRIAL_VARIANTS_H_

#include <vector>

#include "oarlock/testing/trial.h"

namespace oarlock {

// With 0-D inputs, and with each size in turn at zero.
std::vector<Trial> DegenerateVariants(const Trial& trial);

// With each size in turn large enough for threads, and for sums to drift.
std::vector<Trial> LargeVariants(const Trial& trial);

// At other ranks, with each optional input, without the optional outputs, and
// with the other values of each bool or enumerated attribute.
std::vector<Trial> OptionVariants(const Trial& trial, const Announce& announce);

}  // namespace oarlock

#endif  // OARLOCK_TESTING_TRIAL_VARIANTS_H_
