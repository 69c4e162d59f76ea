#ifndef TESTS_EXTENSION_SUPPORT_H_
#define TESTS_EXTENSION_SUPPORT_H_

#include <vector>

#include "oarlock/autodiff/eager.h"
#include "paddle/extension.h"
#include "tests/support/programs.h"

namespace oarlock {

using Tensors = std::vector<paddle::Tensor>;
using Shape = std::vector<int64_t>;

inline Expr Variable(const std::vector<float>& values) {
  return eager::ToTensor(Floats(values), /*stop_gradient=*/false);
}

inline std::vector<float> ValuesOf(const Expr& x) {
  return eager::Value(x).ToVector<float>();
}

}  // namespace oarlock

#endif  // TESTS_EXTENSION_SUPPORT_H_
