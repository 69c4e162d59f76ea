// Runs an operator's kernel, and makes its results our outputs.

#include <memory>

#include "oarlock/extension/functions.h"
#include "oarlock/extension/invocation.h"
#include "oarlock/extension/tensor_state.h"

namespace oarlock::extension::detail {
namespace {

// Lends a kernel memory that the executor is going to reuse.
class Loans {
 public:
  Tensor Lend(const oarlock::Tensor& input) {
    return TensorState::Over(
        lent_.emplace_back(std::make_shared<oarlock::Tensor>(input)));
  }

  // Gives a copy to each tensor that the kernel has kept, as in a static.
  void Recall() {
    for (const auto& memory : std::exchange(lent_, {})) {
      if (memory.use_count() > 1) *memory = memory->CopyTo(oarlock::CPUPlace());
    }
  }

 private:
  std::vector<std::shared_ptr<oarlock::Tensor>> lent_;
};

// `result` is what the kernel gave for tensor `index` of an output slot.
oarlock::Tensor OutputFrom(const PaddleOp& op, const OpContext& ctx, int slot,
                           size_t index, Tensor result) {
  const PaddleOp::Slot& output = op.outputs[slot];
  const oarlock::DataType dtype = OutputsAt(ctx, slot)[index]->dtype();
  if (!result.defined() || (!result.initialized() && result.numel() > 0)) {
    if (output.gradient_of >= 0 &&
        index < InputsAt(ctx, output.gradient_of).size()) {
      return FromPaddle(
          zeros(InputsAt(ctx, output.gradient_of)[index]->dims().ToVector(),
                ToPaddle(dtype)));
    }
    OARLOCK_ENFORCE(
        output.is_optional,
        errors::PreconditionNotMet("its kernel gave no tensor for output %s",
                                   output.name));
    return {dtype, AbsentDims()};
  }
  if (result.numel() == 0) return {dtype, oarlock::DDim(result.shape())};
  if (result.dtype() != ToPaddle(dtype)) {
    // A gradient has no dtype function, so its dtype may have been a guess.
    OARLOCK_ENFORCE(op.is_gradient,
                    errors::PreconditionNotMet(
                        "its kernel gave %s for output %s, but %s %s",
                        result.dtype(), output.name,
                        op.infer_dtype ? "its dtype function gives"
                                       : "without SetInferDtypeFn() that is",
                        dtype));
    result = cast(result, ToPaddle(dtype));
  }
  oarlock::Tensor own = FromPaddle(result);
  // A part of an allocation would not outlive the kernel's tensors.
  const bool is_whole =
      own.byte_size() == TensorState::Of(result).memory->byte_size();
  return is_whole ? own : own.CopyTo(oarlock::CPUPlace());
}

void RunKernel(const PaddleOp& op, const OpContext& ctx, Loans* loans) {
  Invocation<Tensor> call(
      op, ctx, "kernel", [&](int slot, const oarlock::Tensor& input) {
        const bool is_updated =
            std::ranges::count(op.outputs, slot, &PaddleOp::Slot::updates) > 0;
        return is_updated ? ToPaddle(input.CopyTo(oarlock::CPUPlace()))
                          : loans->Lend(input);
      });
  const size_t spare = call.Run(op.kernel);
  OARLOCK_ENFORCE_EQ(spare, 0,
                     errors::PreconditionNotMet(
                         "its kernel gave more tensors than it has outputs"));
  for (int slot = 0; slot < std::ssize(op.outputs); ++slot) {
    const std::vector<Tensor>& results = call.output(slot);
    const auto tensors = OutputsAt(ctx, slot);
    OARLOCK_ENFORCE(
        !op.outputs[slot].is_list || tensors.empty() ||
            results.size() == tensors.size(),
        errors::PreconditionNotMet(
            "its kernel gave %d tensors for output %s, but %d are named",
            results.size(), op.outputs[slot].name, tensors.size()));
    for (size_t i = 0; i < tensors.size(); ++i) {
      *tensors[i] = OutputFrom(op, ctx, slot, i,
                               i < results.size() ? results[i] : Tensor());
    }
  }
}

}  // namespace

void PaddleOp::Compute(const ExecutionContext& ctx) const {
  Loans loans;
  try {
    RunKernel(*this, ctx, &loans);
  } catch (const Error& error) {
    loans.Recall();
    // Marked as the author's, or the executor would blame the unknown shapes.
    throw error.original() ? error : error.Wrapping(std::current_exception());
  } catch (...) {
    loans.Recall();
    throw;
  }
  loans.Recall();
}

}  // namespace oarlock::extension::detail
