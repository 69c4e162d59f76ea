// Operators called on Tensors.

#include <array>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "nanobind/stl/pair.h"
#include "nanobind/stl/string.h"
#include "nanobind/stl/string_view.h"
#include "nanobind/stl/tuple.h"
#include "nanobind/stl/vector.h"
#include "oarlock/autodiff/eager.h"
#include "oarlock/operators/builder.h"
#include "python/bindings/slots.h"
#include "python/bindings/values.h"

namespace oarlock::python {
namespace {

bool IsSequence(nb::handle value) {
  return PyList_CheckExact(value.ptr()) || PyTuple_CheckExact(value.ptr());
}

bool IsPlainAttribute(nb::handle value) {
  if (!IsSequence(value)) {
    return IsNumber(value) || nb::isinstance<nb::str>(value);
  }
  // NOLINTNEXTLINE(readability-use-anyofallof): nanobind's iterator is too
  // plain.
  for (const nb::handle item : value) {
    if (!IsNumber(item)) return false;
  }
  return true;
}

// A function of oarlock.ops. It runs the plain calls itself: Tensors by
// position, and Python's own values by keyword. Binding such arguments in
// Python would take ten times as long as a small call.
class Operator {
 public:
  // Its name, and whether it is a list and is optional.
  using Slot = std::tuple<std::string, bool, bool>;

  // `attr_names` are by keyword. Without `outputs`, no call is plain.
  Operator(std::string type, std::vector<Slot> slots, nb::dict attr_names,
           std::vector<std::string> outputs, nb::callable general)
      : type_(std::move(type)),
        slots_(std::move(slots)),
        attr_names_(std::move(attr_names)),
        output_names_(std::move(outputs)),
        outputs_(output_names_.begin(), output_names_.end()),
        general_(std::move(general)) {}
  Operator(const Operator&) = delete;
  Operator& operator=(const Operator&) = delete;

  const std::string& type() const { return type_; }

  static PyObject* Call(PyObject* object, PyObject* args, PyObject* kwargs) {
    const Operator& self = *nb::inst_ptr<Operator>(object);
    return ResultForSlot([&]() -> nb::object {
      ExprInputs inputs;
      AttributeMap attrs;
      if (self.outputs_.empty() ||
          !self.ReadInputs(nb::borrow<nb::tuple>(args), &inputs) ||
          (kwargs != nullptr &&
           !self.ReadAttrs(nb::borrow<nb::dict>(kwargs), &attrs))) {
        return nb::steal(PyObject_Call(self.general_.ptr(), args, kwargs));
      }
      std::vector<Expr> results =
          ApplyForResults(self.type_, inputs, attrs, self.outputs_);
      if (results.size() == 1) return nb::cast(std::move(results.front()));
      return nb::tuple(nb::cast(std::move(results)));
    });
  }

 private:
  bool ReadInputs(const nb::tuple& args, ExprInputs* inputs) const {
    if (args.size() > slots_.size()) return false;
    inputs->reserve(args.size());
    for (size_t i = 0; i < slots_.size(); ++i) {
      const auto& [name, is_list, is_optional] = slots_[i];
      const nb::handle given =
          i < args.size() ? nb::handle(args[i]) : nb::handle(Py_None);
      if (nb::isinstance<Expr>(given)) {
        inputs->emplace_back(name, nb::cast<const Expr&>(given));
      } else if (is_list && IsSequence(given)) {
        for (const nb::handle item : given) {
          if (!nb::isinstance<Expr>(item)) return false;
          inputs->emplace_back(name, nb::cast<const Expr&>(item));
        }
      } else if (!given.is_none() || !is_optional) {
        return false;
      }
    }
    return !inputs->empty();
  }

  bool ReadAttrs(const nb::dict& kwargs, AttributeMap* attrs) const {
    for (const auto& [keyword, value] : kwargs) {
      const nb::handle name = PyDict_GetItem(attr_names_.ptr(), keyword.ptr());
      if (!name.is_valid() || !IsPlainAttribute(value)) return false;
      attrs->emplace(nb::cast<std::string>(name), ToAttribute(value));
    }
    return true;
  }

  std::string type_;
  std::vector<Slot> slots_;
  nb::dict attr_names_;
  std::vector<std::string> output_names_;
  std::vector<std::string_view> outputs_;
  nb::callable general_;
};

size_t CountResults(const std::string& type, const ExprInputs& inputs,
                    const nb::dict& attrs, const std::string& slot) {
  ProgramBuilder builder;
  ProgramBuilder::Inputs vars;
  for (const auto& [name, input] : inputs) {
    const Tensor& value = eager::Value(input);
    vars.emplace_back(name,
                      value.place().is_cpu()
                          ? builder.Constant(value)
                          : builder.Input("x" + std::to_string(vars.size()),
                                          value.dtype(), value.dims()));
  }
  return builder.CountResults(type, vars, ToAttributes(attrs), slot);
}

}  // namespace

void BindEagerCalls(nb::module_& module) {
  static const std::array slots = {SlotOf(Py_tp_call, &Operator::Call),
                                   PyType_Slot{}};
  nb::class_<Operator>(module, "Operator", nb::dynamic_attr(),
                       nb::type_slots(slots.data()))
      .def(nb::init<std::string, std::vector<Operator::Slot>, nb::dict,
                    std::vector<std::string>, nb::callable>())
      // As a function, it pickles by name and help() shows its signature.
      .def("__reduce__", &Operator::type)
      .def("__get__", [](nb::object self, const nb::args&) { return self; });
  module.def_submodule("eager")
      .def("count_results", &CountResults)
      .def("op", [](std::string_view type, const ExprInputs& inputs,
                    const nb::dict& attrs,
                    const std::vector<std::string_view>& slots) {
        return ApplyForResults(type, inputs, ToAttributes(attrs), slots);
      });
}

}  // namespace oarlock::python
