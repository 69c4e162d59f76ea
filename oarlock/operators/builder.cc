#include "oarlock/operators/builder.h"

#include <algorithm>
#include <atomic>
#include <map>
#include <string_view>

#include "oarlock/autodiff/backward.h"
#include "oarlock/autodiff/expr_state.h"
#include "oarlock/framework/ir/graph.h"

namespace oarlock {
namespace {

uint64_t NewBuilderId() {
  static std::atomic<uint64_t> next = 0;
  return next++;
}

// For the operators that would refuse the number only later, in their kernels.
void CheckFits(std::string_view type, std::string_view name,
               const ProgramBuilder::Operand& operand, DataType dtype) {
  const Scalar* value = std::get_if<Scalar>(&operand);
  OARLOCK_ENFORCE(
      value == nullptr || !kEveryType.contains(dtype) || value->FitsIn(dtype),
      errors::InvalidArgument("%s: %s %s does not fit in %s", type, name,
                              *value, dtype));
}

}  // namespace

class ProgramBuilder::State {
 public:
  struct InputAxis {
    Var input;
    int axis;
  };

  // Such as "linspace_0". The caller's own names seldom look like that.
  std::string NewName(const std::string& stem) {
    std::string name;
    do {
      name = stem + "_" + std::to_string(name_counts[stem]++);
    } while (graph.UnusedName(name) != name);
    return name;
  }

  void NoteNamedDims(const Var& input) {
    for (int axis = 0; axis < input.dims().size(); ++axis) {
      const Dim size = input.dims()[axis];
      if (size.is_named()) {
        named_dims.emplace(size.name(), InputAxis{input, axis});
      }
    }
  }

  // Unlike an address, never that of a later builder.
  const uint64_t id = NewBuilderId();
  Graph graph;
  std::map<std::string, int64_t> name_counts;
  // Where each named dimension first appears.
  std::map<std::string_view, InputAxis> named_dims;
};

ProgramBuilder::ProgramBuilder() : state_(std::make_unique<State>()) {}
ProgramBuilder::ProgramBuilder(const Program& program) : ProgramBuilder() {
  state().graph = Graph(program);
  state().graph.UseOwnNames();
  for (const std::string& name : program.inputs) {
    state().NoteNamedDims(Find(name));
  }
}
ProgramBuilder::ProgramBuilder(ProgramBuilder&& other) noexcept = default;
ProgramBuilder& ProgramBuilder::operator=(ProgramBuilder&& other) noexcept =
    default;
ProgramBuilder::~ProgramBuilder() = default;

Var ProgramBuilder::Input(const std::string& name, DataType dtype,
                          const DDim& dims, int lod_level) {
  OARLOCK_ENFORCE(!name.empty(),
                  errors::InvalidArgument("an input's name is empty"));
  const VarDesc desc = {name, dtype, dims, lod_level};
  state().graph.AddInput(desc);
  Var input(state().id, desc);
  state().NoteNamedDims(input);
  return input;
}

Var ProgramBuilder::Constant(const Tensor& value) {
  Var constant = Parameter(state().NewName("constant"), value);
  const Graph& graph = state().graph;
  SetStopGradient(constant, graph.values().back().MayBeWeights());
  return constant;
}

Var ProgramBuilder::Parameter(const std::string& name, const Tensor& value) {
  OARLOCK_ENFORCE(!name.empty(),
                  errors::InvalidArgument("a parameter's name is empty"));
  OARLOCK_ENFORCE(value.IsInitialized(),
                  errors::InvalidArgument("a constant must have elements"));
  const VarDesc desc = VarDesc::Constant(name, value);
  state().graph.AddParameter(desc);
  return {state().id, desc};
}

Var ProgramBuilder::Find(const std::string& name) const {
  const Graph& graph = state().graph;
  return {state().id, graph.Describe(graph.Find(name))};
}

Var ProgramBuilder::Op(const std::string& type, const Inputs& inputs,
                       const AttributeMap& attrs) {
  return OpWithResults(type, inputs, attrs, internal::SlotsOrFirst(type, {}))
      .front();
}

std::vector<Var> ProgramBuilder::OpWithResults(
    const std::string& type, const Inputs& inputs, const AttributeMap& attrs,
    const std::vector<std::string>& output_slots) {
  OpDesc op = Describe(type, inputs, attrs);
  const auto names = internal::NameResults(
      output_slots, [&] { return state().NewName(type); }, &op);
  state().graph.AddOp(op);
  std::vector<Var> results;
  for (const std::string& name : names) results.push_back(Find(name));
  return results;
}

size_t ProgramBuilder::CountResults(const std::string& type,
                                    const Inputs& inputs,
                                    const AttributeMap& attrs,
                                    const std::string& output_slot) {
  return state().graph.CountResults(Describe(type, inputs, attrs), output_slot);
}

Var ProgramBuilder::Full(const Shape& shape, const Operand& value,
                         DataType dtype) {
  Inputs inputs;
  AttributeMap attrs = {{"dtype", dtype}};
  if (const Var* tensor = std::get_if<Var>(&value)) {
    inputs.emplace_back("ValueTensor", *tensor);
  } else {
    attrs["value"] = std::get<Scalar>(value);
  }
  if (const Var* tensor = std::get_if<Var>(&shape.value_)) {
    inputs.emplace_back("ShapeTensor", *tensor);
    return Op("fill_constant", inputs, attrs);
  }

  const DDim& sizes = std::get<DDim>(shape.value_);
  const auto is_available = [&](Dim size) {
    return size.is_known() || state().named_dims.contains(size.name());
  };
  OARLOCK_ENFORCE(
      sizes.has_rank() && std::ranges::all_of(sizes, is_available),
      errors::InvalidArgument("Full: each size in %s must be a number that is "
                              "not negative, or a named dimension of an input",
                              sizes));
  if (sizes.is_known()) {
    attrs["shape"] = sizes.ToVector();
  } else {
    for (const Dim size : sizes) {
      inputs.emplace_back("ShapeTensorList", VarFor(size));
    }
  }
  return Op("fill_constant", inputs, attrs);
}

Var ProgramBuilder::FullLike(const Var& x, const Operand& value,
                             DataType dtype) {
  const DataType result = dtype == DataType::kUndefined ? x.dtype() : dtype;
  if (const Scalar* number = std::get_if<Scalar>(&value)) {
    CheckFits("fill_any_like", "the value", value, result);
    return Op("fill_any_like", {{"X", x}},
              {{"value", *number}, {"dtype", dtype}});
  }
  return Full(Op("shape64", {{"Input", x}}), value, result);
}

Var ProgramBuilder::Linspace(const Operand& start, const Operand& stop,
                             const Operand& num, DataType dtype) {
  CheckFits("linspace", "Start", start, dtype);
  CheckFits("linspace", "Stop", stop, dtype);
  return Op(
      "linspace",
      {{"Start", VarFor(start)}, {"Stop", VarFor(stop)}, {"Num", VarFor(num)}},
      {{"dtype", dtype}});
}

Var ProgramBuilder::ConstantOfShape(const Var& shape, const Tensor& value) {
  AttributeMap attrs;
  if (value.IsInitialized()) {
    OARLOCK_ENFORCE_EQ(
        value.numel(), 1,
        errors::InvalidArgument("constant_of_shape: the value must have one "
                                "element, but has shape %s",
                                value.dims()));
    attrs = {{"value", value.CopyTo(CPUPlace()).at(0)},
             {"dtype", value.dtype()}};
  }
  const Var sizes =
      shape.dtype() == DataType::kInt32
          ? Op("cast", {{"X", shape}}, {{"out_dtype", DataType::kInt64}})
          : shape;
  return Op("constant_of_shape", {{"Shape", sizes}}, attrs);
}

bool ProgramBuilder::StopsGradient(const Var& var) const {
  const Graph& graph = state().graph;
  return graph.values()[graph.Find(NameOf(var))].stop_gradient;
}

void ProgramBuilder::SetStopGradient(const Var& var, bool stop_gradient) {
  Graph& graph = state().graph;
  graph.SetStopGradient(graph.Find(NameOf(var)), stop_gradient);
}

std::vector<std::pair<Var, Var>> ProgramBuilder::AppendBackward(
    const Var& loss, const std::vector<Var>& parameters) {
  std::vector<std::string> names;
  for (const Var& parameter : parameters) names.push_back(NameOf(parameter));
  Program program = Build();
  const auto added = oarlock::AppendBackward(&program, NameOf(loss), names);
  state().graph = Graph(program);
  std::vector<std::pair<Var, Var>> pairs;
  for (const auto& [param, grad] : added) {
    pairs.emplace_back(Find(param), Find(grad));
  }
  return pairs;
}

void ProgramBuilder::Output(const Var& var) {
  state().graph.AddOutput(NameOf(var));
}

Program ProgramBuilder::Build() const { return state().graph.ToProgram(); }

ProgramBuilder::State& ProgramBuilder::state() const {
  OARLOCK_ENFORCE_NOT_NULL(
      state_, errors::PreconditionNotMet("the builder has been moved from"));
  return *state_;
}

const std::string& ProgramBuilder::NameOf(const Var& var) const {
  OARLOCK_ENFORCE_EQ(
      var.builder_, state().id,
      errors::InvalidArgument("'%s' belongs to another builder", var.name()));
  return var.name();
}

OpDesc ProgramBuilder::Describe(const std::string& type, const Inputs& inputs,
                                const AttributeMap& attrs) const {
  OpDesc op{.type = type, .attrs = attrs};
  for (const auto& [slot, var] : inputs) op.inputs[slot].push_back(NameOf(var));
  return op;
}

Var ProgramBuilder::VarFor(const Operand& operand) {
  if (const Var* var = std::get_if<Var>(&operand)) return *var;
  const auto& number = std::get<Scalar>(operand);
  return Constant(Tensor::FromValues(number.dtype(), {1}, {number}));
}

Var ProgramBuilder::VarFor(Dim size) {
  if (size.is_known()) return VarFor(Scalar(int64_t{size}));
  const auto& [input, axis] = state().named_dims.at(size.name());
  return Op("slice", {{"Input", Op("shape64", {{"Input", input}})}},
            {{"axes", 0}, {"starts", axis}, {"ends", axis + 1}});
}

}  // namespace oarlock
