#ifndef OARLOCK_EXTENSION_TENSOR_H_
#define OARLOCK_EXTENSION_TENSOR_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "oarlock/extension/types.h"  // IWYU pragma: export

namespace oarlock::extension {

namespace detail {
struct TensorState;
}  // namespace detail

// paddle::Tensor: a handle, whose copies share both shape and elements. It is
// always row-major and on the CPU.
class Tensor {
 public:
  // Not defined().
  Tensor() = default;
  // These are float32 until mutable_data() says otherwise.
  explicit Tensor(const Place& place);
  Tensor(const Place& place, const std::vector<int64_t>& shape);

  bool defined() const { return state_ != nullptr; }
  // Whether it has memory.
  bool initialized() const;
  bool is_initialized() const { return initialized(); }
  void reset() { state_.reset(); }

  const DDim& dims() const;
  std::vector<int64_t> shape() const { return vectorize(dims()); }
  DDim strides() const;
  int64_t numel() const;
  int64_t size() const { return numel(); }
  DataType dtype() const;
  DataType type() const { return dtype(); }
  const std::string& name() const;
  void set_name(const std::string& name);

  // Inline, so that the optimiser drops calls to GPU functions that are only
  // declared.
  Place place() const { return CPUPlace(); }
  bool is_cpu() const { return true; }
  bool is_gpu() const { return false; }
  bool is_gpu_pinned() const { return false; }
  bool is_xpu() const { return false; }
  bool is_custom_device() const { return false; }
  std::nullptr_t stream() const { return nullptr; }

  DataLayout layout() const { return DataLayout::NCHW; }
  bool is_dense_tensor() const { return true; }
  bool is_contiguous() const { return true; }
  Tensor contiguous() const { return *this; }

  // These throw if T is not the dtype, or there is no memory.
  template <typename T>
  const T* data() const {
    return static_cast<const T*>(DataAs(detail::ElementTypeOf<T>()));
  }
  template <typename T>
  T* data() {
    return static_cast<T*>(DataAs(detail::ElementTypeOf<T>()));
  }
  const void* data() const { return DataAs(detail::FromPaddle(dtype())); }
  void* data() { return DataAs(detail::FromPaddle(dtype())); }
  // Makes T the dtype, and allocates if the memory is too small.
  template <typename T>
  T* mutable_data(const Place& place = CPUPlace()) {
    return static_cast<T*>(Allocate(detail::ElementTypeOf<T>(), place));
  }

  // Changes this tensor's shape, and leaves allocating to mutable_data().
  void reshape(const std::vector<int64_t>& shape);
  // A view of those rows.
  Tensor slice(int64_t begin, int64_t end) const;
  Tensor copy_to(const Place& place, bool blocking = true) const;
  template <typename T>
  Tensor copy_to(const Place& place) const {
    return copy_to(place);
  }
  // Writes into this tensor's memory, if that is large enough.
  void copy_(const Tensor& source, const Place& place, bool blocking);

  // As the functions in functions.h.
  Tensor cast(DataType dtype) const;
  Tensor abs() const;
  Tensor exp() const;
  Tensor floor() const;
  Tensor log() const;
  Tensor add(const Tensor& y) const;
  Tensor subtract(const Tensor& y) const;
  Tensor multiply(const Tensor& y) const;
  Tensor divide(const Tensor& y) const;
  Tensor maximum(const Tensor& y) const;
  Tensor minimum(const Tensor& y) const;
  Tensor pow(const Scalar& y) const;
  Tensor matmul(const Tensor& y, bool transpose_x = false,
                bool transpose_y = false) const;
  Tensor sum(const IntArray& axes = {}, DataType dtype = DataType::UNDEFINED,
             bool keepdim = false) const;
  Tensor max(const IntArray& axes = {}, bool keepdim = false) const;
  Tensor tile(const IntArray& repeats) const;
  Tensor expand(const IntArray& shape) const;

 private:
  friend struct detail::TensorState;

  void* DataAs(oarlock::DataType dtype) const;
  void* Allocate(oarlock::DataType dtype, const Place& place);

  std::shared_ptr<detail::TensorState> state_;
};

}  // namespace oarlock::extension

#endif  // OARLOCK_EXTENSION_TENSOR_H_
