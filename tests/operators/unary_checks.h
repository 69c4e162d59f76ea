#ifndef TESTS_OPERATORS_UNARY_CHECKS_H_
#define TESTS_OPERATORS_UNARY_CHECKS_H_

#include <functional>
#include <vector>

#include "oarlock/testing/op_test.h"

namespace oarlock {

inline void CheckUnary(OpTest& test,
                       const std::function<double(double)>& reference,
                       double low = -8, double high = 8) {
  std::vector<double> values = test.RandomInput("X", {1, 3, 5, 7}, low, high);
  for (double& value : values) value = reference(value);
  test.Expect("Out", {1, 3, 5, 7}, values);
}

// Often enough to pass through every width of vector.
inline void CheckSpecialValues(OpTest& test, const std::vector<double>& x,
                               const std::vector<double>& expected) {
  const auto repeated = [](const std::vector<double>& values) {
    std::vector<double> all(23);
    for (size_t i = 0; i < all.size(); ++i) all[i] = values[i % values.size()];
    return all;
  };
  test.Input("X", {23}, repeated(x));
  test.Expect("Out", {23}, repeated(expected));
}

inline void ExpectFunction(OpTest& test, double low, double high,
                           double (*function)(double)) {
  std::vector<double> values = test.RandomInput("X", {3, 45}, low, high);
  for (double& value : values) value = function(value);
  test.Expect("Out", {3, 45}, values);
}

#define FUNCTION_TEST(op_type, low, high, formula)              \
  OP_TEST(op_type, FollowsItsDefinition) {                      \
    ExpectFunction(test, low, high,                             \
                   [](double x) -> double { return formula; }); \
  }

}  // namespace oarlock

#endif  // TESTS_OPERATORS_UNARY_CHECKS_H_
