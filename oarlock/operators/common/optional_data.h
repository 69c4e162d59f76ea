#ifndef OARLOCK_OPERATORS_COMMON_OPTIONAL_DATA_H_
#define OARLOCK_OPERATORS_COMMON_OPTIONAL_DATA_H_

#include "oarlock/framework/tensor.h"

namespace oarlock {

// The elements of a dispensable slot's tensor, or null if it is left out.
template <typename T>
const T* DataOrNull(const Tensor* tensor) {
  return tensor == nullptr ? nullptr : tensor->data<T>();
}

template <typename T>
T* DataOrNull(Tensor* tensor) {
  return tensor == nullptr ? nullptr : tensor->data<T>();
}

// Does nothing to an output that is left out.
template <typename T>
void SetIfWanted(Tensor* output, int64_t index, double value) {
  if (output != nullptr) output->data<T>()[index] = static_cast<T>(value);
}

}  // namespace oarlock

#endif  // OARLOCK_OPERATORS_COMMON_OPTIONAL_DATA_H_
