#include "oarlock/framework/executor.h"

#include <optional>
#include <set>
#include <utility>

#include "absl/strings/str_join.h"
#include "oarlock/framework/compile/optional_inputs.h"
#include "oarlock/framework/compile/plan.h"
#include "oarlock/framework/registry/devices.h"
#include "oarlock/platform/device/device_queue.h"
#include "oarlock/platform/system/logging.h"

namespace oarlock {
namespace {

std::vector<StepInfo> DescribeSteps(const Plan& plan) {
  const auto names = [&](std::span<const ValueId> ids) {
    std::vector<std::string> list;
    for (const ValueId id : ids) list.push_back(plan.values[id].name);
    return list;
  };
  std::vector<StepInfo> steps;
  for (const Step& step : plan.steps) {
    std::string reason = step.reason;
    if (step.stage == Stage::kCompile) reason += "; done once, when compiling";
    if (step.stage == Stage::kReshape) reason += "; done when shapes change";
    if (step.is_unread) reason += "; only its shape is needed";
    steps.push_back({step.node.op->type, names(step.node.Inputs()),
                     names(step.node.Outputs()), step.key, std::move(reason),
                     step.is_fallback});
  }
  return steps;
}

void WarnOfFallbacks(const Plan& plan, Place place) {
  std::set<std::string> types;
  for (const Step& step : plan.steps) {
    if (step.is_fallback) types.insert(step.node.op->type);
  }
  if (types.empty()) return;
  LogWarning("these operators have no kernel for " + place.ToString() +
             " and fall back to the CPU: " + absl::StrJoin(types, ", "));
}

}  // namespace

CompiledProgram::CompiledProgram(std::shared_ptr<const Plan> plan)
    : plan_(std::move(plan)) {}

const std::vector<VarDesc>& CompiledProgram::inputs() const {
  return plan_->feed_descs;
}

const std::vector<VarDesc>& CompiledProgram::outputs() const {
  return plan_->fetch_descs;
}

std::vector<StepInfo> CompiledProgram::steps() const {
  return DescribeSteps(*plan_);
}

const std::vector<VarDesc>& CompiledProgram::optional_inputs() const {
  static const auto* const none = new std::vector<VarDesc>;
  return plan_->optional_inputs ? plan_->optional_inputs->list() : *none;
}

CompiledProgram CompiledProgram::Feeding(
    const std::vector<std::string>& names) const {
  if (names.empty()) return *this;
  OARLOCK_ENFORCE(plan_->optional_inputs,
                  errors::NotFound("the program has no optional inputs"));
  return plan_->optional_inputs->Feeding(names);
}

std::vector<Tensor> CompiledProgram::Run(const Scope& feeds) const {
  std::vector<Tensor> outputs;
  Runner(*this).Run(feeds, &outputs);
  return outputs;
}

std::shared_ptr<Plan> CompilePlan(const Program& program,
                                  const ExecutorOptions& options) {
  // An absent device is an error even if every step would fall back.
  const DeviceContext& device = GetDeviceContext(options.place);
  auto plan = std::make_shared<Plan>(MakePlan(program, options));
  plan->optional_inputs = OptionalInputs::Of(program, options);
  plan->queue = device.Queue();
  // As in a run, copies and launches need not wait for each other.
  std::optional<internal::DeviceTurn> turn;
  if (plan->queue != nullptr) turn.emplace(plan->queue);
  CreateKernels(std::make_unique<CPUDeviceContext>(options.threads),
                plan.get());
  WarnOfFallbacks(*plan, options.place);
  return plan;
}

CompiledProgram Executor::Compile(const Program& program) const {
  return CompiledProgram(CompilePlan(program, options_));
}

std::vector<StepInfo> Executor::Explain(const Program& program) const {
  return DescribeSteps(MakePlan(program, options_));
}

std::vector<Tensor> Executor::Run(const Program& program,
                                  const Scope& feeds) const {
  return Compile(program).Run(feeds);
}

}  // namespace oarlock
