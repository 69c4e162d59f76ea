// Finds valid uses of an operator from its schema.

#ifndef OARLOCK_TESTING_TRIAL_SEARCH_H_
#define OARLOCK_TESTING_TRIAL_SEARCH_H_

#include <memory>
#include <string_view>

#include "oarlock/testing/trial.h"

namespace oarlock {

// Guesses the required inputs and attributes that `sample` lacks, plainest
// first, until the operator takes them. `also_input` is an optional slot to
// fill as well. Throws, with the operator's objection, if it takes none.
Trial CompleteSample(const std::shared_ptr<const OpInfo>& op,
                     const OpSample& sample, const Announce& announce,
                     std::string_view also_input = {});

// Where the kernel for the trial's dtype is: the CPU, if it has one.
Place HomeOf(const Trial& trial);

}  // namespace oarlock

#endif  // OARLOCK_TESTING_TRIAL_SEARCH_H_
