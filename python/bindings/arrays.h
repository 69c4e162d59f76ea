// Tensors as arrays, and arrays as tensors.

#ifndef PYTHON_BINDINGS_ARRAYS_H_
#define PYTHON_BINDINGS_ARRAYS_H_

#include <vector>

#include "nanobind/ndarray.h"
#include "oarlock/framework/op_proto_maker.h"
#include "oarlock/framework/tensor.h"
#include "python/bindings/bindings.h"

namespace oarlock::python {

// An array's elements as a tensor, without a copy if they are row-major.
// `tensor` and its copies are valid only as long as `memory` is.
struct BorrowedTensor {
  nb::ndarray<nb::ro> memory;
  Tensor tensor;
};

// Python's own numbers and lists get `dtype`, unless that is undefined.
BorrowedTensor Borrow(nb::handle array, DataType dtype = DataType::kUndefined);

Tensor CopyOf(nb::handle array);

// From pairs of a slot's name and an array, or a shape to fill at random.
std::vector<SampleInput> ToSampleInputs(nb::handle pairs);

// The two methods of DLPack's protocol.
nb::object ToDlpack(const Tensor& tensor, const nb::kwargs& options);
nb::tuple DlpackDevice(const Tensor& tensor);
void BindDeviceArray(nb::module_& module);

// Shares the tensor's elements, and keeps them alive: a NumPy array or, on a
// GPU, an object that only DLPack can read. A tensor array becomes a list, and
// an optional its item or None.
nb::object ToArray(const Tensor& tensor);

}  // namespace oarlock::python

#endif  // PYTHON_BINDINGS_ARRAYS_H_
