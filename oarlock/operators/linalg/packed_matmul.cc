#include "oarlock/operators/linalg/packed_matmul.h"

#include "oarlock/kernels/cpu/gemm/matmul.h"
#include "oarlock/operators/common/optional_data.h"

namespace oarlock {

const Tensor* PackedMatmulKernel::Bias(const ExecutionContext& ctx) const {
  return slots_.bias == nullptr ? nullptr : ctx.Input(slots_.bias);
}

void PackedMatmulKernel::PackConstants(const ExecutionContext& ctx) {
  const Tensor* y = ctx.Input(slots_.y);
  const Tensor* bias = Bias(ctx);
  if (!y->IsInitialized() || (bias != nullptr && !bias->IsInitialized()))
    return;
  const kernels::MatrixStack stack = RightFactor(ctx);
  kernels::Pack(
      stack, y->data<float>(), DataOrNull<float>(bias),
      packed_.mutable_data<float>({kernels::PackedSize(stack)}, CPUPlace()));
}

GemmCall PackedMatmulKernel::PrepareGemm(const ExecutionContext& ctx) const {
  const Tensor* x = ctx.Input(slots_.x);
  const Tensor* y = ctx.Input(slots_.y);
  const kernels::Matmul matmul = Shapes(ctx);
  // The workspace holds Y packed, unless it is a constant, then X untransposed.
  const int64_t y_size =
      packed_.IsInitialized() ? 0 : kernels::PackedSize(matmul.b);
  const int64_t x_size = matmul.a.is_transposed ? x->numel() : 0;
  Tensor* workspace = ctx.Workspace((y_size + x_size) * sizeof(float));
  return [=, this, bias = Bias(ctx),
          cpu = &ctx.device_context<CPUDeviceContext>(),
          gemm = kernels::PlanGemm(matmul)](const kernels::Epilogue& epilogue,
                                            float* output) {
    auto* scratch = static_cast<float*>(workspace->raw_data());
    if (y_size > 0) {
      kernels::Pack(matmul.b, y->data<float>(), DataOrNull<float>(bias),
                    scratch);
    }
    if (x_size > 0) {
      kernels::Untranspose(*cpu, matmul.a, x->data<float>(), scratch + y_size);
    }
    gemm.Run(*cpu, x_size > 0 ? scratch + y_size : x->data<float>(),
             y_size > 0 ? scratch : packed_.data<float>(), output, epilogue);
  };
}

bool PackedMatmulKernel::HasPacked(std::string_view slot) const {
  return packed_.IsInitialized() &&
         (slot == slots_.y || (slots_.bias != nullptr && slot == slots_.bias));
}

double PackedMatmulKernel::CountOperations(const ExecutionContext& ctx) const {
  return 2 * static_cast<double>(ctx.Output("Out")->numel()) *
         static_cast<double>(RightFactor(ctx).rows);
}

}  // namespace oarlock
