// What the registry holds, and the checks of the test kit.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "nanobind/stl/filesystem.h"
#include "nanobind/stl/map.h"
#include "nanobind/stl/string.h"
#include "nanobind/stl/string_view.h"
#include "nanobind/stl/vector.h"
#include "oarlock/framework/plugin.h"
#include "oarlock/framework/registry/registry.h"
#include "oarlock/testing/checked_run.h"
#include "oarlock/testing/crash_reporter.h"
#include "oarlock/testing/op_check.h"
#include "oarlock/testing/single_op.h"
#include "python/bindings/arrays.h"
#include "python/bindings/values.h"
#include "python/bindings/without_gil.h"

namespace oarlock::python {
namespace {

std::vector<std::string> OpNames() {
  std::vector<std::string> names;
  for (const auto& op : AllOps()) {
    if (op->schema->bodies.empty()) names.push_back(op->type);
  }
  return names;
}

nb::list DescribeSlots(const OpInfo& op, const std::vector<SlotSchema>& slots) {
  nb::list rows;
  for (const SlotSchema& slot : slots) {
    const DataTypeSet dtypes =
        slot.type_var.empty()
            ? slot.dtypes
            : op.AllowedTypes(op.schema->FindTypeVar(slot.type_var));
    rows.append(nb::make_tuple(
        slot.name, slot.comment, slot.dispensable || slot.intermediate,
        slot.duplicable, slot.type_var, NamesOf(dtypes)));
  }
  return rows;
}

// In the order of the fields in _schema.py.
nb::tuple DescribeOp(std::string_view type) {
  const auto op = GetOp(type);
  const OpSchema& schema = *op->schema;
  nb::list attrs;
  for (const AttrSchema& attr : schema.attrs) {
    attrs.append(nb::make_tuple(
        attr.name, attr.comment, attr.model.TypeName(), attr.type_var,
        attr.has_default ? ToPython(attr.model) : nb::none()));
  }
  return nb::make_tuple(
      schema.comment, schema.type_vars.empty() ? "" : schema.type_vars[0].name,
      DescribeSlots(*op, schema.inputs), DescribeSlots(*op, schema.outputs),
      attrs);
}

nb::list RunChecked(const Program& program, std::string_view place, int threads,
                    const nb::list& arrays) {
  std::vector<Tensor> feeds;
  for (const nb::handle array : arrays) feeds.push_back(CopyOf(array));
  nb::list outputs;
  try {
    for (const Tensor& output :
         CheckedRun(program, {Place::Parse(place), threads, /*optimize=*/false},
                    feeds)) {
      outputs.append(ToArray(output));
    }
  } catch (const KernelFault& fault) {
    PyErr_SetString(PyExc_AssertionError, fault.what());
    throw nb::python_error();
  }
  return outputs;
}

// What `oarlock check-op` would report: each claim that fails, and how.
std::map<std::string, std::string> FailedClaims(const std::string& type,
                                                const nb::list& inputs,
                                                const nb::dict& attrs,
                                                const nb::list& dtypes) {
  std::optional<OpSample> sample;
  if (inputs.size() + attrs.size() > 0) {
    sample = OpSample{ToSampleInputs(inputs), ToAttributes(attrs)};
  }
  std::map<std::string, std::string> failures;
  const DataTypeSet tried = ToDataTypes(dtypes);
  const auto announce = [](const Trial& trial) {
    ThrowIfCancelled();
    CrashReporter::Note(trial.ToString());
  };
  RunInterruptibly([&] {
    const CrashReporter reporter;
    try {
      for (const CheckResult& result : CheckOp(type, sample, announce, tried)) {
        if (!result.failure.empty()) failures[result.claim] = result.failure;
      }
    } catch (const Error& error) {
      if (error.code() == ErrorCode::kCancelled) throw;
      failures["some use of it runs"] = error.what();
    }
  });
  return failures;
}

// The first element that the C++ kit would not accept, or -1.
int64_t FirstMismatch(nb::handle actual_array, nb::handle expected_array) {
  const Tensor actual = CopyOf(actual_array);
  const Tensor expected = CopyOf(expected_array);
  const DataType dtype = actual.dtype();
  for (int64_t i = 0; i < actual.numel(); ++i) {
    if (!IsNear(actual.at(i), expected.at(i), dtype, Tolerance(dtype))) {
      return i;
    }
  }
  return -1;
}

}  // namespace

void BindOperators(nb::module_& module) {
  module.def("op_names", &OpNames);
  module.def("describe_op", &DescribeOp);
  module.def(
      "kernel_dtypes", [](std::string_view type, std::string_view place) {
        return NamesOf(GetOp(type)->TestedTypes(Place::Parse(place).device()));
      });
  module.def("load_op_library", &LoadOpLibrary, nb::call_guard<WithoutGil>());
  module.def("load_op_source", &LoadOpSource, nb::call_guard<WithoutGil>());
  module.def("check_op", &FailedClaims);
  module.def("run_checked", &RunChecked);
  module.def("first_mismatch", &FirstMismatch);

  nb::dict codes;
  for (const DataType dtype : kEveryType.ToVector()) {
    codes[nb::cast(DataTypeName(dtype))] = static_cast<int>(dtype);
  }
  module.attr("dtype_codes") = codes;
}

}  // namespace oarlock::python
