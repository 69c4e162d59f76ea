#include "python/bindings/arithmetic.h"

#include <array>

#include "oarlock/autodiff/eager.h"
#include "oarlock/autodiff/tape.h"
#include "python/bindings/slots.h"
#include "python/bindings/values.h"

namespace oarlock::python {
namespace {

constexpr const char* kAdd = "elementwise_add";
constexpr const char* kSubtract = "elementwise_sub";
constexpr const char* kMultiply = "elementwise_mul";
constexpr const char* kDivide = "elementwise_div";
constexpr const char* kFloorDivide = "elementwise_floordiv";
constexpr const char* kModulo = "elementwise_mod";
constexpr const char* kMatmul = "matmul_v2";

nb::object Arithmetic(const char* type, nb::handle x, nb::handle y) {
  const bool is_x_tensor = nb::isinstance<Expr>(x);
  const auto& own = nb::cast<const Expr&>(is_x_tensor ? x : y);
  const nb::handle other = is_x_tensor ? y : x;
  // Python's rules for integers, and for arrays, are in Python.
  if (kFloatTypes.contains(own.dtype())) {
    const Expr operand = nb::isinstance<Expr>(other) ? nb::cast<Expr>(other)
                         : IsNumber(other) ? NumberLike(own, ToScalar(other))
                                           : Expr();
    if (operand && operand.dtype() == own.dtype()) {
      return nb::cast(is_x_tensor ? Apply(type, own, operand)
                                  : Apply(type, operand, own));
    }
  }
  return nb::module_::import_("oarlock._op_function")
      .attr("arithmetic")(type, x, y);
}

// `x += y` changes x for all who hold it, unless that must go on the tape.
nb::object Update(const char* type, nb::handle x, nb::handle y) {
  nb::object result = Arithmetic(type, x, y);
  const auto& own = nb::cast<const Expr&>(x);
  if (!nb::isinstance<Expr>(result) || internal::ExprState::Of(own).entry) {
    return result;
  }
  const auto& next = nb::cast<const Expr&>(result);
  if (eager::StopsGradient(next)) {
    eager::SetValue(own, eager::Value(next));
    return nb::borrow(x);
  }
  OARLOCK_ENFORCE(
      eager::StopsGradient(own),
      errors::InvalidArgument(
          "a parameter can be changed in place only under no_grad()"));
  return result;
}

template <auto kFunction, const char* const& kType>
PyObject* Binary(PyObject* x, PyObject* y) {
  return ResultForSlot([&] { return kFunction(kType, x, y); });
}

PyObject* Power(PyObject* x, PyObject* y, PyObject* modulus) {
  if (modulus != Py_None) Py_RETURN_NOTIMPLEMENTED;
  return ResultForSlot([&] { return Arithmetic("elementwise_pow", x, y); });
}

PyObject* Negate(PyObject* x) {
  return ResultForSlot([&] { return nb::cast(-*nb::inst_ptr<Expr>(x)); });
}

PyObject* Magnitude(PyObject* x) {
  return ResultForSlot(
      [&] { return nb::cast(Apply("abs", *nb::inst_ptr<Expr>(x))); });
}

PyObject* Compare(PyObject* x, PyObject* y, int relation) {
  // From Py_LT to Py_GE.
  constexpr std::array kRelations = {"less_than",    "less_equal",
                                     "equal",        "not_equal",
                                     "greater_than", "greater_equal"};
  return ResultForSlot([&] { return Arithmetic(kRelations[relation], x, y); });
}

}  // namespace

const PyType_Slot* ArithmeticSlots() {
  static const std::array slots = {
      SlotOf(Py_nb_add, &Binary<Arithmetic, kAdd>),
      SlotOf(Py_nb_subtract, &Binary<Arithmetic, kSubtract>),
      SlotOf(Py_nb_multiply, &Binary<Arithmetic, kMultiply>),
      SlotOf(Py_nb_true_divide, &Binary<Arithmetic, kDivide>),
      SlotOf(Py_nb_floor_divide, &Binary<Arithmetic, kFloorDivide>),
      SlotOf(Py_nb_remainder, &Binary<Arithmetic, kModulo>),
      SlotOf(Py_nb_matrix_multiply, &Binary<Arithmetic, kMatmul>),
      SlotOf(Py_nb_inplace_add, &Binary<Update, kAdd>),
      SlotOf(Py_nb_inplace_subtract, &Binary<Update, kSubtract>),
      SlotOf(Py_nb_inplace_multiply, &Binary<Update, kMultiply>),
      SlotOf(Py_nb_inplace_true_divide, &Binary<Update, kDivide>),
      SlotOf(Py_nb_inplace_floor_divide, &Binary<Update, kFloorDivide>),
      SlotOf(Py_nb_inplace_remainder, &Binary<Update, kModulo>),
      SlotOf(Py_nb_power, &Power),
      SlotOf(Py_nb_negative, &Negate),
      SlotOf(Py_nb_absolute, &Magnitude),
      SlotOf(Py_tp_richcompare, &Compare),
      SlotOf(Py_tp_hash, PyType_GetSlot(&PyBaseObject_Type, Py_tp_hash)),
      PyType_Slot{}};
  return slots.data();
}

}  // namespace oarlock::python
