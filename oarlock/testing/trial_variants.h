// Other uses that follow from a valid one. The operator is free to refuse each.

#ifndef OARLOCK_TESTING_TRIAL_VARIANTS_H_
#define OARLOCK_TESTING_TRIAL_VARIANTS_H_

#include <vector>

#include "oarlock/testing/trial.h"

namespace oarlock {

// With 0-D inputs, and with each size in turn at zero.
std::vector<Trial> DegenerateVariants(const Trial& trial);

// At other ranks, and with one input shorter than the others.
std::vector<Trial> ShapeVariants(const Trial& trial);

// With each size in turn large enough for threads, and for sums to drift.
std::vector<Trial> LargeVariants(const Trial& trial, const Announce& announce);

// With each optional input, and without the optional outputs.
std::vector<Trial> SlotVariants(const Trial& trial, const Announce& announce);

// With other values for each attribute that is a bool, a number or a choice.
std::vector<Trial> AttrVariants(const Trial& trial);

}  // namespace oarlock

#endif  // OARLOCK_TESTING_TRIAL_VARIANTS_H_
