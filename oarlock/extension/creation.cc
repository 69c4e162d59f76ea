// The functions that make tensors without calling an operator.

#include <algorithm>

#include "oarlock/extension/functions.h"
#include "oarlock/extension/tensor_state.h"
#include "oarlock/framework/ir/tensor_access.h"

namespace oarlock::extension {

Tensor empty(const IntArray& shape, DataType dtype, const Place& place) {
  detail::CheckIsHost(place);
  return detail::ToPaddle(oarlock::Tensor(detail::FromPaddle(dtype),
                                          detail::KnownDims(shape.GetData())));
}

Tensor full(const IntArray& shape, const Scalar& value, DataType dtype,
            const Place& place) {
  Tensor out = empty(shape, dtype, place);
  VisitDataType(detail::FromPaddle(dtype), [&]<typename T>() {
    std::fill_n(out.data<T>(), out.numel(), value.to<T>());
  });
  return out;
}

Tensor zeros(const IntArray& shape, DataType dtype, const Place& place) {
  return full(shape, 0, dtype, place);
}

Tensor ones(const IntArray& shape, DataType dtype, const Place& place) {
  return full(shape, 1, dtype, place);
}

Tensor empty_like(const Tensor& x, DataType dtype, const Place& place) {
  return empty(x.dims(), dtype == DataType::UNDEFINED ? x.dtype() : dtype,
               place);
}

Tensor full_like(const Tensor& x, const Scalar& value, DataType dtype,
                 const Place& place) {
  return full(x.dims(), value, dtype == DataType::UNDEFINED ? x.dtype() : dtype,
              place);
}

Tensor zeros_like(const Tensor& x, DataType dtype, const Place& place) {
  return full_like(x, 0, dtype, place);
}

Tensor ones_like(const Tensor& x, DataType dtype, const Place& place) {
  return full_like(x, 1, dtype, place);
}

Tensor from_blob(void* data, const IntArray& shape, DataType dtype,
                 DataLayout /*layout*/, const Place& place,
                 const std::function<void(void*)>& deleter) {
  detail::CheckIsHost(place);
  oarlock::Tensor memory = oarlock::Tensor::Wrap(
      detail::FromPaddle(dtype), detail::KnownDims(shape.GetData()), data,
      deleter ? std::shared_ptr<void>(data, deleter) : nullptr);
  // Memory that stays the caller's must not be adopted as an output.
  if (!deleter && memory.numel() > 0) {
    internal::TensorAccess::BorrowMemory(memory, &memory);
  }
  return detail::ToPaddle(memory);
}

}  // namespace oarlock::extension
