#ifndef OARLOCK_FRAMEWORK_TENSOR_H_
#define OARLOCK_FRAMEWORK_TENSOR_H_

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <memory>
#include <vector>

#include "oarlock/platform/data_type.h"
#include "oarlock/platform/ddim.h"
#include "oarlock/platform/place.h"
#include "oarlock/platform/scalar.h"

namespace oarlock {

// The order of a tensor's elements in memory. Its dims are the same in either.
enum class DataLayout : uint8_t {
  // Row-major, at any rank. All tensors that enter or leave a program have it.
  kNCHW,
  // Axis 1 innermost at rank 4, and row-major at every other rank.
  kNHWC,
  // Only in kernel types: either of the above.
  kAnyLayout,
};

std::ostream& operator<<(std::ostream& out, DataLayout layout);

// Levels of detail: each level holds the offsets at which sequences start in
// the next level, or for the last, in axis 0.
using LoD = std::vector<std::vector<size_t>>;

namespace internal {
class TensorAccess;
}  // namespace internal

// A dense array. Copies share their elements; CopyTo() does not.
//
// One whose dtype() is a container holds items instead of elements. They never
// change, and dims() has just their number. In a program's types, what their
// own dims have in common follows that.
class Tensor {
 public:
  // No dtype and no elements yet.
  Tensor() = default;
  // Allocates, and leaves the elements uninitialised.
  Tensor(DataType dtype, const DDim& dims, Place place = CPUPlace());

  // Converts `values` as Scalar::To() does.
  static Tensor FromValues(DataType dtype, const DDim& dims,
                           const std::vector<Scalar>& values);
  template <Element T>
  static Tensor FromVector(const DDim& dims, const std::vector<T>& values) {
    Tensor tensor(kDataTypeOf<T>, dims);
    tensor.CheckCount(values.size());
    T* data = tensor.data<T>();
    for (const T value : values) *data++ = value;
    return tensor;
  }
  // Uses the caller's memory, which `owner` keeps alive if it is given.
  static Tensor Wrap(DataType dtype, const DDim& dims, void* data,
                     std::shared_ptr<void> owner = nullptr,
                     Place place = CPUPlace());

  // A container of `type`, which shares the items. They must be on the CPU.
  static Tensor FromItems(DataType type, const std::vector<Tensor>& items);
  // Of a container.
  std::vector<Tensor> items() const;

  DataType dtype() const { return dtype_; }
  DataType type() const { return dtype_; }  // Fluid's name for it.
  const DDim& dims() const { return dims_; }
  Place place() const { return place_; }
  DataLayout layout() const { return layout_; }
  const LoD& lod() const { return lod_; }
  int64_t numel() const { return dims_.numel(); }
  // Throws if the dims are not known, or the size overflows.
  size_t byte_size() const;
  // By the layout.
  Strides strides() const;
  // False while a program is only being planned, unless it is a constant.
  bool IsInitialized() const { return data_ != nullptr; }

  // Throws unless the offsets rise from 0 to the size of what they index.
  void set_lod(LoD lod);

  // These throw if T is not the dtype, or there are no elements yet.
  template <Element T>
  const T* data() const {
    if (dtype_ != kDataTypeOf<T>) ThrowWrongType(kDataTypeOf<T>);
    return static_cast<const T*>(raw_data());
  }
  template <Element T>
  T* data() {
    return const_cast<T*>(std::as_const(*this).data<T>());
  }
  const void* raw_data() const {
    if (data_ == nullptr) ThrowNoData();
    return data_;
  }
  void* raw_data() {
    return const_cast<void*>(std::as_const(*this).raw_data());
  }

  // Changes the dims. If they outgrow the memory, it is dropped.
  Tensor& Resize(const DDim& dims);
  // Like data(), but allocates first if need be.
  template <Element T>
  T* mutable_data(Place place) {
    return static_cast<T*>(mutable_data(place, kDataTypeOf<T>));
  }
  template <Element T>
  T* mutable_data(const DDim& dims, Place place) {
    return Resize(dims).mutable_data<T>(place);
  }
  void* mutable_data(Place place, DataType dtype);

  // Element `index`, in memory order, of a tensor on the CPU.
  Scalar at(int64_t index) const;
  template <Element T>
  std::vector<T> ToVector() const {
    const Tensor host = place_.is_cpu() ? *this : CopyTo(CPUPlace());
    return std::vector<T>(host.data<T>(), host.data<T>() + host.numel());
  }
  Tensor CopyTo(Place place) const;
  // Fluid's name for assignment. Compute() may do either to an output, which
  // then gets a copy of the elements.
  Tensor& ShareDataWith(const Tensor& other) { return *this = other; }

 private:
  friend class internal::TensorAccess;

  void CheckCount(size_t count) const;
  [[noreturn]] void ThrowWrongType(DataType requested) const;
  [[noreturn]] void ThrowNoData() const;

  // Holds `capacity_` bytes, never fewer than the dims need. `owner_` is null
  // where the memory is part of a runner's arena.
  void* data_ = nullptr;
  DataType dtype_ = DataType::kUndefined;
  DataLayout layout_ = DataLayout::kNCHW;
  // Unless `room_` is 0, axis `roomy_axis_` is laid out as if it had that size,
  // so that it can grow in place. Only kernels that FollowsStrides() see that.
  int roomy_axis_ = 0;
  int64_t room_ = 0;
  Place place_;
  size_t capacity_ = 0;
  std::shared_ptr<void> owner_;
  DDim dims_;
  LoD lod_;
};

// Prints the type and, with the middle of long axes left out, the elements.
std::ostream& operator<<(std::ostream& out, const Tensor& tensor);

}  // namespace oarlock

#endif  // OARLOCK_FRAMEWORK_TENSOR_H_
