// Lets one case serve bool as well as the numbers.

#ifndef TESTS_OPERATORS_EXPECT_STORED_H_
#define TESTS_OPERATORS_EXPECT_STORED_H_

#include <string_view>
#include <vector>

#include "oarlock/testing/op_test.h"

namespace oarlock {

// Expects `values` in the kernel's dtype, where as bools all but 0 are true.
inline void ExpectStored(OpTest& test, std::string_view slot, const DDim& dims,
                         const Values& values) {
  std::vector<Scalar> stored = values.get();
  if (test.dtype() == DataType::kBool) {
    for (Scalar& value : stored) value = value.To<bool>();
  }
  test.Expect(slot, dims, stored, test.dtype());
}

}  // namespace oarlock

#endif  // TESTS_OPERATORS_EXPECT_STORED_H_
