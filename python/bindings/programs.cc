// Program, and the builder.

#include <string>
#include <utility>

#include "nanobind/stl/filesystem.h"
#include "nanobind/stl/pair.h"
#include "nanobind/stl/set.h"
#include "nanobind/stl/string.h"
#include "nanobind/stl/string_view.h"
#include "nanobind/stl/vector.h"
#include "oarlock/formats/io.h"
#include "oarlock/formats/text/text_program.h"
#include "oarlock/framework/compile/bodies.h"
#include "oarlock/framework/compile/optimization.h"
#include "oarlock/operators/builder.h"
#include "python/bindings/arrays.h"
#include "python/bindings/values.h"
#include "python/bindings/without_gil.h"

namespace oarlock::python {
namespace {

// The text with constants as parameters, and their arrays by name.
std::pair<std::string, nb::dict> Disassemble(Program program) {
  nb::dict weights;
  for (VarDesc& var : program.main().vars) {
    if (!var.value.IsInitialized() || !var.value.lod().empty()) continue;
    weights[nb::bytes(var.name.data(), var.name.size())] =
        ToArray(std::exchange(var.value, {}));
  }
  return {ToText(program), weights};
}

Program Assemble(std::string_view text, const nb::dict& weights) {
  Program program = ParseProgram(text, "<pickle>");
  for (VarDesc& var : program.main().vars) {
    const nb::bytes name(var.name.data(), var.name.size());
    if (weights.contains(name)) var.value = CopyOf(weights[name]);
  }
  return program;
}

std::string Explain(const Program& program, const ExecutorOptions& options) {
  std::vector<PassReport> reports;
  const Program optimized = OptimizedProgram(program, options, &reports);
  return formats::PrintShortText(optimized) + "\n" + ReportsText(reports);
}

// A file's text need not be UTF-8.
nb::object Decoded(const std::string& text) {
  return nb::bytes(text.data(), text.size()).attr("decode")("utf-8", "replace");
}

// The fields of Python's Description.
nb::tuple Fields(const ModelDescription& model) {
  const nb::dict metadata;
  for (const auto& [key, value] : model.metadata) {
    metadata[Decoded(key)] = Decoded(value);
  }
  const nb::dict shapes;
  for (const auto& [name, sizes] : model.shapes) {
    nb::list shape;
    for (const auto& [number, label] : sizes) {
      if (number >= 0) {
        shape.append(number);
      } else {
        shape.append(label.empty() ? nb::none() : Decoded(label));
      }
    }
    shapes[Decoded(name)] = nb::tuple(shape);
  }
  return nb::make_tuple(metadata, shapes, Decoded(model.producer),
                        Decoded(model.domain), model.version,
                        Decoded(model.doc), Decoded(model.graph_name),
                        Decoded(model.graph_doc));
}

void BindLoading(nb::module_& module) {
  nb::class_<LoadOptions>(module, "LoadOptions")
      .def("__init__",
           [](LoadOptions* self, const std::filesystem::path& weights,
              const std::vector<std::string>& outputs, bool trusts_size_names) {
             new (self) LoadOptions{weights, outputs, trusts_size_names};
           });
  module.def("describe_file", [](const std::filesystem::path& path) {
    return Fields(DescribeModel(path));
  });
  module.def("describe_onnx", [](const nb::bytes& model) {
    return Fields(DescribeOnnx({model.c_str(), model.size()}));
  });
}

void BindProgram(nb::module_& module) {
  nb::class_<Program>(module, "Program")
      .def_static("load", &LoadProgram, nb::call_guard<WithoutGil>())
      .def_static("parse",
                  [](std::string_view text) { return ParseProgram(text); })
      .def_static("from_onnx",
                  [](const nb::bytes& model, const LoadOptions& options) {
                    const std::string_view bytes(model.c_str(), model.size());
                    const WithoutGil released;
                    return ParseOnnx(bytes, options);
                  })
      .def_static("assemble", &Assemble)
      .def("disassemble", &Disassemble)
      .def("save", &Save, nb::call_guard<WithoutGil>())
      .def_ro("inputs", &Program::inputs)
      .def_ro("outputs", &Program::outputs)
      .def("op_types", &OpTypesOf)
      .def("to_text", &ToText)
      .def("explain", &Explain, nb::call_guard<WithoutGil>())
      .def("__str__", &formats::PrintShortText);
}

ProgramBuilder::Operand ToOperand(nb::handle value) {
  if (nb::isinstance<Var>(value)) return nb::cast<Var>(value);
  return ToScalar(value);
}

void BindBuilder(nb::module_& module) {
  nb::class_<Var>(module, "Var")
      .def_prop_ro("name", &Var::name)
      .def_prop_ro("dtype",
                   [](const Var& var) { return DataTypeName(var.dtype()); })
      .def_prop_ro("shape",
                   [](const Var& var) { return ToPython(var.dims()); });

  using Builder = ProgramBuilder;
  using Name = const std::string&;
  nb::class_<Builder>(module, "Builder")
      .def(nb::init<>())
      .def(nb::init<const Program&>())
      .def(
          "input",
          [](Builder& self, Name name, Name dtype, nb::handle shape,
             int lod_level) {
            return self.Input(name, ToDataType(dtype), ToDims(shape),
                              lod_level);
          },
          nb::arg(), nb::arg(), nb::arg().none(), nb::arg())
      .def("constant",
           [](Builder& self, nb::handle array) {
             return self.Constant(CopyOf(array));
           })
      .def("parameter",
           [](Builder& self, Name name, nb::handle array) {
             return self.Parameter(name, CopyOf(array));
           })
      .def("find", &Builder::Find)
      .def("stops_gradient", &Builder::StopsGradient)
      .def("set_stop_gradient", &Builder::SetStopGradient)
      .def("append_backward", &Builder::AppendBackward)
      .def("count_results",
           [](Builder& self, Name type, const Builder::Inputs& inputs,
              const nb::dict& attrs, Name slot) {
             return self.CountResults(type, inputs, ToAttributes(attrs), slot);
           })
      .def("op",
           [](Builder& self, Name type, const Builder::Inputs& inputs,
              const nb::dict& attrs, const std::vector<std::string>& slots) {
             return self.OpWithResults(type, inputs, ToAttributes(attrs),
                                       slots);
           })
      .def("full",
           [](Builder& self, nb::handle shape, nb::handle value, Name dtype) {
             return self.Full(nb::isinstance<Var>(shape)
                                  ? Builder::Shape(nb::cast<Var>(shape))
                                  : Builder::Shape(ToDims(shape)),
                              ToOperand(value), ToDataType(dtype));
           })
      .def("full_like",
           [](Builder& self, const Var& x, nb::handle value, Name dtype) {
             return self.FullLike(x, ToOperand(value), ToDataType(dtype));
           })
      .def("linspace",
           [](Builder& self, nb::handle start, nb::handle stop, nb::handle num,
              Name dtype) {
             return self.Linspace(ToOperand(start), ToOperand(stop),
                                  ToOperand(num), ToDataType(dtype));
           })
      .def("constant_of_shape",
           [](Builder& self, const Var& shape, nb::handle value) {
             return self.ConstantOfShape(shape, CopyOf(value));
           })
      .def("output", &Builder::Output)
      .def("build", &Builder::Build);
}

}  // namespace

void BindPrograms(nb::module_& module) {
  BindLoading(module);
  BindProgram(module);
  BindBuilder(module);
}

}  // namespace oarlock::python
