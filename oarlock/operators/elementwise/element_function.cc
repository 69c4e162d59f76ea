#include "oarlock/operators/elementwise/element_function.h"

#include <algorithm>
#include <utility>

#include "oarlock/framework/compile/bodies.h"
#include "oarlock/framework/compile/plan.h"
#include "oarlock/framework/ir/tensor_access.h"
#include "oarlock/operators/elementwise.h"
#include "oarlock/operators/elementwise/register_run.h"
#include "oarlock/operators/gpu/gpu_map.h"

namespace oarlock {
namespace {

using kernels::MapChain;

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
  if (RegisterRun run = RegisterRun::From(plan, first); run.steps > 1) {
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
           return kernel.is_map || kernel.key.data_type_ != dtype ||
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
