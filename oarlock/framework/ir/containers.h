// Tensor arrays and optionals. A changed container shares all but a logarithmic
// part with the old one, so that a loop can append to it or write into it.

#ifndef OARLOCK_FRAMEWORK_IR_CONTAINERS_H_
#define OARLOCK_FRAMEWORK_IR_CONTAINERS_H_

#include <cstdint>

#include "oarlock/framework/tensor.h"

namespace oarlock {

// `index` must be below the number of items.
const Tensor& ItemAt(const Tensor& container, int64_t index);
// With `item` at `index`, which may also be the number of items.
Tensor WithItem(const Tensor& container, int64_t index, const Tensor& item);

// Any empty list, such as uint8[0], stands for an empty container of any type.
inline bool IsEmptyList(const Tensor& value) { return value.dims() == DDim{0}; }
// Makes such a list a container of `type`, if that is one.
void ConformTo(DataType type, Tensor* value);

}  // namespace oarlock

#endif  // OARLOCK_FRAMEWORK_IR_CONTAINERS_H_
