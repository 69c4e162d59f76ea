// Matmuls by cuBLASLt. It is column-major, so to it our row-major a * b is b *
// a.

#include <cstdint>

#include "oarlock/cuda/context.h"

namespace oarlock::cuda {
namespace {

// Its kernels may put the batch on an axis of the grid that is this long.
constexpr int64_t kMostMatrices = 65535;

template <typename T>
void Set(cublasLtMatmulDesc_t matmul, cublasLtMatmulDescAttributes_t name,
         T value) {
  OARLOCK_CALL(cublasLtMatmulDescSetAttribute, matmul, name,
               static_cast<const void*>(&value), sizeof(value));
}

template <typename T>
void Set(cublasLtMatrixLayout_t layout, cublasLtMatrixLayoutAttribute_t name,
         T value) {
  OARLOCK_CALL(cublasLtMatrixLayoutSetAttribute, layout, name, &value,
               sizeof(value));
}

template <typename T>
void Set(cublasLtMatmulPreference_t preference,
         cublasLtMatmulPreferenceAttributes_t name, T value) {
  OARLOCK_CALL(cublasLtMatmulPreferenceSetAttribute, preference, name, &value,
               sizeof(value));
}

cudaDataType_t CublasType(DataType dtype) {
  if (dtype == DataType::kFloat32) return CUDA_R_32F;
  return dtype == DataType::kFloat16 ? CUDA_R_16F : CUDA_R_16BF;
}

// Describes row-major matrices, which may be stored transposed.
Owned<cublasLtMatrixLayout_t> LayoutOf(const Gemm& gemm, int64_t rows,
                                       int64_t columns, bool is_transposed,
                                       int64_t step) {
  if (is_transposed) std::swap(rows, columns);
  auto layout =
      OARLOCK_CREATE(cublasLtMatrixLayoutCreate, cublasLtMatrixLayoutDestroy,
                     CublasType(gemm.dtype), columns, rows, columns);
  if (gemm.batch > 1) {
    Set(layout.get(), CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT,
        static_cast<int32_t>(gemm.batch));
    Set(layout.get(), CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, step);
  }
  return layout;
}

Owned<cublasLtMatmulDesc_t> MatmulOf(const Gemm& gemm) {
  const bool is_tf32 = gemm.allows_tf32 && gemm.dtype == DataType::kFloat32;
  auto matmul = OARLOCK_CREATE(
      cublasLtMatmulDescCreate, cublasLtMatmulDescDestroy,
      is_tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F, CUDA_R_32F);
  Set<int32_t>(matmul.get(), CUBLASLT_MATMUL_DESC_TRANSA,
               gemm.is_b_transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
  Set<int32_t>(matmul.get(), CUBLASLT_MATMUL_DESC_TRANSB,
               gemm.is_a_transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
  if (gemm.has_bias) {
    Set<uint32_t>(matmul.get(), CUBLASLT_MATMUL_DESC_EPILOGUE,
                  CUBLASLT_EPILOGUE_BIAS);
    // The heuristic reads only the alignment of this pointer.
    Set(matmul.get(), CUBLASLT_MATMUL_DESC_BIAS_POINTER,
        uintptr_t{gemm.alignment});
  }
  return matmul;
}

Owned<cublasLtMatmulPreference_t> PreferenceOf(const Gemm& gemm,
                                               uint64_t workspace_bytes) {
  auto preference = OARLOCK_CREATE(cublasLtMatmulPreferenceCreate,
                                   cublasLtMatmulPreferenceDestroy);
  Set(preference.get(), CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
      workspace_bytes);
  // The other schemes round partial sums to the output's dtype.
  Set<uint32_t>(preference.get(), CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
                CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE);
  for (const auto operand : {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES,
                             CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
                             CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES,
                             CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES}) {
    Set(preference.get(), operand, gemm.alignment);
  }
  return preference;
}

}  // namespace

cublasLtHandle_t Context::Cublas() {
  if (cublas_ == nullptr) {
    cublas_ = OARLOCK_CREATE(cublasLtCreate, cublasLtDestroy);
  }
  return cublas_.get();
}

std::function<void(const Gemm::Operands&)> Context::PlanInParts(
    const Gemm& gemm) {
  const auto plan_for = [&](int64_t batch) {
    Gemm part = gemm;
    part.batch = batch;
    return Plan(part);
  };
  const auto whole = plan_for(kMostMatrices);
  const auto last = plan_for(((gemm.batch - 1) % kMostMatrices) + 1);
  if (!whole || !last) return {};
  return [=](const Gemm::Operands& data) {
    for (int64_t first = 0; first < gemm.batch; first += kMostMatrices) {
      const auto at = [&](const void* start, int64_t step) -> void* {
        if (start == nullptr) return nullptr;
        return static_cast<std::byte*>(const_cast<void*>(start)) +
               (first * step * SizeOf(gemm.dtype));
      };
      const int64_t out_step = gemm.rows * gemm.columns;
      (first + kMostMatrices < gemm.batch ? whole : last)(
          {at(data.a, gemm.a_step), at(data.b, gemm.b_step), data.bias,
           at(data.addend, out_step), at(data.out, out_step)});
    }
  };
}

std::function<void(const Gemm::Operands&)> Context::Plan(const Gemm& gemm) {
  if (!kGpuFloatTypes.contains(gemm.dtype) || gemm.depth == 0) return {};
  if (gemm.batch > kMostMatrices) return PlanInParts(gemm);
  const auto turn = Turn();
  const auto matmul = MatmulOf(gemm);
  const auto a =
      LayoutOf(gemm, gemm.rows, gemm.depth, gemm.is_a_transposed, gemm.a_step);
  const auto b = LayoutOf(gemm, gemm.depth, gemm.columns, gemm.is_b_transposed,
                          gemm.b_step);
  const auto out =
      LayoutOf(gemm, gemm.rows, gemm.columns, false, gemm.rows * gemm.columns);
  cublasLtMatmulHeuristicResult_t best{};
  int found = 0;
  const cublasStatus_t status = cublasLtMatmulAlgoGetHeuristic(
      Cublas(), matmul.get(), b.get(), a.get(), out.get(), out.get(),
      PreferenceOf(gemm, kWorkspaceBytes).get(), 1, &best, &found);
  if (status != CUBLAS_STATUS_NOT_SUPPORTED) {
    Check(status, "cublasLtMatmulAlgoGetHeuristic");
  }
  if (status != CUBLAS_STATUS_SUCCESS || found == 0) {
    WarnTurnedDown("cuBLASLt", "it has no algorithm");
    return {};
  }

  return LibraryCall<Gemm::Operands>([=, this, workspace = Workspace()](
                                         const Gemm::Operands& data) {
    const float beta = gemm.has_addend ? 1 : 0;
    if (gemm.has_bias) {
      Set(matmul.get(), CUBLASLT_MATMUL_DESC_BIAS_POINTER, data.bias);
    }
    OARLOCK_CALL(cublasLtMatmul, Cublas(), matmul.get(), &gemm.alpha, data.b,
                 b.get(), data.a, a.get(), &beta,
                 gemm.has_addend ? data.addend : data.out, out.get(), data.out,
                 out.get(), &best.algo, workspace, kWorkspaceBytes, stream());
  });
}

}  // namespace oarlock::cuda
