#include "python/bindings/arrays.h"

#include <algorithm>
#include <array>
#include <memory>
#include <span>
#include <utility>

#include "nanobind/stl/string.h"
#include "nanobind/stl/string_view.h"
#include "oarlock/autodiff/eager.h"
#include "oarlock/platform/cuda_device_context.h"
#include "oarlock/platform/device/device_queue.h"
#include "python/bindings/values.h"

namespace oarlock::python {
namespace {

using Array = nb::ndarray<nb::ro>;
using Code = nb::dlpack::dtype_code;

constexpr auto kCodes = std::to_array<std::pair<DataType, Code>>({
    {DataType::kFloat32, Code::Float},
    {DataType::kInt64, Code::Int},
    {DataType::kInt32, Code::Int},
    {DataType::kFloat64, Code::Float},
    {DataType::kBool, Code::Bool},
    {DataType::kUInt8, Code::UInt},
    {DataType::kInt8, Code::Int},
    {DataType::kInt16, Code::Int},
    {DataType::kUInt16, Code::UInt},
    {DataType::kUInt32, Code::UInt},
    {DataType::kUInt64, Code::UInt},
    {DataType::kFloat16, Code::Float},
    {DataType::kBFloat16, Code::Bfloat},
    {DataType::kFloat8E4M3Fn, Code::Float8_E4M3FN},
    {DataType::kFloat8E5M2, Code::Float8_E5M2},
    // DLPack would pack these, so it gets the bytes that hold them.
    {DataType::kInt4, Code::Int},
    {DataType::kUInt4, Code::UInt},
});

nb::dlpack::dtype DlpackType(Code code, DataType dtype) {
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(8 * SizeOf(dtype)),
          1};
}

DataType DataTypeOf(const Array& array) {
  for (const auto& [dtype, code] : kCodes) {
    if (array.dtype() == DlpackType(code, dtype)) return dtype;
  }
  return DataType::kUndefined;
}

bool IsRowMajor(const Array& array) {
  int64_t stride = 1;
  for (size_t axis = array.ndim(); axis-- > 0;) {
    if (array.shape(axis) != 1 && array.stride(axis) != stride) return false;
    stride *= array.shape_ptr()[axis];
  }
  return reinterpret_cast<uintptr_t>(array.data()) % array.itemsize() == 0;
}

// As unsigned integers, since NumPy lacks some of the dtypes.
Array RowMajorCopy(const Array& array, DataType dtype) {
  std::array<size_t, kMaxRank> shape{};
  std::copy_n(array.shape_ptr(), array.ndim(), shape.begin());
  nb::ndarray<nb::numpy, nb::ro> view(array.data(), array.ndim(), shape.data(),
                                      nb::handle(), array.stride_ptr(),
                                      DlpackType(Code::UInt, dtype));
  return nb::cast<Array>(view.cast(nb::rv_policy::reference).attr("copy")("C"));
}

// To NumPy any byte but 0 is true, and Pillow's masks hold 255.
Tensor WithCleanTruths(const Tensor& truths) {
  if (truths.numel() == 0) return truths;
  const std::span bytes(static_cast<const uint8_t*>(truths.raw_data()),
                        truths.byte_size());
  if (std::ranges::max(bytes) <= 1) return truths;
  Tensor clean(DataType::kBool, truths.dims());
  std::ranges::copy(bytes, clean.data<bool>());
  return clean;
}

Code CodeOf(DataType dtype) {
  return std::ranges::find(kCodes, dtype, &std::pair<DataType, Code>::first)
      ->second;
}

struct Lent {
  Tensor tensor;
  // Set if a stream that we do not follow may still read it when it comes back.
  internal::DeviceQueue* queue;
};

template <typename Framework>
nb::object Shared(const Tensor& tensor, Code code,
                  internal::DeviceQueue* queue = nullptr) {
  auto shared = std::make_unique<Lent>(Lent{tensor, queue});
  void* data = shared->tensor.raw_data();
  const nb::capsule owner(shared.release(), [](void* held) noexcept {
    const std::unique_ptr<Lent> lent(static_cast<Lent*>(held));
    if (lent->queue != nullptr) lent->queue->AwaitOthers();
  });
  std::array<size_t, kMaxRank> shape{};
  std::ranges::copy(tensor.dims(), shape.begin());
  const Place place = tensor.place();
  return nb::ndarray<Framework>(
             data, tensor.dims().size(), shape.data(), owner,
             /*strides=*/nullptr, DlpackType(code, tensor.dtype()),
             place.is_cpu() ? nb::device::cpu::value : nb::device::cuda::value,
             place.is_cpu() ? 0 : place.index())
      .cast(nb::rv_policy::reference);
}

nb::object Helper(const char* name) {
  return nb::module_::import_("oarlock._dtypes").attr(name);
}

// nanobind would name no stream, so a producer would not order its work before
// ours.
nb::object OnOurStream(nb::object array) {
  if (!nb::hasattr(array, "__dlpack_device__")) return array;
  const nb::object device = array.attr("__dlpack_device__")();
  if (!nb::object(device[0]).equal(nb::int_(nb::device::cuda::value))) {
    return array;
  }
  const auto stream = reinterpret_cast<uintptr_t>(
      CUDADeviceContext(nb::cast<int>(device[1])).stream());
  return array.attr("__dlpack__")(nb::arg("stream") = stream);
}

// `array`, in a form that nanobind reads correctly.
nb::object Importable(nb::handle array) {
  static const nb::handle numpy_array =
      nb::object(nb::module_::import_("numpy").attr("ndarray")).release();
  if (array.type().is(numpy_array)) return nb::borrow(array);
  // PyTorch keeps the sign of some views in a flag that DLPack leaves out.
  if (nb::hasattr(array, "resolve_neg")) {
    return OnOurStream(array.attr("resolve_neg")().attr("detach")());
  }
  if (PyObject_CheckBuffer(array.ptr()) != 0 &&
      !nb::hasattr(array, "__dlpack__")) {
    // It fills in the strides, which ctypes does not give.
    if (PyObject* view = PyMemoryView_FromObject(array.ptr())) {
      return nb::steal(view);
    }
    PyErr_Clear();
  }
  return OnOurStream(nb::borrow(array));
}

}  // namespace

BorrowedTensor Borrow(nb::handle array, DataType dtype) {
  if (nb::isinstance<Expr>(array)) {
    return {{}, eager::Value(nb::cast<const Expr&>(array))};
  }
  Array memory;
  if (nb::try_cast(Importable(array), memory, /*convert=*/false) &&
      memory.is_valid() && DataTypeOf(memory) != DataType::kUndefined) {
    dtype = DataTypeOf(memory);
  } else {
    const nb::object bits_and_name = Helper("as_bits")(
        array, dtype == DataType::kUndefined ? "" : DataTypeName(dtype));
    memory = nb::cast<Array>(bits_and_name[0]);
    dtype = *DataTypeFromName(nb::cast<std::string_view>(bits_and_name[1]));
  }
  const DDim dims(memory.shape_ptr(), memory.shape_ptr() + memory.ndim());
  OARLOCK_ENFORCE(
      memory.data() != nullptr || dims.numel() == 0,
      errors::InvalidArgument("the array has no memory for its elements"));
  if (memory.device_type() == nb::device::cuda::value) {
    OARLOCK_ENFORCE(dims.numel() == 0 || IsRowMajor(memory),
                    errors::InvalidArgument(
                        "an array on a GPU must be contiguous and row-major"));
    return {memory, Tensor::Wrap(dtype, dims, const_cast<void*>(memory.data()),
                                 nullptr, CUDAPlace(memory.device_id()))};
  }
  OARLOCK_ENFORCE_EQ(
      memory.device_type(), nb::device::cpu::value,
      errors::InvalidArgument("the array is on a device; move it to the CPU"));
  if (dims.numel() > 0 && !IsRowMajor(memory)) {
    memory = RowMajorCopy(memory, dtype);
  }
  // Nothing writes to a feed.
  Tensor tensor = Tensor::Wrap(dtype, dims, const_cast<void*>(memory.data()));
  if (dtype == DataType::kBool) tensor = WithCleanTruths(tensor);
  return {std::move(memory), std::move(tensor)};
}

Tensor CopyOf(nb::handle array) {
  const BorrowedTensor borrowed = Borrow(array);
  OARLOCK_ENFORCE(
      borrowed.tensor.place().is_cpu(),
      errors::InvalidArgument("the array is on a device; move it to the CPU"));
  return borrowed.tensor.CopyTo(CPUPlace());
}

std::vector<SampleInput> ToSampleInputs(nb::handle pairs) {
  std::vector<SampleInput> inputs;
  for (const nb::handle pair : pairs) {
    SampleInput& input =
        inputs.emplace_back(nb::cast<std::string>(pair[0]), DDim());
    if (nb::isinstance<nb::tuple>(pair[1])) {
      input.dims = ToDims(pair[1]);
      continue;
    }
    const Tensor tensor = CopyOf(pair[1]);
    input.dims = tensor.dims();
    for (int64_t i = 0; i < tensor.numel(); ++i) {
      input.values.push_back(tensor.at(i));
    }
  }
  return inputs;
}

nb::tuple DlpackDevice(const Tensor& tensor) {
  const Place place = tensor.place();
  if (place.is_cpu()) return nb::make_tuple(nb::device::cpu::value, 0);
  OARLOCK_ENFORCE(place.device() == CUDAPlace().device(),
                  errors::Unimplemented("DLPack does not know %s", place));
  return nb::make_tuple(nb::device::cuda::value, place.index());
}

nb::object ToDlpack(const Tensor& tensor, const nb::kwargs& options) {
  const Place place = tensor.place();
  const bool is_on_gpu =
      nb::cast<int>(DlpackDevice(tensor)[0]) == nb::device::cuda::value;
  const bool copies = options.attr("pop")("copy", nb::none()).is(Py_True);
  // Whatever wrote the elements has finished, so the consumer's stream need not
  // wait.
  const nb::object stream = options.attr("pop")("stream", nb::none());
  internal::DeviceQueue* queue = nullptr;
  // Each run follows the default stream, which DLPack calls 1.
  if (is_on_gpu && !stream.is_none() && !stream.equal(nb::int_(1))) {
    const CUDADeviceContext gpu(place.index());
    if (!stream.equal(nb::int_(reinterpret_cast<uintptr_t>(gpu.stream())))) {
      queue = gpu.Queue();
    }
  }
  return Shared<nb::array_api>(copies ? tensor.CopyTo(place) : tensor,
                               CodeOf(tensor.dtype()), queue)
      .attr("__dlpack__")(**options);
}

void BindDeviceArray(nb::module_& module) {
  nb::class_<Tensor>(module, "DeviceArray")
      .def("__dlpack__", &ToDlpack)
      .def("__dlpack_device__", &DlpackDevice);
}

nb::object ToArray(const Tensor& tensor) {
  if (IsContainer(tensor.dtype())) {
    nb::list items;
    // Other containers may share the items, and the caller may change these.
    for (const Tensor& item : tensor.items()) {
      items.append(ToArray(item.CopyTo(CPUPlace())));
    }
    if (!IsOptional(tensor.dtype())) return items;
    return items.empty() ? nb::none() : nb::object(items[0]);
  }
  if (!tensor.place().is_cpu()) return nb::cast(tensor, nb::rv_policy::copy);
  const DataType dtype = tensor.dtype();
  const bool is_foreign = (kStorageTypes | kTypes<bfloat16>).contains(dtype);
  nb::object array =
      Shared<nb::numpy>(tensor, is_foreign ? Code::UInt : CodeOf(dtype));
  // ml_dtypes has taught NumPy the name.
  return is_foreign ? array.attr("view")(DataTypeName(dtype)) : array;
}

}  // namespace oarlock::python
