#ifndef OARLOCK_AUTODIFF_TRAINING_STEP_H_
#define OARLOCK_AUTODIFF_TRAINING_STEP_H_

#include <string>
#include <string_view>
#include <vector>

#include "oarlock/autodiff/trainer.h"

namespace oarlock::internal {

inline constexpr std::string_view kLearningRate = "@LearningRate";
// The step count, and the seed for random operators that have none. They are in
// the state only if the program has random operators that use them.
inline constexpr std::string_view kStepCount = "@Step";
inline constexpr std::string_view kStepSeed = "@Seed";

// A random initial state for an operator that has no seed.
Tensor FreshSeedState();

bool IsBatchNorm(const OpDesc& op);

// Returns the program for one step. Its outputs are the loss, the outputs of
// `program`, and the next value of each variable listed in `updated`. Fills
// `state` with initial values, and lists the random ones in `unseeded`.
Program MakeTrainingStep(Program program, const std::string& loss,
                         const Optimizer& optimizer,
                         const std::vector<std::string>& parameters,
                         Scope* state, std::vector<std::string>* updated,
                         std::vector<std::string>* unseeded);

}  // namespace oarlock::internal

#endif  // OARLOCK_AUTODIFF_TRAINING_STEP_H_
