#include "oarlock/operators/elementwise/element_function.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <utility>

#include "oarlock/framework/compile/bodies.h"
#include "oarlock/framework/compile/plan.h"
#include "oarlock/framework/ir/tensor_access.h"
#include "oarlock/kernels/cpu/map/register_chain.h"
#include "oarlock/operators/common/piecewise.h"
#include "oarlock/operators/elementwise.h"
#include "oarlock/operators/gpu/gpu_map.h"

namespace oarlock {
namespace {

using kernels::MapChain;

// Consecutive steps of arithmetic that can stay in registers, because
// each is the only reader of the one before.
struct RegisterRun {
  // Returns the longest run that starts at step `first`. It may be empty.
  static RegisterRun From(const Plan& function, size_t first);

  size_t steps = 0;
  std::vector<ValueId> inputs;
  kernels::RegisterChain chain;
};

using kernels::Instruction;
using Code = Instruction::Code;

// The instructions for a binary operator whose running value is X, and Y.
struct BinaryForm {
  std::string_view type;
  std::optional<Code> as_x;
  std::optional<Code> as_y;
};

constexpr auto kBinaryForms = std::to_array<BinaryForm>({
    {"elementwise_add", Code::kAdd, Code::kAdd},
    {"elementwise_sub", Code::kSubtract, Code::kSubtractFrom},
    {"elementwise_mul", Code::kMultiply, Code::kMultiply},
    {"elementwise_div", Code::kDivide, Code::kDivideInto},
    // These cannot swap operands: the order decides between 0.0 and -0.0.
    {"elementwise_max", Code::kMaximum, std::nullopt},
    {"elementwise_min", Code::kMinimum, std::nullopt},
    {"where_positive", std::nullopt, Code::kWherePositive},
});

bool AddUnary(const Node& node, kernels::RegisterChain* chain) {
  const std::string& type = node.op->type;
  const auto number = [&](const char* name) {
    return node.attrs.at(name).Get<float>();
  };
  if (type == "scale") {
    const float bias = number("bias");
    const bool is_after = node.attrs.at("bias_after_scale") == true;
    const Instruction shift = {.code = Code::kAdd, .constant = bias};
    const bool shifts = bias != 0 || !std::signbit(bias);
    if (shifts && !is_after) chain->push_back(shift);
    chain->push_back({.code = Code::kMultiply, .constant = number("scale")});
    if (shifts && is_after) chain->push_back(shift);
  } else if (type == "abs" || type == "square") {
    chain->push_back({type == "abs" ? Code::kMagnitude : Code::kSquare});
  } else if (type == "sigmoid" || type == "tanh") {
    chain->push_back({type == "tanh" ? Code::kTanh : Code::kSigmoid});
  } else if (type == "swish" || type == "silu") {
    chain->push_back({.code = Code::kSwish,
                      .constant = type == "silu" ? 1 : number("beta")});
  } else if (type == "gelu" && node.attrs.at("approximate") == false) {
    chain->push_back({Code::kGelu});
  } else if (const auto activation = AsActivation(type, number)) {
    chain->push_back({.code = Code::kActivate, .activation = *activation});
  } else {
    return false;
  }
  return true;
}

bool AddBinary(const Plan& function, const Node& node, ValueId running,
               RegisterRun* run) {
  const auto* form =
      std::ranges::find(kBinaryForms, node.op->type, &BinaryForm::type);
  if (form == kBinaryForms.end()) return false;
  const bool is_x = node.Inputs()[0] == running;
  const ValueId other = node.Inputs()[is_x ? 1 : 0];
  const std::optional<Code> code = is_x ? form->as_x : form->as_y;
  if (!code || (other == running && code != Code::kMultiply)) return false;

  if (other == running) {
    run->chain.push_back({Code::kSquare});
  } else if (const Value& value = function.values[other]; value.is_foldable) {
    run->chain.push_back(
        {.code = *code, .constant = *value.tensor.data<float>()});
  } else {
    const auto input = static_cast<int>(std::ranges::find(run->inputs, other) -
                                        run->inputs.begin());
    if (input == kernels::kMaxOperands) return false;
    if (input == std::ssize(run->inputs)) run->inputs.push_back(other);
    run->chain.push_back({*code, input});
  }
  return true;
}

bool AddStep(const Plan& function, const Step& step, ValueId running,
             RegisterRun* run) {
  const Node& node = step.node;
  if (step.key.data_type_ != DataType::kFloat32 || node.op->is_replaced) {
    return false;
  }
  return node.Inputs().size() == 1 ? AddUnary(node, &run->chain)
                                   : AddBinary(function, node, running, run);
}

RegisterRun RunThrough(const Plan& function, size_t first, ValueId running) {
  RegisterRun run = {.inputs = {running}, .chain = {}};
  for (const Step& step : std::span(function.steps).subspan(first)) {
    const bool follows =
        run.steps == 0 || std::ranges::count(step.node.Inputs(), running) ==
                              std::max(function.uses[running].reads, 1);
    if (!follows || !AddStep(function, step, running, &run)) break;
    running = step.node.Outputs()[0];
    ++run.steps;
  }
  return run;
}

RegisterRun RegisterRun::From(const Plan& function, size_t first) {
  for (const ValueId start : function.steps[first].node.Inputs()) {
    if (function.values[start].is_foldable) continue;
    if (RegisterRun run = RunThrough(function, first, start); run.steps > 0) {
      return run;
    }
  }
  return {};
}

void CheckIsFunction(const Plan& plan, DataType result) {
  for (const Step& step : plan.steps) {
    OARLOCK_ENFORCE(
        !step.node.op->type.starts_with('@') &&
            IsChainable(step.node.op->type, step.key.data_type_),
        errors::InvalidArgument("%s is not elementwise", step.node.op->type));
  }
  OARLOCK_ENFORCE(
      plan.fetches.size() == 1 && plan.fetch_descs[0].dtype == result &&
          plan.steps.back().node.Outputs()[0] == plan.fetches[0],
      errors::InvalidArgument(
          "its last operator must give its one output, of %s", result));
}

// One loop of a chain, which does the work of one or more steps.
struct Link {
  internal::MapHints::BoundLoop loop;
  std::vector<ValueId> inputs;
  size_t steps = 1;
};

Link LinkFrom(Plan& plan, size_t first) {
  if (RegisterRun run = RegisterRun::From(plan, first); run.steps > 0) {
    return {{kernels::RunRegisterChain,
             std::make_shared<kernels::RegisterChain>(std::move(run.chain))},
            std::move(run.inputs),
            run.steps};
  }
  const Step& step = plan.steps[first];
  const OpCall call(step.node, CPUPlace(),
                    [&](ValueId id) { return &plan.values[id].tensor; });
  Link link = {step.kernel->AsMap()->Loop(ExecutionContext(call)), {}};
  step.node.ForEachInput([&](const SlotSchema& slot, ValueId id) {
    if (slot.use == InputUse::kData) link.inputs.push_back(id);
  });
  return link;
}

}  // namespace

bool IsChainable(std::string_view type, DataType dtype, Place place) {
  const auto op = GetOp(type);
  return op->KernelTypes(CPUDeviceContext::kDevice).contains(dtype) &&
         (place.is_cpu() || op->sources.contains(place.device())) &&
         std::ranges::all_of(op->kernels, [&](const KernelInfo& kernel) {
           const Place there = kernel.key.place_;
           return (kernel.is_map && !kernel.is_widened()) ||
                  kernel.key.data_type_ != dtype ||
                  !(there.is_cpu() || there.device() == place.device());
         });
}

ElementFunction::ElementFunction(const OpContext& ctx, std::string_view name,
                                 std::span<const DataType> arguments,
                                 DataType result) {
  std::vector<Tensor> types;
  for (const DataType dtype : arguments) {
    types.push_back(internal::TensorAccess::Describe(dtype, {}));
  }
  plan_ = std::make_unique<Plan>(internal::Bodies::PlanOf(ctx, name, types));
  CheckIsFunction(*plan_, result);

  // Maps each value of the plan to its index in the chain.
  std::vector<int> numbers(plan_->values.size());
  int count = 0;
  for (const ValueId id : plan_->feeds) numbers[id] = count++;
  for (ValueId id = 0; id < std::ssize(plan_->values); ++id) {
    const Value& value = plan_->values[id];
    if (!value.is_foldable) continue;
    OARLOCK_ENFORCE(
        value.tensor.numel() == 1,
        errors::InvalidArgument("'%s' is not one element", value.name));
    constants_.push_back(&value.tensor);
    numbers[id] = count++;
  }
  const int inputs = count;
  OARLOCK_ENFORCE(
      inputs <= MapChain::kMostInputs &&
          std::ssize(plan_->steps) <= MapChain::kMostSteps,
      errors::OutOfRange("a function has at most %d operands and %d operators",
                         MapChain::kMostInputs, MapChain::kMostSteps));

  std::vector<kernels::ChainStep> steps;
  for (size_t next = 0; next < plan_->steps.size();) {
    Link link = LinkFrom(*plan_, next);
    next += link.steps;
    const ValueId id = plan_->steps[next - 1].node.Outputs()[0];
    steps.push_back(
        {link.loop.run,
         link.loop.functor.get(),
         {},
         static_cast<int>(SizeOf(plan_->values[id].tensor.dtype()))});
    std::ranges::transform(link.inputs, steps.back().inputs.begin(),
                           [&](ValueId input) { return numbers[input]; });
    functors_.push_back(std::move(link.loop.functor));
    numbers[id] = count++;
  }
  chain_ = std::make_unique<MapChain>(inputs, std::move(steps));
}

ElementFunction::~ElementFunction() = default;

int64_t ElementFunction::steps() const { return std::ssize(plan_->steps); }

std::string ElementFunction::Emit(const std::vector<std::string>& arguments,
                                  cuda::MapSource* source) const {
  std::vector<std::string> values(plan_->values.size());
  for (size_t i = 0; i < arguments.size(); ++i) {
    values[plan_->feeds[i]] = arguments[i];
  }
  for (const Step& step : plan_->steps) {
    std::vector<std::string> operands;
    step.node.ForEachInput([&](const SlotSchema& slot, ValueId id) {
      if (slot.use != InputUse::kData) return;
      const Tensor& constant = plan_->values[id].tensor;
      if (values[id].empty()) {
        values[id] = source->Constant(constant.at(0), constant.dtype());
      }
      operands.push_back(values[id]);
    });
    const OpCall call(step.node, CPUPlace(),
                      [&](ValueId id) { return &plan_->values[id].tensor; });
    values[step.node.Outputs()[0]] =
        EmitOperator(ExecutionContext(call), operands, source);
  }
  return values[plan_->fetches[0]];
}

std::string_view ElementFunction::UnsupportedOnGpu(const OpContext& ctx,
                                                   std::string_view name) {
  const Program* body = internal::Bodies::Find(ctx, name);
  const bool has_all =
      body == nullptr ||
      std::ranges::all_of(body->main().ops, [](const OpDesc& op) {
        return GetOp(op.type)->sources.contains(CUDADeviceContext::kDevice);
      });
  return has_all ? "" : "the source of an operator in its function";
}

void ElementFunction::BindConstants() {
  for (const Tensor* constant : constants_) {
    chain_->Bind(constant->raw_data(), SizeOf(constant->dtype()));
  }
}

}  // namespace oarlock
