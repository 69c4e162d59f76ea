#include "oarlock/testing/checked_run.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "oarlock/framework/plan.h"
#include "oarlock/framework/tensor_access.h"

namespace oarlock {
namespace {

using internal::TensorAccess;
using Bytes = std::vector<uint8_t>;

constexpr size_t kGuardBytes = 4 * DeviceContext::kAlignment;
// A result can equal one of them, but not both. As floats, the first is NaN.
constexpr std::array<uint8_t, 2> kPoisons = {0xFF, 0xA5};

Bytes BytesOf(const Tensor& tensor) {
  const Tensor host = tensor.CopyTo(CPUPlace());
  const auto* data = static_cast<const uint8_t*>(host.raw_data());
  return {data, data + host.byte_size()};
}

// Memory for one output, with a guard band on each side.
class GuardedOutput {
 public:
  GuardedOutput(Tensor* output, std::string slot)
      : output_(output),
        slot_(std::move(slot)),
        unwritten_(output->numel(), true) {}

  void Poison(uint8_t poison) {
    const size_t size = output_->byte_size();
    const Bytes bytes(size + (2 * kGuardBytes), poison);
    block_ = Tensor::FromVector({bytes.size()}, bytes).CopyTo(output_->place());
    TensorAccess::BorrowMemory(block_.data<uint8_t>() + kGuardBytes, size,
                               output_);
  }

  void Inspect(uint8_t poison) {
    const Bytes bytes = BytesOf(block_);
    const auto is_poison = [&](size_t first, size_t count) {
      return std::ranges::all_of(std::span(bytes).subspan(first, count),
                                 [&](uint8_t byte) { return byte == poison; });
    };
    OARLOCK_ENFORCE(
        is_poison(0, kGuardBytes),
        errors::OutOfRange("the kernel wrote before output %s", slot_));
    OARLOCK_ENFORCE(is_poison(bytes.size() - kGuardBytes, kGuardBytes),
                    errors::OutOfRange(
                        "the kernel wrote past the end of output %s", slot_));
    const size_t size = SizeOf(output_->dtype());
    for (size_t i = 0; i < unwritten_.size(); ++i) {
      if (!is_poison(kGuardBytes + (i * size), size)) unwritten_[i] = false;
    }
  }

  // Leaves the output with memory of its own.
  void Finish() {
    const auto first = std::find(unwritten_.begin(), unwritten_.end(), true);
    OARLOCK_ENFORCE(first == unwritten_.end(),
                    errors::PreconditionNotMet(
                        "the kernel left element %d of output %s unwritten",
                        first - unwritten_.begin(), slot_));
    *output_ = output_->CopyTo(output_->place());
  }

 private:
  Tensor* output_;
  std::string slot_;
  Tensor block_;
  std::vector<bool> unwritten_;
};

void RunStep(const Step& step, const OpCall& call) {
  const Node& node = step.node;
  InferRunShapes(call);
  const Launch launch = PrepareStep(step, call);

  std::vector<GuardedOutput> outputs;
  for (int slot = 0; slot < std::ssize(node.schema().outputs); ++slot) {
    for (Tensor* output : call.TensorsOf(node.Output(slot))) {
      if (output->dims().is_known()) {
        outputs.emplace_back(output, node.schema().outputs[slot].name);
      }
    }
  }
  const auto inputs = call.TensorsOf(node.Inputs());
  std::vector<Bytes> before;
  for (const Tensor* input : inputs) before.push_back(BytesOf(*input));

  for (const uint8_t poison : kPoisons) {
    for (GuardedOutput& output : outputs) output.Poison(poison);
    if (launch) launch();
    for (GuardedOutput& output : outputs) output.Inspect(poison);
    size_t index = 0;
    node.ForEachInput([&](const SlotSchema& slot, ValueId /*id*/) {
      OARLOCK_ENFORCE(
          BytesOf(*inputs[index]) == before[index],
          errors::PreconditionNotMet("the kernel changed input %s", slot.name));
      ++index;
    });
  }
  for (GuardedOutput& output : outputs) output.Finish();
}

Tensor InLayout(const Tensor& tensor, DataLayout layout) {
  Tensor copy = tensor.CopyTo(CPUPlace());
  if (tensor.dims().size() != 4 || layout == DataLayout::kNCHW) return copy;
  TensorAccess::layout(copy) = layout;
  const Strides strides = copy.strides();
  const size_t size = SizeOf(tensor.dtype());
  for (int64_t i = 0; i < tensor.numel(); ++i) {
    int64_t offset = 0;
    int64_t rest = i;
    for (int axis = 3; axis >= 0; rest /= tensor.dims()[axis--]) {
      offset += rest % tensor.dims()[axis] * strides[axis];
    }
    std::memcpy(static_cast<std::byte*>(copy.raw_data()) + (offset * size),
                static_cast<const std::byte*>(tensor.raw_data()) + (i * size),
                size);
  }
  return copy;
}

}  // namespace

std::vector<Tensor> CheckedRun(const Program& program,
                               const ExecutorOptions& options,
                               std::span<const Tensor> feeds,
                               DataLayout layout) {
  // Copies, so that a faulty kernel cannot harm the caller's tensors.
  Program copy = program;
  for (VarDesc& var : copy.main().vars) {
    if (var.value.IsInitialized()) var.value = InLayout(var.value, layout);
  }
  Plan plan = MakePlan(copy, options);
  CreateKernels(options.threads, &plan);
  const auto tensor_of = [&](ValueId id) { return &plan.values[id].tensor; };
  for (size_t i = 0; i < feeds.size(); ++i) {
    *tensor_of(plan.feeds.at(i)) = feeds[i].CopyTo(CPUPlace());
  }

  for (const Step& step : plan.steps) {
    if (step.stage == Stage::kCompile) continue;
    Tensor workspace;
    OpCall call(step.node, step.key.place_, tensor_of);
    call.device = step.device;
    call.workspace = &workspace;
    try {
      RunStep(step, call);
    } catch (...) {
      RethrowIn(step.node.Where());
    }
  }
  std::vector<Tensor> outputs;
  outputs.reserve(plan.fetches.size());
  for (const ValueId id : plan.fetches) outputs.push_back(*tensor_of(id));
  return outputs;
}

}  // namespace oarlock
