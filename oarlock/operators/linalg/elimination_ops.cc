// The operators that solve square matrices by Gaussian elimination, in float64.

#include <algorithm>
#include <cmath>
#include <vector>

#include "oarlock/framework/op_registry.h"
#include "oarlock/platform/cancellation.h"

namespace oarlock {
namespace {

// A square matrix, and beside it the identity if it is to be inverted.
class Elimination {
 public:
  template <typename T>
  Elimination(const T* matrix, int64_t size, bool inverts)
      : size_(size),
        width_(inverts ? 2 * size : size),
        elements_(size * width_) {
    for (int64_t i = 0; i < size; ++i) {
      std::copy_n(matrix + (i * size), size, row(i));
      if (inverts) row(i)[size + i] = 1;
    }
  }

  // Makes the matrix diagonal. Returns false, and stops, if it is singular.
  bool Run() {
    for (int64_t k = 0; k < size_; ++k) {
      ThrowIfCancelled();
      int64_t pivot = k;
      for (int64_t i = k + 1; i < size_; ++i) {
        if (std::abs(row(i)[k]) > std::abs(row(pivot)[k]) ||
            std::isnan(row(i)[k])) {
          pivot = i;
        }
      }
      if (pivot != k) std::swap_ranges(row(k), row(k + 1), row(pivot));
      if (row(k)[k] == 0) return false;
      determinant_ *= pivot == k ? row(k)[k] : -row(k)[k];
      for (int64_t i = 0; i < size_; ++i) {
        const double factor = row(i)[k] / row(k)[k];
        for (int64_t j = k + 1; i != k && j < width_; ++j) {
          row(i)[j] -= factor * row(k)[j];
        }
      }
    }
    return true;
  }

  double determinant() const { return determinant_; }
  double Inverse(int64_t i, int64_t j) { return row(i)[size_ + j] / row(i)[i]; }

 private:
  double* row(int64_t i) { return elements_.data() + (i * width_); }

  int64_t size_;
  int64_t width_;
  std::vector<double> elements_;
  double determinant_ = 1;
};

template <bool kInverts>
class EliminationOpMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kWideFloatTypes);
    AddInput("Input", "Square matrices, on the last two axes.").OfType("T");
    AddOutput(kInverts ? "Output" : "Out", "The result for each.").OfType("T");
    AddSample({{"Input", {4, 1, 1}, {2, 3}}});
    AddComment(kInverts ? "Inverts matrices. A singular one is an error."
                        : "The determinants of matrices.");
  }
};

template <bool kInverts>
class EliminationOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const DDim x = ctx->GetInputDim("Input");
    OARLOCK_ENFORCE(
        x.size() >= 2 && Compatible(x[x.size() - 2], x[x.size() - 1]),
        errors::InvalidArgument("shape %s holds no square matrices", x));
    ctx->SetOutputDim(kInverts ? "Output" : "Out",
                      kInverts ? x : x.Slice(0, x.size() - 2));
  }
};

template <typename T>
class DeterminantKernel : public OpKernel<T> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    const Tensor& x = *ctx.Input("Input");
    Tensor& out = *ctx.Output("Out");
    const int64_t size = x.dims()[x.dims().size() - 1];
    for (int64_t i = 0; i < out.numel(); ++i) {
      Elimination matrix(x.data<T>() + (i * size * size), size,
                         /*inverts=*/false);
      out.data<T>()[i] =
          static_cast<T>(matrix.Run() ? matrix.determinant() : 0);
    }
  }
};

template <typename T>
class InverseKernel : public OpKernel<T> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    const Tensor& x = *ctx.Input("Input");
    T* out = ctx.Output("Output")->data<T>();
    const int64_t size = x.dims()[x.dims().size() - 1];
    for (int64_t first = 0; first < x.numel(); first += size * size) {
      Elimination matrix(x.data<T>() + first, size, /*inverts=*/true);
      OARLOCK_ENFORCE(matrix.Run(),
                      errors::InvalidArgument("a matrix is singular"));
      for (int64_t i = 0; i < size * size; ++i) {
        *out++ = static_cast<T>(matrix.Inverse(i / size, i % size));
      }
    }
  }
};

REGISTER_OPERATOR(determinant, EliminationOp<false>, EliminationOpMaker<false>);
REGISTER_OP_KERNELS(determinant, DeterminantKernel, kWideFloatTypes);
REGISTER_OPERATOR(inverse, EliminationOp<true>, EliminationOpMaker<true>);
REGISTER_OP_KERNELS(inverse, InverseKernel, kWideFloatTypes);

}  // namespace
}  // namespace oarlock
