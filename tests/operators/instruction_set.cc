// Lets the same tests run on the narrower instruction sets of this processor:
// OARLOCK_TEST_NARROWER=n leaves out the n widest.

#include <cstdint>
#include <cstdlib>

#include "absl/strings/numbers.h"
#include "hwy/targets.h"

namespace {

bool LeaveOutWidestTargets() {
  const char* text = std::getenv("OARLOCK_TEST_NARROWER");
  int count = 0;
  if (text == nullptr || !absl::SimpleAtoi(text, &count)) return false;
  int64_t targets = hwy::SupportedTargets() & HWY_TARGETS;
  // The widest is the lowest bit.
  for (; count > 0; --count) targets &= targets - 1;
  constexpr int kSkipped = 77;
  if (targets == 0) std::_Exit(kSkipped);
  hwy::SetSupportedTargetsForTest(targets);
  hwy::GetChosenTarget().Update(targets);
  return true;
}

[[maybe_unused]] const bool kIsNarrowed = LeaveOutWidestTargets();

}  // namespace
