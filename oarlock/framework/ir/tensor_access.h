#ifndef OARLOCK_FRAMEWORK_IR_TENSOR_ACCESS_H_
#define OARLOCK_FRAMEWORK_IR_TENSOR_ACCESS_H_

#include "oarlock/framework/tensor.h"

namespace oarlock::internal {

// Lets the executor describe tensors before they have memory, and hand memory
// from one to another.
class TensorAccess {
 public:
  static Tensor Describe(DataType dtype, const DDim& dims) {
    Tensor tensor;
    tensor.dtype_ = dtype;
    tensor.dims_ = dims;
    return tensor;
  }

  static DataType& dtype(Tensor& tensor) { return tensor.dtype_; }
  static DDim& dims(Tensor& tensor) { return tensor.dims_; }
  static DataLayout& layout(Tensor& tensor) { return tensor.layout_; }
  static Place& place(Tensor& tensor) { return tensor.place_; }
  static LoD& lod(Tensor& tensor) { return tensor.lod_; }

  static size_t capacity(const Tensor& tensor) { return tensor.capacity_; }
  static std::shared_ptr<void>& owner(Tensor& tensor) { return tensor.owner_; }
  static const std::shared_ptr<void>& owner(const Tensor& tensor) {
    return tensor.owner_;
  }

  static int64_t room(const Tensor& tensor) { return tensor.room_; }
  static void SetRoom(int axis, int64_t room, Tensor* tensor) {
    tensor->roomy_axis_ = axis;
    tensor->room_ = room;
  }

  static bool IsSoleOwner(const Tensor& tensor) {
    return tensor.owner_.use_count() == 1;
  }

  static void ShareMemory(const Tensor& from, Tensor* to) {
    to->data_ = from.data_;
    to->capacity_ = from.capacity_;
    to->owner_ = from.owner_;
  }

  static void BorrowMemory(void* data, size_t bytes, Tensor* tensor) {
    tensor->data_ = data;
    tensor->capacity_ = bytes;
    tensor->owner_.reset();
  }

  static void BorrowMemory(const Tensor& from, Tensor* to) {
    BorrowMemory(from.data_, from.capacity_, to);
  }

  static void DropMemory(Tensor* tensor) { BorrowMemory(nullptr, 0, tensor); }
};

}  // namespace oarlock::internal

#endif  // OARLOCK_FRAMEWORK_IR_TENSOR_ACCESS_H_
