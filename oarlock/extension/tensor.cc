#include "oarlock/extension/tensor.h"

#include <cstring>
#include <utility>

#include "oarlock/extension/checks.h"
#include "oarlock/extension/tensor_state.h"
#include "oarlock/framework/ir/tensor_access.h"

namespace oarlock::extension {

using detail::TensorState;

namespace {

size_t BytesOf(const TensorState& state) {
  Dim bytes = product(state.dims);
  return bytes *= oarlock::SizeOf(state.dtype);
}

bool HasRoom(const TensorState& state) {
  return state.memory != nullptr &&
         state.offset + BytesOf(state) <= state.memory->byte_size();
}

}  // namespace

namespace detail {

TensorState& TensorState::Of(const Tensor& tensor) {
  OARLOCK_ENFORCE(tensor.defined(),
                  errors::PreconditionNotMet("a tensor is not defined"));
  return *tensor.state_;
}

Tensor TensorState::Holding(TensorState state) {
  Tensor tensor;
  tensor.state_ = std::make_shared<TensorState>(std::move(state));
  return tensor;
}

Tensor TensorState::Over(std::shared_ptr<oarlock::Tensor> memory) {
  TensorState state = {memory->dtype(), DDim(memory->dims().ToVector())};
  state.memory = std::move(memory);
  return Holding(std::move(state));
}

Tensor ToPaddle(const oarlock::Tensor& tensor) {
  return TensorState::Over(std::make_shared<oarlock::Tensor>(tensor));
}

oarlock::Tensor FromPaddle(const Tensor& tensor) {
  using internal::TensorAccess;
  const TensorState& state = TensorState::Of(tensor);
  const oarlock::DDim dims(tensor.shape());
  const size_t bytes = BytesOf(state);
  if (bytes == 0) return {state.dtype, dims};
  oarlock::Tensor own = TensorAccess::Describe(state.dtype, dims);
  TensorAccess::BorrowMemory(const_cast<void*>(tensor.data()), bytes, &own);
  if (bytes == state.memory->byte_size()) {
    TensorAccess::ShareMemory(*state.memory, &own);
  }
  return own;
}

void CheckIsHost(const Place& place) {
  OARLOCK_ENFORCE(
      place.GetType() == AllocationType::CPU ||
          place.GetType() == AllocationType::GPUPINNED ||
          place.GetType() == AllocationType::UNDEFINED,
      errors::Unimplemented(
          "Paddle's custom operators run on the CPU, but this one asks for %s",
          place));
}

oarlock::DDim KnownDims(const std::vector<int64_t>& shape) {
  const oarlock::DDim dims(shape);
  OARLOCK_ENFORCE(
      dims.is_known(),
      errors::InvalidArgument("shape [%s] has a negative size", DDim(shape)));
  return dims;
}

}  // namespace detail

Tensor::Tensor(const Place& place) : state_(std::make_shared<TensorState>()) {
  detail::CheckIsHost(place);
}

Tensor::Tensor(const Place& place, const std::vector<int64_t>& shape) {
  reshape(shape);
  mutable_data<float>(place);
}

bool Tensor::initialized() const { return defined() && HasRoom(*state_); }

const DDim& Tensor::dims() const { return TensorState::Of(*this).dims; }

DDim Tensor::strides() const {
  const Strides all = RowMajorStrides(oarlock::DDim(shape()));
  return DDim(std::vector<int64_t>(all.begin(), all.begin() + dims().size()));
}

int64_t Tensor::numel() const {
  if (!defined()) return 0;
  // Loops call this for each element. reshape() has ruled out an overflow.
  uint64_t count = 1;
  const int64_t* sizes = state_->dims.Get();
  for (int i = 0; i < state_->dims.size(); ++i) count *= sizes[i];
  return static_cast<int64_t>(count);
}

DataType Tensor::dtype() const {
  return defined() ? detail::ToPaddle(state_->dtype) : DataType::UNDEFINED;
}

const std::string& Tensor::name() const { return TensorState::Of(*this).name; }

void Tensor::set_name(const std::string& name) {
  TensorState::Of(*this).name = name;
}

void* Tensor::DataAs(oarlock::DataType dtype) const {
  const TensorState& state = TensorState::Of(*this);
  OARLOCK_ENFORCE(
      dtype == state.dtype,
      errors::PreconditionNotMet("a tensor of %s was accessed as %s",
                                 state.dtype, detail::ToPaddle(dtype)));
  OARLOCK_ENFORCE(
      state.memory != nullptr,
      errors::PreconditionNotMet("a tensor of shape [%s] has no memory; call "
                                 "mutable_data() on it",
                                 state.dims));
  return static_cast<char*>(state.memory->raw_data()) + state.offset;
}

void* Tensor::Allocate(oarlock::DataType dtype, const Place& place) {
  detail::CheckIsHost(place);
  if (!defined()) *this = Tensor(place);
  state_->dtype = dtype;
  if (!HasRoom(*state_) || state_->offset % oarlock::SizeOf(dtype) != 0) {
    state_->memory =
        std::make_shared<oarlock::Tensor>(dtype, oarlock::DDim(shape()));
    state_->offset = 0;
  }
  return DataAs(dtype);
}

void Tensor::reshape(const std::vector<int64_t>& shape) {
  detail::KnownDims(shape).numel();
  if (!defined()) *this = Tensor(CPUPlace());
  state_->dims = DDim(shape);
  if (!HasRoom(*state_)) state_->memory.reset();
}

Tensor Tensor::slice(int64_t begin, int64_t end) const {
  TensorState view = TensorState::Of(*this);
  OARLOCK_ENFORCE(
      view.dims.size() > 0 && 0 <= begin && begin <= end && end <= view.dims[0],
      errors::OutOfRange("a tensor of shape [%s] has no rows from %d to %d",
                         view.dims, begin, end));
  view.dims[0] = begin;
  view.offset += BytesOf(view);
  view.dims[0] = end - begin;
  return TensorState::Holding(std::move(view));
}

Tensor Tensor::copy_to(const Place& place, bool blocking) const {
  Tensor copy;
  copy.copy_(*this, place, blocking);
  return copy;
}

void Tensor::copy_(const Tensor& source, const Place& place,
                   bool /*blocking*/) {
  const oarlock::Tensor from = detail::FromPaddle(source);
  if (!defined()) *this = Tensor(place);
  state_->dims = source.dims();
  std::memmove(Allocate(from.dtype(), place), from.raw_data(),
               from.byte_size());
}

IntArray::IntArray(const Tensor& values) {
  const oarlock::Tensor own = detail::FromPaddle(values);
  for (int64_t i = 0; i < own.numel(); ++i) {
    values_.push_back(own.at(i).To<int64_t>());
  }
}

Scalar::Scalar(const Tensor& value) {
  OARLOCK_ENFORCE_EQ(value.numel(), 1,
                     errors::InvalidArgument(
                         "a tensor of shape [%s] is no scalar", value.dims()));
  value_ = detail::FromPaddle(value).at(0);
}

}  // namespace oarlock::extension
