// The Tensor of eager mode.

#include <optional>
#include <string>
#include <string_view>

#include "nanobind/stl/string.h"
#include "nanobind/stl/string_view.h"
#include "nanobind/stl/vector.h"
#include "oarlock/autodiff/eager.h"
#include "oarlock/autodiff/tape.h"
#include "python/bindings/arithmetic.h"
#include "python/bindings/arrays.h"
#include "python/bindings/values.h"

namespace oarlock::python {
namespace {

// Python's own numbers and lists get `dtype`, unless that is undefined.
Tensor CopyTo(std::optional<Place> place, nb::handle array,
              DataType dtype = DataType::kUndefined) {
  const BorrowedTensor source = Borrow(array, dtype);
  return source.tensor.CopyTo(place.value_or(source.tensor.place()));
}

// None becomes an empty Expr. A Tensor's elements are shared, since no call
// changes them.
Expr ExprLike(const Expr& like, nb::handle value) {
  if (value.is_none()) return {};
  if (nb::isinstance<Expr>(value)) return nb::cast<Expr>(value);
  return Expr(CopyTo(eager::Value(like).place(), value, like.dtype()));
}

nb::object ToNumpy(const Expr& x) {
  return ToArray(eager::Value(x).CopyTo(CPUPlace()));
}

nb::object OnlyElement(const Expr& x) {
  OARLOCK_ENFORCE_EQ(
      x.dims().numel(), 1,
      errors::InvalidArgument("a tensor of %s%s is not one number", x.dtype(),
                              x.dims()));
  return ToPython(Attribute(eager::Value(x).CopyTo(CPUPlace()).at(0)));
}

void BindConversions(nb::class_<Expr>& tensor) {
  tensor.def("numpy", &ToNumpy, "A copy of the elements.")
      .def("item", &OnlyElement, "The only element, as a number.")
      .def("__bool__", [](const Expr& x) { return nb::bool_(OnlyElement(x)); })
      .def("__int__", [](const Expr& x) { return nb::int_(OnlyElement(x)); })
      .def("__float__",
           [](const Expr& x) { return nb::float_(OnlyElement(x)); })
      .def("__format__",
           [](nb::handle x, const nb::str& spec) -> nb::object {
             return nb::len(spec) == 0
                        ? nb::str(x)
                        : x.attr("item")().attr("__format__")(spec);
           })
      .def(
          "__getitem__",
          [](nb::handle x, nb::handle index) {
            return nb::module_::import_("oarlock._indexing")
                .attr("take")(x, index);
          },
          nb::arg().none())
      .def("__len__",
           [](const Expr& x) -> int64_t {
             if (x.dims().empty()) {
               throw nb::type_error("a 0-D tensor has no length");
             }
             return x.dims()[0];
           })
      .def(
          "__array__",
          [](const Expr& x, nb::handle /*dtype*/, nb::handle copy) {
            OARLOCK_ENFORCE(!copy.is(Py_False),
                            errors::InvalidArgument(
                                "a tensor's elements can only be copied"));
            return ToNumpy(x);
          },
          nb::arg("dtype") = nb::none(), nb::arg("copy") = nb::none())
      .def("__dlpack__",
           [](const Expr& x, const nb::kwargs& options) {
             return ToDlpack(eager::Value(x), options);
           })
      .def("__dlpack_device__",
           [](const Expr& x) { return DlpackDevice(eager::Value(x)); })
      .def("__reduce__",
           [](const Expr& x) {
             return nb::make_tuple(
                 nb::module_::import_("oarlock").attr("to_tensor"),
                 nb::make_tuple(ToNumpy(x), nb::none(),
                                eager::Value(x).place().ToString(),
                                eager::StopsGradient(x)));
           })
      .def("__repr__", [](const Expr& x) {
        return nb::
            str("Tensor(dtype={}, shape={}, place={}, stop_gradient={},\n{})")
                .format(DataTypeName(x.dtype()), ToPython(x.dims()),
                        eager::Value(x).place().ToString(),
                        eager::StopsGradient(x), ToNumpy(x));
      });
}

void BindGradients(nb::class_<Expr>& tensor) {
  tensor
      .def_prop_rw("stop_gradient", &eager::StopsGradient,
                   &eager::SetStopGradient)
      .def_prop_rw(
          "grad",
          [](const Expr& x) {
            const Expr grad = eager::Grad(x);
            return grad ? nb::cast(grad) : nb::none();
          },
          [](const Expr& x, nb::handle grad) {
            eager::SetGrad(x, ExprLike(x, grad));
          },
          nb::for_setter(nb::arg("grad").none()),
          nb::for_getter("The sum of what backward() has found, or None."))
      .def(
          "backward",
          [](const Expr& x, nb::handle grad) {
            eager::Backward(x, ExprLike(x, grad));
          },
          nb::arg("grad") = nb::none(),
          "Adds to the grad of each tensor from to_tensor that this depends "
          "on. Its own is `grad`, or ones.")
      .def("clear_grad", [](const Expr& x) { eager::SetGrad(x, {}); })
      .def(
          "detach",
          [](const Expr& x) { return eager::ToTensor(eager::Value(x)); },
          "The same elements, with stop_gradient.")
      .def(
          "set_value",
          [](const Expr& x, nb::handle value) {
            eager::SetValue(x, eager::Value(ExprLike(x, value)));
          },
          "Gives a parameter new elements, of the same dtype and shape.");
}

}  // namespace

void BindTensors(nb::module_& module) {
  nb::class_<Expr> tensor(module, "Tensor",
                          "What to_tensor makes, and operators on it return.",
                          nb::type_slots(ArithmeticSlots()));
  tensor.def_prop_ro("shape", [](const Expr& x) { return ToPython(x.dims()); })
      .def_prop_ro("ndim", [](const Expr& x) { return x.dims().size(); })
      .def_prop_ro("dtype",
                   [](const Expr& x) {
                     return nb::module_::import_("numpy").attr("dtype")(
                         DataTypeName(x.dtype()));
                   })
      .def_prop_ro("place", [](const Expr& x) {
        return eager::Value(x).place().ToString();
      });
  // So that NumPy leaves `array * tensor` to us.
  tensor.attr("__array_priority__") = 100;
  BindConversions(tensor);
  BindGradients(tensor);

  module.def(
      "to_tensor",
      [](nb::handle array, std::string_view place, bool stop_gradient) {
        return eager::ToTensor(
            CopyTo(place.empty() ? std::nullopt
                                 : std::optional(Place::Parse(place)),
                   array),
            stop_gradient);
      },
      nb::arg().none(), nb::arg(), nb::arg());
  module.def("gradients", &eager::Gradients);
  module.def("set_threads", &eager::SetThreads);
  module.def("swap_recording", [](bool is_recording) {
    const bool was_recording = internal::IsRecording();
    internal::SetRecording(is_recording);
    return was_recording;
  });
}

}  // namespace oarlock::python
