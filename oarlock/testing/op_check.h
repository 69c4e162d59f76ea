// Tests an operator against itself and its schema, with no expected results.

#ifndef OARLOCK_TESTING_OP_CHECK_H_
#define OARLOCK_TESTING_OP_CHECK_H_

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "oarlock/testing/trial.h"

namespace oarlock {

struct CheckResult {
  // What should hold, such as "declared dtypes run".
  std::string claim;
  int passes = 0;
  // The first use on which it did not hold, and how.
  std::string failure = {};
  // Why it could not be tried, if it never was.
  std::string obstacle = "no use came to it";
};

// Starts from `sample`, or else from the maker's samples, or else from guesses.
// Throws if it finds no valid use. It tries the kernels of `dtypes`.
std::vector<CheckResult> CheckOp(std::string_view type,
                                 const std::optional<OpSample>& sample,
                                 const Announce& announce,
                                 DataTypeSet dtypes = kEveryType);

}  // namespace oarlock

#endif  // OARLOCK_TESTING_OP_CHECK_H_
