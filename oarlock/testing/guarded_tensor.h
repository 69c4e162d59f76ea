#ifndef OARLOCK_TESTING_GUARDED_TENSOR_H_
#define OARLOCK_TESTING_GUARDED_TENSOR_H_

#include <cstdint>
#include <string>
#include <vector>

#include "oarlock/framework/tensor.h"

namespace oarlock {

using Bytes = std::vector<uint8_t>;

// The elements of a tensor on any device.
Bytes BytesOf(const Tensor& tensor);
void Overwrite(const Bytes& bytes, Tensor* tensor);

// Lends a tensor memory with a band of poison on each side.
class GuardedTensor {
 public:
  // `name` is such as "output Out".
  GuardedTensor(Tensor* tensor, std::string name);

  const std::string& name() const { return name_; }
  Tensor& tensor() const { return *tensor_; }

  // Moves it to new memory. Without `contents`, its elements are poison too.
  void Arm(uint8_t poison, const Bytes& contents = {});
  // Whether it still has that memory.
  bool IsArmed() const;
  // Its elements now. Throws a KernelFault if a band has been written to.
  Bytes Inspect() const;

 private:
  Tensor* tensor_;
  std::string name_;
  uint8_t poison_ = 0;
  // The old ones stay, in case a kernel has kept a pointer.
  std::vector<Tensor> blocks_;
};

}  // namespace oarlock

#endif  // OARLOCK_TESTING_GUARDED_TENSOR_H_
