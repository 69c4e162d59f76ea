#ifndef OARLOCK_AUTODIFF_TRAINING_STEP_H_
#define OARLOCK_AUTODIFF_TRAINING_STEP_H_

#include <string>
#include <string_view>
#include <vector>

#include "oarlock/autodiff/trainer.h"

namespace oarlock::internal {

inline constexpr std::string_view kLearningRate = "@LearningRate";
// In the state only if random operators follow them: how many steps have been
// taken, and the seed of those that have none.
inline constexpr std::string_view kStepCount = "@Step";
inline constexpr std::string_view kStepSeed = "@Seed";

// A first value for the state from which an operator without a seed draws.
Tensor FreshSeedState();

bool IsBatchNorm(const OpDesc& op);

// A program that gives the loss, the outputs of `program`, and the next value
// of each variable that this adds to `updated`. It is fed `state`, whose first
// values this sets. Those that it chooses at random it adds to `unseeded`.
Program MakeTrainingStep(Program program, const std::string& loss,
                         const Optimizer& optimizer,
                         const std::vector<std::string>& parameters,
                         Scope* state, std::vector<std::string>* updated,
                         std::vector<std::string>* unseeded);

}  // namespace oarlock::internal

#endif  // OARLOCK_AUTODIFF_TRAINING_STEP_H_
