#include "oarlock/framework/tensor.h"

#include <algorithm>
#include <utility>

#include "oarlock/framework/registry/devices.h"

namespace oarlock {

std::ostream& operator<<(std::ostream& out, DataLayout layout) {
  if (layout == DataLayout::kAnyLayout) return out << "any";
  return out << (layout == DataLayout::kNHWC ? "NHWC" : "NCHW");
}

Tensor::Tensor(DataType dtype, const DDim& dims, Place place) : dims_(dims) {
  mutable_data(place, dtype);
}

Tensor Tensor::FromValues(DataType dtype, const DDim& dims,
                          const std::vector<Scalar>& values) {
  Tensor tensor;
  tensor.Resize(dims).CheckCount(values.size());
  VisitDataType(dtype, [&]<typename T>() {
    std::ranges::transform(values, tensor.mutable_data<T>(CPUPlace()),
                           &Scalar::To<T>);
  });
  return tensor;
}

Tensor Tensor::Wrap(DataType dtype, const DDim& dims, void* data,
                    std::shared_ptr<void> owner, Place place) {
  if (dims.numel() == 0) return {dtype, dims, place};
  OARLOCK_ENFORCE(
      data != nullptr && reinterpret_cast<uintptr_t>(data) % SizeOf(dtype) == 0,
      errors::InvalidArgument("memory for %s must be aligned, and not null",
                              dtype));
  Tensor tensor;
  tensor.dtype_ = dtype;
  tensor.dims_ = dims;
  tensor.place_ = place;
  tensor.data_ = data;
  tensor.capacity_ = tensor.byte_size();
  // A count of its own tells how many tensors share the memory.
  tensor.owner_ = std::make_shared<std::shared_ptr<void>>(std::move(owner));
  return tensor;
}

size_t Tensor::byte_size() const {
  OARLOCK_ENFORCE(dims_.is_known(),
                  errors::PreconditionNotMet(
                      "a tensor of shape %s has no size yet", dims_));
  if (IsContainer(dtype_)) return 0;
  Dim bytes = dims_.numel();
  return bytes *= SizeOf(dtype_);
}

Strides Tensor::strides() const {
  if (room_ != 0) {
    DDim stored = dims_;
    stored[roomy_axis_] = room_;
    return RowMajorStrides(stored);
  }
  if (layout_ != DataLayout::kNHWC || dims_.size() != 4) {
    return RowMajorStrides(dims_);
  }
  const Strides stored =
      RowMajorStrides({dims_[0], dims_[2], dims_[3], dims_[1]});
  return {stored[0], stored[3], stored[1], stored[2]};
}

void Tensor::set_lod(LoD lod) {
  size_t size = dims_.empty() ? 0 : int64_t{dims_[0]};
  for (size_t level = lod.size(); level-- > 0;) {
    const std::vector<size_t>& offsets = lod[level];
    OARLOCK_ENFORCE(!offsets.empty() && offsets.front() == 0 &&
                        offsets.back() == size &&
                        std::ranges::is_sorted(offsets),
                    errors::InvalidArgument(
                        "LoD level %d of a tensor of shape %s must rise from 0 "
                        "to %d",
                        level, dims_, size));
    size = offsets.size() - 1;
  }
  lod_ = std::move(lod);
}

Tensor& Tensor::Resize(const DDim& dims) {
  dims_ = dims;
  // Set aside first, so that an overflow cannot leave it too small.
  void* const data = std::exchange(data_, nullptr);
  if (data != nullptr && dims_.is_known() && byte_size() <= capacity_) {
    data_ = data;
  } else {
    owner_.reset();
  }
  return *this;
}

void* Tensor::mutable_data(Place place, DataType dtype) {
  if (dtype_ == DataType::kUndefined) dtype_ = dtype;
  if (dtype_ != dtype) ThrowWrongType(dtype);
  const size_t bytes = byte_size();
  if (data_ == nullptr || bytes > capacity_ || place != place_) {
    // The old block goes first, so that both need not fit at once.
    data_ = nullptr;
    owner_.reset();
    owner_ = GetDeviceContext(place).Allocate(bytes);
    data_ = owner_.get();
    capacity_ = bytes;
    place_ = place;
  }
  return data_;
}

Scalar Tensor::at(int64_t index) const {
  OARLOCK_ENFORCE(place_.is_cpu(),
                  errors::PreconditionNotMet(
                      "a tensor on %s cannot be read by the host", place_));
  OARLOCK_ENFORCE(index >= 0 && index < numel(),
                  errors::OutOfRange("a tensor of shape %s has no element %d",
                                     dims_, index));
  return VisitDataType(dtype_,
                       [&]<typename T>() { return Scalar(data<T>()[index]); });
}

Tensor Tensor::CopyTo(Place place) const {
  if (IsContainer(dtype_)) return *this;
  if (!place.is_cpu() && !place_.is_cpu() && place != place_) {
    return CopyTo(CPUPlace()).CopyTo(place);
  }
  Tensor copy(dtype_, dims_, place);
  copy.layout_ = layout_;
  copy.lod_ = lod_;
  if (place == place_) {
    GetDeviceContext(place).Copy(raw_data(), copy.data_, byte_size());
  } else if (place.is_cpu()) {
    GetDeviceContext(place_).CopyToHost(raw_data(), copy.data_, byte_size());
  } else {
    GetDeviceContext(place).CopyFromHost(raw_data(), copy.data_, byte_size());
  }
  return copy;
}

void Tensor::CheckCount(size_t count) const {
  OARLOCK_ENFORCE_EQ(
      numel(), count,
      errors::InvalidArgument("shape %s holds %s values, but %d were given",
                              dims_, dims_.numel(), count));
}

void Tensor::ThrowWrongType(DataType requested) const {
  throw errors::PreconditionNotMet("a tensor of %s was accessed as %s", dtype_,
                                   requested);
}

void Tensor::ThrowNoData() const {
  throw errors::PreconditionNotMet(
      "a tensor of shape %s was accessed before it had memory", dims_);
}

}  // namespace oarlock
