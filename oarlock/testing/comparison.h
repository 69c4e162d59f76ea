#ifndef OARLOCK_TESTING_COMPARISON_H_
#define OARLOCK_TESTING_COMPARISON_H_

#include <string>
#include <vector>

#include "oarlock/framework/tensor.h"

namespace oarlock {

struct Leeway {
  // The dtype whose rounding may have crept into the results.
  DataType computed_in;
  // The share of elements that may be off by any amount. A rounding error at
  // the edge of a step function, such as floor(), is a whole step.
  double outliers = 0;
};

// Throws, naming the element, unless two computations of the outputs in `slots`
// agree. Integers must be equal. Floats may be four tolerances apart, relative
// to the largest of 1, the element and its tensor's median magnitude.
void CheckAgree(const std::vector<std::string>& slots,
                const std::vector<Tensor>& actual,
                const std::vector<Tensor>& expected, Leeway leeway);

}  // namespace oarlock

#endif  // OARLOCK_TESTING_COMPARISON_H_
