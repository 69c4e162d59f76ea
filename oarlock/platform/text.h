// Pieces of messages and printed programs.

#ifndef OARLOCK_PLATFORM_TEXT_H_
#define OARLOCK_PLATFORM_TEXT_H_

#include <span>
#include <string>
#include <string_view>

namespace oarlock {

// The fewest digits that read back as `value`. Always looks like a float
// ("2.0", "1e+20", "inf", "nan"), so that it is not read back as an integer.
std::string ShortestText(float value);
std::string ShortestText(double value);

// "; did you mean 'x'?" for the candidate nearest to `name`, or "" when none
// is near enough to be a slip.
std::string DidYouMean(std::string_view name,
                       std::span<const std::string> candidates);

}  // namespace oarlock

#endif  // OARLOCK_PLATFORM_TEXT_H_
