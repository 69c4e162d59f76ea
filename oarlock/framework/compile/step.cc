// Making the kernels of a plan's steps, and calling them.

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "oarlock/framework/compile/plan.h"
#include "oarlock/framework/ir/tensor_access.h"
#include "oarlock/framework/registry/devices.h"
#include "oarlock/platform/system/host_memory.h"
#include "oarlock/platform/system/thread_limit.h"

namespace oarlock {
namespace {

using internal::TensorAccess;

void Allocate(Tensor* tensor) {
  tensor->mutable_data(tensor->place(), tensor->dtype());
}

std::string Unsized(const std::string& slot, const DDim& dims) {
  if (!dims.has_rank()) {
    return "InferShape() did not set the shape of output " + slot;
  }
  return "InferShape() left output " + slot + " at " + dims.ToString() +
         ", where a negative size counts as unknown";
}

// Calls Compute(), and holds it to what later steps were planned for: the
// inferred shapes, and the memory that each output was given.
class CheckedCompute {
 public:
  CheckedCompute(const OpKernelBase& kernel, const OpCall& call)
      : kernel_(&kernel), call_(&call) {
    for (const Tensor* output : call.Outputs()) planned_.push_back(*output);
  }

  void operator()() {
    const auto outputs = call_->Outputs();
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (planned_[i].dims().is_known()) {
        TensorAccess::ShareMemory(*outputs[i], &planned_[i]);
      }
    }
    // A share kept here would stop the next run from reusing the caller's
    // outputs.
    const absl::Cleanup let_go = [&] {
      for (Tensor& planned : planned_) TensorAccess::DropMemory(&planned);
    };
    Compute();
    for (size_t i = 0; i < outputs.size(); ++i) {
      CheckOutput(SlotOf(i), planned_[i], outputs[i]);
    }
  }

 private:
  const std::string& SlotOf(size_t output) const {
    const Node& node = *call_->node;
    int slot = 0;
    while (output >= node.Output(slot).size()) {
      output -= node.Output(slot++).size();
    }
    return node.schema().outputs[slot].name;
  }

  void Compute() const {
    try {
      kernel_->Compute(ExecutionContext(*call_));
    } catch (const Error& error) {
      // Control flow leaves its results' sizes unknown on purpose, and an error
      // that wraps another comes from the kernel's own code.
      if (!call_->node->bodies.empty() || error.original()) throw;
      for (size_t i = 0; i < planned_.size(); ++i) {
        const DDim& dims = call_->Outputs()[i]->dims();
        OARLOCK_ENFORCE(dims.is_known(),
                        Error(error.code(), std::string(error.what()) + "; " +
                                                Unsized(SlotOf(i), dims)));
      }
      throw;
    }
  }

  void CheckOutput(const std::string& slot, Tensor& planned,
                   Tensor* output) const {
    const bool was_sized = planned.dims().is_known();
    if (output->dtype() != planned.dtype() ||
        output->place() != planned.place() ||
        (was_sized && output->dims() != planned.dims())) {
      const DataType made =
          std::exchange(TensorAccess::dtype(*output), planned.dtype());
      TensorAccess::place(*output) = planned.place();
      TensorAccess::DropMemory(output);
      throw errors::PreconditionNotMet(
          "the kernel turned output %s of %s%s into %s%s; InferShape() must "
          "leave unknown (-1) what only the kernel knows",
          slot, planned.dtype(), planned.dims(), made, output->dims());
    }
    const bool is_sized = output->dims().is_known();
    if (is_sized && output->numel() == 0) Allocate(output);
    OARLOCK_ENFORCE(
        is_sized && output->IsInitialized(),
        errors::PreconditionNotMet("%s, and the kernel did not call "
                                   "mutable_data<T>(dims, place) on it",
                                   Unsized(slot, planned.dims())));
    // The kernel may have shared an input's memory, which is about to be
    // reused.
    if (!was_sized) {
      if (!TensorAccess::IsSoleOwner(*output)) {
        *output = output->CopyTo(output->place());
      }
    } else if (output->raw_data() != planned.raw_data()) {
      call_->device->Copy(output->raw_data(), planned.raw_data(),
                          output->byte_size());
      TensorAccess::ShareMemory(planned, output);
    }
  }

  const OpKernelBase* kernel_;
  const OpCall* call_;
  std::vector<Tensor> planned_;
};

// Notes the lifetimes and views that the step's new kernel gives rise to, and
// frees the constants that every reader has packed.
void NoteUses(int index, Plan* plan) {
  Step& step = plan->steps[index];
  step.node.ForEachInput([&](const SlotSchema& slot, ValueId id) {
    if (slot.use == InputUse::kShapeOnly) return;
    Uses& uses = plan->uses[id];
    uses.last = plan->uses[uses.owner].last = index;
    if (plan->is_optimized && plan->values[id].is_foldable &&
        step.kernel->HasPacked(slot.name) && --uses.reads == 0) {
      TensorAccess::DropMemory(&plan->values[id].tensor);
    }
  });
  const auto outputs = step.node.Outputs();
  if (outputs.empty() || step.stage != Stage::kRun) return;
  if (step.kernel->IsView() &&
      std::ranges::count(plan->fetches, outputs[0]) == 0) {
    plan->uses[outputs[0]].owner = plan->uses[step.node.Inputs()[0]].owner;
  }
}

}  // namespace

void CreateKernels(std::unique_ptr<const CPUDeviceContext> cpu, Plan* plan) {
  plan->cpu = std::move(cpu);
  const ThreadLimit limit(plan->cpu->threads());
  for (int index = 0; index < std::ssize(plan->steps); ++index) {
    Step& step = plan->steps[index];
    const Place place = step.key.place_;
    step.device = place.is_cpu() ? plan->cpu.get() : &GetDeviceContext(place);
    OpCall call(step.node, place,
                [&](ValueId id) { return &plan->values[id].tensor; });
    call.device = step.device;
    call.optimize = plan->is_optimized;
    call.allow_tf32 = plan->allows_tf32;
    try {
      step.device->Activate();
      step.kernel = step.create(ExecutionContext(call));
      if (step.stage == Stage::kCompile) RunStepNow(step, call);
    } catch (...) {
      RethrowIn(step.node.Where());
    }
    NoteUses(index, plan);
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
  for (Tensor* output : call.Outputs()) {
    // Only its kernel can make a container.
    if (IsContainer(output->dtype())) {
      TensorAccess::dims(*output) = DDim::UnknownRank();
    }
    if (output->dims().is_known()) {
      // Refuse an output too large for memory before a kernel prepares for it.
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
