// Making the kernels of a plan's steps, and calling them.

#include <algorithm>
#include <utility>

#include "oarlock/framework/plan.h"
#include "oarlock/framework/tensor_access.h"
#include "oarlock/platform/host_memory.h"

namespace oarlock {
namespace {

using internal::TensorAccess;

void Allocate(Tensor* tensor) {
  tensor->mutable_data(tensor->place(), tensor->dtype());
}

// Later steps were planned for the inferred shapes, so Compute() is held to
// them; and what the shape rule left open, it must settle.
Launch CheckedCompute(const OpKernelBase& kernel, const OpCall& call) {
  std::vector<DDim> inferred;
  for (const Tensor* output : call.Outputs()) {
    inferred.push_back(output->dims());
  }
  return [&kernel, &call, inferred = std::move(inferred)] {
    try {
      kernel.Compute(ExecutionContext(call));
    } catch (const Error& error) {
      if (std::ranges::all_of(inferred, &DDim::has_rank)) throw;
      throw error.In("with an output that InferShape() gave no shape");
    }
    for (size_t i = 0; i < inferred.size(); ++i) {
      Tensor* output = call.Outputs()[i];
      OARLOCK_ENFORCE(
          !inferred[i].is_known() || inferred[i] == output->dims(),
          errors::PreconditionNotMet(
              "the kernel resized an output from %s to %s; InferShape() must "
              "leave unknown (-1) what only the kernel knows",
              inferred[i], output->dims()));
      const bool is_sized = output->dims().is_known();
      if (is_sized && output->numel() == 0) Allocate(output);
      OARLOCK_ENFORCE(
          is_sized && output->IsInitialized(),
          errors::PreconditionNotMet(
              "InferShape() left an output of shape %s open, and "
              "the kernel did not call mutable_data<T>(dims, place) on it",
              inferred[i]));
    }
  };
}

}  // namespace

void CreateKernels(std::unique_ptr<const CPUDeviceContext> cpu, Plan* plan) {
  plan->cpu = std::move(cpu);
  for (Step& step : plan->steps) {
    const Place place = step.key.place_;
    step.device = place.is_cpu() ? plan->cpu.get() : &GetDeviceContext(place);
    OpCall call(step.node, place,
                [&](ValueId id) { return &plan->values[id].tensor; });
    call.device = step.device;
    try {
      step.device->Activate();
      step.kernel = step.create(ExecutionContext(call));
      if (step.stage == Stage::kCompile) RunStepNow(step, call);
    } catch (...) {
      RethrowIn(step.node.Where());
    }
  }
}

bool InferRunShapes(const OpCall& call) {
  for (Tensor* output : call.Outputs()) {
    TensorAccess::DropMemory(output);
    TensorAccess::dims(*output) = DDim::UnknownRank();
    TensorAccess::lod(*output).clear();
  }
  InferShapeContext ctx(call);
  call.node->op->op->InferShape(&ctx);
  bool all_known = true;
  for (const Tensor* output : call.Outputs()) {
    if (output->dims().is_known()) {
      // Before a kernel spends time preparing for what cannot be.
      const size_t bytes = output->byte_size();
      if (output->place().is_cpu()) CheckHostMemoryFor(bytes);
    } else {
      all_known = false;
    }
  }
  return all_known;
}

Launch PrepareStep(const Step& step, const OpCall& call) {
  const auto outputs = call.Outputs();
  const auto is_empty = [](const Tensor* out) {
    return out->dims().is_known() && out->numel() == 0;
  };
  if (!outputs.empty() && std::ranges::all_of(outputs, is_empty)) return {};

  step.device->Activate();
  const bool is_sized = std::ranges::all_of(
      outputs, [](const Tensor* out) { return out->dims().is_known(); });
  Launch launch;
  if (is_sized) launch = step.kernel->Prepare(ExecutionContext(call));
  if (!launch) launch = CheckedCompute(*step.kernel, call);
  if (call.place.is_cpu()) return launch;
  return [device = step.device, launch = std::move(launch)] {
    device->Activate();
    launch();
  };
}

void RunStepNow(const Step& step, const OpCall& call) {
  InferRunShapes(call);
  const Launch launch = PrepareStep(step, call);
  for (Tensor* output : call.Outputs()) {
    if (output->dims().is_known()) Allocate(output);
  }
  if (launch) launch();
}

}  // namespace oarlock
