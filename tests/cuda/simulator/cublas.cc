// cuBLASLt: D = alpha * op(A) * op(B) + beta * C + bias, column-major.

#include <cublasLt.h>

#include <cstring>
#include <map>

#include "tests/cuda/simulator/simulator.h"

namespace oarlock::simulator {
namespace {

// Every kind of descriptor.
struct Settings {
  int64_t Get(int name, int64_t by_default = 0) const {
    return values.contains(name) ? values.at(name) : by_default;
  }

  std::map<int, int64_t> values;
};

Settings& Of(void* descriptor) { return *static_cast<Settings*>(descriptor); }

template <typename Handle>
cublasStatus_t Create(Handle* handle, std::map<int, int64_t> values = {}) {
  *handle = reinterpret_cast<Handle>(new Settings{std::move(values)});
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t Destroy(void* descriptor) {
  delete &Of(descriptor);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t Set(void* descriptor, int name, const void* value, size_t bytes,
                   bool is_wide) {
  if (bytes != (is_wide ? 8 : 4)) return CUBLAS_STATUS_INVALID_VALUE;
  std::memcpy(&(Of(descriptor).values[name] = 0), value, bytes);
  return CUBLAS_STATUS_SUCCESS;
}

struct Matrix {
  Matrix(void* layout, const void* data, bool is_transposed)
      : rows(Of(layout).Get(CUBLASLT_MATRIX_LAYOUT_ROWS)),
        columns(Of(layout).Get(CUBLASLT_MATRIX_LAYOUT_COLS)),
        column_step(Of(layout).Get(CUBLASLT_MATRIX_LAYOUT_LD)),
        count(Of(layout).Get(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, 1)),
        step(Of(layout).Get(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET)) {
    Require(rows > 0 && columns > 0 && column_step >= rows, "a bad layout");
    const int64_t type = Of(layout).Get(CUBLASLT_MATRIX_LAYOUT_TYPE);
    elements = {data, DataType::kBFloat16};
    if (type == CUDA_R_32F) elements.dtype = DataType::kFloat32;
    if (type == CUDA_R_16F) elements.dtype = DataType::kFloat16;
    if (!is_transposed) return;
    std::swap(rows, columns);
    std::swap(row_step, column_step);
  }

  int64_t Index(int64_t matrix, int64_t row, int64_t column) const {
    return (matrix * step) + (row * row_step) + (column * column_step);
  }

  Floats elements{};
  int64_t rows;
  int64_t columns;
  int64_t row_step = 1;
  int64_t column_step;
  int64_t count;
  int64_t step;
};

bool Transposes(void* matmul, int name) {
  return Of(matmul).Get(name, CUBLAS_OP_N) == CUBLAS_OP_T;
}

}  // namespace

// NOLINTBEGIN(readability-*): the names are NVIDIA's.
extern "C" {

const char* cublasLtGetStatusString(cublasStatus_t) { return "an error"; }

cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) {
  RequireNoRecording();
  return Create(handle);
}
cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle) {
  return Destroy(handle);
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* layout,
                                          cudaDataType type, uint64_t rows,
                                          uint64_t columns, int64_t leading) {
  return Create(layout, {{CUBLASLT_MATRIX_LAYOUT_TYPE, type},
                         {CUBLASLT_MATRIX_LAYOUT_ROWS, rows},
                         {CUBLASLT_MATRIX_LAYOUT_COLS, columns},
                         {CUBLASLT_MATRIX_LAYOUT_LD, leading}});
}
cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t layout) {
  return Destroy(layout);
}
cublasStatus_t cublasLtMatrixLayoutSetAttribute(
    cublasLtMatrixLayout_t layout, cublasLtMatrixLayoutAttribute_t name,
    const void* value, size_t bytes) {
  return Set(layout, name, value, bytes,
             name == CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET);
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* matmul,
                                        cublasComputeType_t compute,
                                        cudaDataType_t scale) {
  Require(scale == CUDA_R_32F, "the factors are floats");
  return Create(matmul, {{CUBLASLT_MATMUL_DESC_COMPUTE_TYPE, compute}});
}
cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t matmul) {
  return Destroy(matmul);
}
cublasStatus_t cublasLtMatmulDescSetAttribute(
    cublasLtMatmulDesc_t matmul, cublasLtMatmulDescAttributes_t name,
    const void* value, size_t bytes) {
  return Set(matmul, name, value, bytes,
             name == CUBLASLT_MATMUL_DESC_BIAS_POINTER);
}

cublasStatus_t cublasLtMatmulPreferenceCreate(
    cublasLtMatmulPreference_t* preference) {
  return Create(preference);
}
cublasStatus_t cublasLtMatmulPreferenceDestroy(
    cublasLtMatmulPreference_t preference) {
  return Destroy(preference);
}
cublasStatus_t cublasLtMatmulPreferenceSetAttribute(
    cublasLtMatmulPreference_t preference,
    cublasLtMatmulPreferenceAttributes_t name, const void* value,
    size_t bytes) {
  return Set(preference, name, value, bytes,
             name == CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES);
}

// Its algorithm insists on all the alignment that it was promised.
cublasStatus_t cublasLtMatmulAlgoGetHeuristic(
    cublasLtHandle_t, cublasLtMatmulDesc_t matmul, cublasLtMatrixLayout_t a,
    cublasLtMatrixLayout_t, cublasLtMatrixLayout_t, cublasLtMatrixLayout_t,
    cublasLtMatmulPreference_t preference, int,
    cublasLtMatmulHeuristicResult_t* results, int* count) {
  // For the sake of the back end's own kernel.
  if (Of(a).Get(CUBLASLT_MATRIX_LAYOUT_TYPE) == CUDA_R_16BF &&
      Transposes(matmul, CUBLASLT_MATMUL_DESC_TRANSA)) {
    return CUBLAS_STATUS_NOT_SUPPORTED;
  }
  for (int i = 0; i < 4; ++i) {
    results[0].algo.data[i] =
        Of(preference).Get(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES + i, 256);
  }
  *count = 1;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmul(
    cublasLtHandle_t, cublasLtMatmulDesc_t matmul, const void* alpha_pointer,
    const void* a_data, cublasLtMatrixLayout_t a_layout, const void* b_data,
    cublasLtMatrixLayout_t b_layout, const void* beta_pointer,
    const void* c_data, cublasLtMatrixLayout_t c_layout, void* d_data,
    cublasLtMatrixLayout_t d_layout, const cublasLtMatmulAlgo_t* algorithm,
    void* workspace, size_t, cudaStream_t) {
  const Matrix a(a_layout, a_data,
                 Transposes(matmul, CUBLASLT_MATMUL_DESC_TRANSA));
  const Matrix b(b_layout, b_data,
                 Transposes(matmul, CUBLASLT_MATMUL_DESC_TRANSB));
  const Matrix c(c_layout, c_data, false);
  const Matrix d(d_layout, d_data, false);
  Require(a.columns == b.rows && a.rows == d.rows && b.columns == d.columns &&
              a.count == d.count && b.count == d.count,
          "the matrices do not fit");
  if (d.count > 65535) return CUBLAS_STATUS_NOT_SUPPORTED;
  const uint64_t* alignment = algorithm->data;
  for (const Matrix* matrix : {&a, &b, &c, &d}) {
    RequireOnDevice(matrix->elements.data, *alignment++);
  }
  RequireOnDevice(workspace, 256);
  const bool has_bias =
      Of(matmul).Get(CUBLASLT_MATMUL_DESC_EPILOGUE) == CUBLASLT_EPILOGUE_BIAS;
  const Floats bias = {
      std::bit_cast<void*>(Of(matmul).Get(CUBLASLT_MATMUL_DESC_BIAS_POINTER)),
      d.elements.dtype};
  if (has_bias) RequireOnDevice(bias.data, algorithm->data[0]);
  const bool is_tf32 = Of(matmul).Get(CUBLASLT_MATMUL_DESC_COMPUTE_TYPE) ==
                       CUBLAS_COMPUTE_32F_FAST_TF32;

  Enqueue([=, alpha = *static_cast<const float*>(alpha_pointer),
           beta = *static_cast<const float*>(beta_pointer)] {
    for (int64_t at = 0; at < d.count * d.rows * d.columns; ++at) {
      const int64_t i = at % d.rows;
      const int64_t j = at / d.rows % d.columns;
      const int64_t n = at / d.rows / d.columns;
      double sum = 0;
      for (int64_t k = 0; k < a.columns; ++k) {
        sum += Factor(a.elements[a.Index(n, i, k)], is_tf32) *
               Factor(b.elements[b.Index(n, k, j)], is_tf32);
      }
      sum *= alpha;
      if (beta != 0) sum += beta * c.elements[c.Index(n, i, j)];
      d.elements.Set(d.Index(n, i, j), has_bias ? sum + bias[i] : sum);
    }
  });
  return CUBLAS_STATUS_SUCCESS;
}

}  // extern "C"
// NOLINTEND(readability-*)

}  // namespace oarlock::simulator
