#include "oarlock/operators/linalg/packed_matmul.h"

#include "oarlock/kernels/cpu/gemm/matmul.h"
#include "oarlock/operators/common/optional_data.h"
#include "oarlock/operators/shape_rules.h"

namespace oarlock {

kernels::StridedSpace BatchSpace(const DDim& x, const DDim& y) {
  const DDim batch = BroadcastDims(x, y);
  const auto lined_up = [&](const DDim& dims) {
    return kernels::BroadcastStrides(dims, RowMajorStrides(dims),
                                     batch.size() - dims.size());
  };
  return kernels::StridedSpace::Make(batch, RowMajorStrides(batch),
                                     std::array{lined_up(x), lined_up(y)});
}

const Tensor* PackedMatmulKernel::Bias(const ExecutionContext& ctx) const {
  return slots_.bias == nullptr ? nullptr : ctx.Input(slots_.bias);
}

void PackedMatmulKernel::PackConstants(const ExecutionContext& ctx) {
  const Tensor* y = ctx.Input(slots_.y);
  const Tensor* bias = Bias(ctx);
  if (!y->IsInitialized() || (bias != nullptr && !bias->IsInitialized())) {
    return;
  }
  const kernels::MatrixStack stack = RightFactor(ctx);
  // Smaller weights stay in the cache from run to run, and matter little.
  constexpr int64_t kLeastCompressed = 1 << 16;
  if (stack.count == 1 && y->numel() >= kLeastCompressed) {
    const std::span weights(y->data<float>(), y->numel());
    if (const auto half = kernels::HalfFormatOf(weights)) {
      halves_.emplace(weights.data(), kernels::StridesOf(stack), stack.rows,
                      stack.columns, *half);
      return;
    }
  }
  kernels::Pack(
      stack, y->data<float>(), DataOrNull<float>(bias),
      packed_.mutable_data<float>({kernels::PackedSize(stack)}, CPUPlace()));
}

GemmCall PackedMatmulKernel::PrepareGemm(const ExecutionContext& ctx) const {
  const Tensor* x = ctx.Input(slots_.x);
  const Tensor* y = ctx.Input(slots_.y);
  const kernels::Matmul matmul = Shapes(ctx);
  const auto* cpu = &ctx.device_context<CPUDeviceContext>();
  // The workspace holds what Y needs in a run, then X untransposed.
  int64_t y_size = packed_.IsInitialized() ? 0 : kernels::PackedSize(matmul.b);
  if (halves_) {
    y_size = kernels::CompressedMatrix::ScratchSize(*cpu, matmul.b.rows);
  }
  const int64_t x_size = matmul.a.is_transposed ? x->numel() : 0;
  Tensor* workspace = ctx.Workspace((y_size + x_size) * sizeof(float));
  return [=, this, bias = Bias(ctx), gemm = kernels::PlanGemm(matmul)](
             const kernels::Epilogue& epilogue, float* output) {
    auto* scratch = static_cast<float*>(workspace->raw_data());
    const float* left = x->data<float>();
    if (x_size > 0) {
      kernels::Untranspose(*cpu, matmul.a, left, scratch + y_size);
      left = scratch + y_size;
    }
    if (halves_) {
      return halves_->Multiply(*cpu, left, matmul.a.count * matmul.a.rows,
                               DataOrNull<float>(bias), epilogue, scratch,
                               output);
    }
    if (y_size > 0) {
      kernels::Pack(matmul.b, y->data<float>(), DataOrNull<float>(bias),
                    scratch);
    }
    gemm.Run(*cpu, left, y_size > 0 ? scratch : packed_.data<float>(), output,
             epilogue);
  };
}

bool PackedMatmulKernel::HasPacked(std::string_view slot) const {
  if (halves_) return slot == slots_.y;
  return packed_.IsInitialized() &&
         (slot == slots_.y || (slots_.bias != nullptr && slot == slots_.bias));
}

double PackedMatmulKernel::CountOperations(const ExecutionContext& ctx) const {
  return 2 * static_cast<double>(ctx.Output("Out")->numel()) *
         static_cast<double>(RightFactor(ctx).rows);
}

}  // namespace oarlock
