#include <algorithm>
#include <cmath>
#include <vector>

#include "oarlock/framework/op_registry.h"

namespace oarlock {
namespace {

class DeterminantOpMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kWideFloatTypes);
    AddInput("Input", "Square matrices, on the last two axes.").OfType("T");
    AddOutput("Out", "One element for each.").OfType("T");
    AddSample({{"Input", {4, 1, 1}}});
    AddComment("The determinant, by elimination in float64.");
  }
};

class DeterminantOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const DDim x = ctx->GetInputDim("Input");
    OARLOCK_ENFORCE(
        x.size() >= 2 && Compatible(x[x.size() - 2], x[x.size() - 1]),
        errors::InvalidArgument("shape %s holds no square matrices", x));
    ctx->SetOutputDim("Out", x.Slice(0, x.size() - 2));
  }
};

double Determinant(std::vector<double> matrix, int64_t size) {
  const auto row = [&](int64_t i) { return matrix.data() + (i * size); };
  double product = 1;
  for (int64_t k = 0; k < size; ++k) {
    int64_t pivot = k;
    for (int64_t i = k + 1; i < size; ++i) {
      if (std::abs(row(i)[k]) > std::abs(row(pivot)[k]) ||
          std::isnan(row(i)[k]))
        pivot = i;
    }
    if (pivot != k) std::swap_ranges(row(k), row(k + 1), row(pivot));
    if (row(k)[k] == 0) return 0;
    product *= pivot == k ? row(k)[k] : -row(k)[k];
    for (int64_t i = k + 1; i < size; ++i) {
      const double factor = row(i)[k] / row(k)[k];
      for (int64_t j = k + 1; j < size; ++j) row(i)[j] -= factor * row(k)[j];
    }
  }
  return product;
}

template <typename T>
class DeterminantKernel : public OpKernel<T> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    const Tensor& x = *ctx.Input("Input");
    Tensor& out = *ctx.Output("Out");
    const int64_t size = x.dims()[x.dims().size() - 1];
    const T* matrix = x.data<T>();
    for (int64_t i = 0; i < out.numel(); ++i, matrix += size * size) {
      out.data<T>()[i] =
          static_cast<T>(Determinant({matrix, matrix + (size * size)}, size));
    }
  }
};

REGISTER_OPERATOR(determinant, DeterminantOp, DeterminantOpMaker);
REGISTER_OP_KERNELS(determinant, DeterminantKernel, kWideFloatTypes);

}  // namespace
}  // namespace oarlock
