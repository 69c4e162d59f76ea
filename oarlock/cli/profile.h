#ifndef OARLOCK_CLI_PROFILE_H_
#define OARLOCK_CLI_PROFILE_H_

#include <iosfwd>
#include <span>
#include <vector>

#include "oarlock/cli/limits.h"
#include "oarlock/framework/runtime/profile.h"

namespace oarlock::cli {

// The samples of some runs of one program.
using Profile = std::vector<std::vector<StepSample>>;

// The median time and the rates of each step, and then of each type of step.
// `limits` may be null.
void PrintProfile(const Profile& profile, std::span<const StepInfo> steps,
                  Limits* limits, std::ostream& out);
// The steps' figures, as a JSON list.
std::string ProfileJson(const Profile& profile, std::span<const StepInfo> steps,
                        Limits* limits);
// In the JSON trace format that Perfetto and Chrome open.
std::string TraceJson(const Profile& profile, std::span<const StepInfo> steps);

}  // namespace oarlock::cli

#endif  // OARLOCK_CLI_PROFILE_H_
