#include "oarlock/testing/checked_run.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include "oarlock/framework/compile/plan.h"
#include "oarlock/framework/ir/tensor_access.h"
#include "oarlock/framework/registry/devices.h"
#include "oarlock/framework/tensor.h"
#include "oarlock/platform/device/device_queue.h"

namespace oarlock {
namespace {

using internal::TensorAccess;
using enum KernelFault::Kind;

using Bytes = std::vector<uint8_t>;

// Lends a tensor memory with a band of poison on each side.
class GuardedTensor {
 public:
  // `name` is such as "output Out".
  GuardedTensor(Tensor* tensor, std::string name);

  const std::string& name() const { return name_; }
  Tensor& tensor() const { return *tensor_; }

  // Moves it to new memory. Without `contents`, its elements are poison too.
  void Arm(uint8_t poison, const Bytes& contents = {});
  // Whether it still has that memory.
  bool IsArmed() const;
  // Its elements now. Throws a KernelFault if a band has been written to.
  Bytes Inspect() const;

 private:
  Tensor* tensor_;
  std::string name_;
  uint8_t poison_ = 0;
  // The old ones stay, in case a kernel has kept a pointer.
  std::vector<Tensor> blocks_;
};

constexpr int64_t kBandBytes = 64 * DeviceContext::kAlignment;

// The elements of a tensor on any device.
Bytes BytesOf(const Tensor& tensor) {
  Bytes bytes(tensor.byte_size());
  if (bytes.empty()) return bytes;
  GetDeviceContext(tensor.place())
      .CopyToHost(tensor.raw_data(), bytes.data(), bytes.size());
  return bytes;
}

void Overwrite(const Bytes& bytes, Tensor* tensor) {
  if (bytes.empty()) return;
  GetDeviceContext(tensor->place())
      .CopyFromHost(bytes.data(), tensor->raw_data(), bytes.size());
}

GuardedTensor::GuardedTensor(Tensor* tensor, std::string name)
    : tensor_(tensor), name_(std::move(name)) {}

void GuardedTensor::Arm(uint8_t poison, const Bytes& contents) {
  poison_ = poison;
  const size_t size = tensor_->byte_size();
  Bytes bytes(size + (2 * kBandBytes), poison);
  std::copy_n(contents.data(), contents.size(), &bytes[kBandBytes]);
  Tensor& block = blocks_.emplace_back(DataType::kUInt8, DDim{bytes.size()},
                                       tensor_->place());
  Overwrite(bytes, &block);
  internal::TensorAccess::BorrowMemory(block.data<uint8_t>() + kBandBytes, size,
                                       tensor_);
}

bool GuardedTensor::IsArmed() const {
  return tensor_->IsInitialized() &&
         tensor_->raw_data() == blocks_.back().data<uint8_t>() + kBandBytes;
}

Bytes GuardedTensor::Inspect() const {
  const Bytes bytes = BytesOf(blocks_.back());
  const Bytes band(kBandBytes, poison_);
  const auto check = [&](Bytes::const_iterator start, const char* where) {
    OARLOCK_ENFORCE(std::equal(band.begin(), band.end(), start),
                    KernelFault(KernelFault::Kind::kStrayWrite,
                                errors::OutOfRange("the kernel wrote %s %s",
                                                   where, name_)));
  };
  check(bytes.begin(), "before");
  check(bytes.end() - kBandBytes, "past the end of");
  // A kernel that sizes an output may have given it other memory.
  return BytesOf(*tensor_);
}

// A result can equal one fill byte, but not both. As a float, the first is NaN.
constexpr std::array<uint8_t, 2> kPoisons = {0xFF, 0xA5};

constexpr size_t kScratchBytes = 32768;

// Runs one step once with each poison, and compares.
class StepCheck {
 public:
  StepCheck(const Plan& plan, const Step& step, const OpCall& call)
      : workspace_(call.workspace),
        scratch_(DataType::kUInt8, {kScratchBytes}, call.place),
        must_repeat_(!step.node.schema().is_random && call.place.is_cpu() &&
                     plan.cpu->threads() == 1) {
    InferRunShapes(call);
    *workspace_ = scratch_;
    workspace_->Resize({0});
    launch_ = PrepareStep(step, call);
    const Node& node = step.node;
    Tensor* const* tensor = call.tensors.data();
    node.ForEachInput([&](const SlotSchema& slot, ValueId id) {
      Input& input = inputs_
                         .try_emplace(id, Input{{*tensor, "input " + slot.name},
                                                **tensor,
                                                BytesOf(**tensor)})
                         .first->second;
      input.is_read |= slot.use != InputUse::kShapeOnly;
      input.is_constant = plan.values[id].is_foldable;
      ++tensor;
    });
    for (int slot = 0; slot < std::ssize(node.schema().outputs); ++slot) {
      for (Tensor* output : call.TensorsOf(node.Output(slot))) {
        outputs_.push_back(
            {{output, "output " + node.schema().outputs[slot].name},
             output->dims()});
      }
    }
  }

  void Run() {
    const bool is_sized =
        std::ranges::all_of(outputs_, &DDim::is_known, &Output::inferred);
    // This tells the sizes that only the kernel knows.
    if (!is_sized) RunWith(kPoisons[0]);
    for (Output& output : outputs_) output.results.clear();
    for (const uint8_t poison : kPoisons) RunWith(poison);
    for (const Output& output : outputs_) {
      CheckResults(output);
      Tensor& tensor = output.guard.tensor();
      tensor = tensor.CopyTo(tensor.place());
    }
    for (auto& [id, input] : inputs_) {
      Overwrite(input.contents, &input.original);
      input.guard.tensor() = input.original;
    }
  }

 private:
  struct Input {
    GuardedTensor guard;
    Tensor original;
    Bytes contents;
    bool is_read = false;
    bool is_constant = false;
  };
  struct Output {
    GuardedTensor guard;
    DDim inferred;
    // One for each poison.
    std::vector<Bytes> results = {};
  };

  void RunWith(uint8_t poison) {
    std::vector<Bytes> given;
    for (auto& [id, input] : inputs_) {
      const Bytes poisoned(input.contents.size(), poison);
      input.guard.Arm(poison, given.emplace_back(input.is_read ? input.contents
                                                               : poisoned));
      // Only a constant's data stay where Prepare() saw them.
      if (!input.is_constant) Overwrite(poisoned, &input.original);
    }
    std::vector<Output*> armed;
    for (Output& output : outputs_) {
      if (!output.guard.tensor().dims().is_known()) continue;
      armed.emplace_back(&output)->guard.Arm(poison);
    }
    Overwrite(Bytes(kScratchBytes, poison), &scratch_);
    RunKernel();
    CheckWorkspace(poison);
    for (Output* output : armed) {
      OARLOCK_ENFORCE(
          !output->inferred.is_known() || output->guard.IsArmed(),
          KernelFault(
              kStrayWrite,
              errors::PreconditionNotMet(
                  "the kernel assigned to %s, which only Compute() may do",
                  output->guard.name())));
      output->results.push_back(output->guard.Inspect());
    }
    auto expected = given.begin();
    for (const auto& [id, input] : inputs_) {
      OARLOCK_ENFORCE(input.guard.Inspect() == *expected++,
                      KernelFault(kStrayWrite, errors::PreconditionNotMet(
                                                   "the kernel changed %s",
                                                   input.guard.name())));
    }
  }

  void RunKernel() const {
    try {
      if (launch_) launch_();
    } catch (const Error& error) {
      if (error.code() == ErrorCode::kPreconditionNotMet) CheckShapes();
      throw;
    }
    CheckShapes();
  }

  void CheckWorkspace(uint8_t poison) const {
    if (workspace_->raw_data() != scratch_.raw_data()) return;
    Bytes spare = BytesOf(scratch_);
    std::fill_n(spare.begin(), workspace_->byte_size(), poison);
    OARLOCK_ENFORCE(
        spare == Bytes(kScratchBytes, poison),
        KernelFault(kStrayWrite,
                    errors::OutOfRange(
                        "the kernel wrote past the end of its workspace")));
  }

  void CheckShapes() const {
    for (const Output& output : outputs_) {
      const DDim& dims = output.guard.tensor().dims();
      OARLOCK_ENFORCE(
          Compatible(output.inferred, dims),
          KernelFault(kWrongShape,
                      errors::PreconditionNotMet(
                          "%s is inferred as %s, but the kernel made it %s",
                          output.guard.name(), output.inferred, dims)));
    }
  }

  void CheckResults(const Output& output) const {
    const size_t size = SizeOf(output.guard.tensor().dtype());
    const auto element = [&](int run, size_t offset) {
      return std::span(output.results[run]).subspan(offset, size);
    };
    const auto is_poison = [&](int run, size_t offset) {
      return std::ranges::count(element(run, offset), kPoisons[run]) ==
             static_cast<int64_t>(size);
    };
    if (output.results[0] == output.results[1]) return;
    const size_t bytes =
        std::min(output.results[0].size(), output.results[1].size());
    for (size_t at = 0; at < bytes; at += size) {
      OARLOCK_ENFORCE(
          !is_poison(0, at) || !is_poison(1, at),
          KernelFault(kUnwrittenOutput,
                      errors::PreconditionNotMet(
                          "the kernel left element %d of %s unwritten",
                          at / size, output.guard.name())));
    }
    OARLOCK_ENFORCE(
        !must_repeat_,
        KernelFault(kStrayRead,
                    errors::PreconditionNotMet(
                        "%s differs between two runs on equal inputs: the "
                        "kernel reads an output before writing it, "
                        "reads outside its inputs, keeps a data pointer from "
                        "Prepare(), or lacks MarkRandom()",
                        output.guard.name())));
  }

  Tensor* workspace_;
  // Workspace() hands out the start of it, unless the kernel needs more.
  Tensor scratch_;
  // False on threads and devices, which may sum in any order.
  bool must_repeat_;
  Launch launch_;
  std::map<ValueId, Input> inputs_;
  std::vector<Output> outputs_;
};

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
  CreateKernels(std::make_unique<CPUDeviceContext>(options.threads,
                                                   internal::ShareEveryLoop()),
                &plan);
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
      StepCheck(plan, step, call).Run();
    } catch (const KernelFault& fault) {
      throw KernelFault(fault.kind(), fault.In(step.node.Where()));
    } catch (...) {
      RethrowIn(step.node.Where());
    }
  }
  if (plan.queue != nullptr) plan.queue->Finish();
  std::vector<Tensor> outputs;
  outputs.reserve(plan.fetches.size());
  for (const ValueId id : plan.fetches) outputs.push_back(*tensor_of(id));
  return outputs;
}

}  // namespace oarlock
