#include "oarlock/operators/gpu/gpu_matmul.h"

#include <numeric>

#include "oarlock/kernels/cuda/matmul.h"

namespace oarlock {
namespace {

using cuda::Gemm;

// One batched GEMM covers the innermost axis of the batch.
Gemm GemmOf(const kernels::Matmul& matmul, const GpuMatmul& tensors) {
  const auto& [a, b, batch, alpha] = matmul;
  const int last = batch.rank - 1;
  cuda::Gemm gemm = {.dtype = tensors.out.dtype,
                     .rows = a.rows,
                     .depth = a.columns,
                     .columns = b.columns,
                     .is_a_transposed = a.is_transposed,
                     .is_b_transposed = b.is_transposed,
                     .batch = batch.sizes[last],
                     .a_step = batch.strides[0][last] * a.matrix_size(),
                     .b_step = batch.strides[1][last] * b.matrix_size(),
                     .alpha = alpha,
                     .has_bias = tensors.bias != nullptr,
                     .has_addend = tensors.addend.has_value(),
                     .allows_tf32 = tensors.allows_tf32};
  if (b.count == 1 && !a.is_transposed) {
    gemm.rows *= std::exchange(gemm.batch, 1);
  } else if (batch.count > 1) {
    for (const int64_t size :
         {a.matrix_size(), b.matrix_size(), a.rows * b.columns}) {
      gemm.alignment = static_cast<uint32_t>(
          std::gcd(gemm.alignment, size * SizeOf(gemm.dtype)));
    }
  }
  return gemm;
}

std::function<void(const Gemm::Operands&)> PlanPlainly(cuda::Gpu* gpu,
                                                       const Gemm& gemm) {
  const auto plan = [&]<typename T>() {
    return std::function([=](const Gemm::Operands& operands) {
      cuda::ForEachIndex(*gpu, gemm.batch * gemm.rows * gemm.columns,
                         cuda::MatmulElement<T>{gemm, operands});
    });
  };
  if (gemm.dtype == DataType::kInt32) return plan.operator()<int32_t>();
  if (gemm.dtype == DataType::kInt64) return plan.operator()<int64_t>();
  return cuda::VisitFloat(gemm.dtype, plan);
}

}  // namespace

Launch PrepareGpuMatmul(const ExecutionContext& ctx,
                        const kernels::Matmul& matmul,
                        const GpuMatmul& tensors) {
  if (matmul.batch.count * matmul.a.rows * matmul.b.columns == 0) return [] {};
  const cuda::Gemm gemm = GemmOf(matmul, tensors);
  auto multiply = GpuOf(ctx).Plan(gemm);
  if (!multiply) multiply = PlanPlainly(&GpuOf(ctx), gemm);
  return [matmul, tensors, multiply = std::move(multiply),
          a = GpuView::Of(*tensors.a), b = GpuView::Of(*tensors.b)] {
    const auto at = [](GpuView view, int64_t offset) {
      view.offset += offset;
      return view.data();
    };
    const kernels::StridedSpace& batch = matmul.batch;
    for (int64_t i = 0; i < batch.count; i += batch.sizes[batch.rank - 1]) {
      const int64_t first = i * matmul.a.rows * matmul.b.columns;
      multiply({at(a, batch.Offsets(i)[0] * matmul.a.matrix_size()),
                at(b, batch.Offsets(i)[1] * matmul.b.matrix_size()),
                tensors.bias == nullptr ? nullptr : tensors.bias->raw_data(),
                tensors.addend ? at(*tensors.addend, first) : nullptr,
                at(tensors.out, first)});
    }
  };
}

}  // namespace oarlock
