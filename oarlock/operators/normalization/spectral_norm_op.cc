#include <cmath>
#include <numeric>
#include <vector>

#include "oarlock/operators/shape_rules.h"

namespace oarlock {
namespace {

class SpectralNormMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kWideFloatTypes);
    AddInput("Weight", "Counts as a matrix with a row for each index of `dim`.")
        .OfType("T");
    AddInput("U", "A guess at its first left singular vector.").OfType("T");
    AddInput("V", "A guess at the right one.").OfType("T");
    AddOutput("Out", "Weight, scaled.").OfType("T");
    AddAttr<int>("dim", "The axis of the rows.").SetDefault(0).InEnum({0, 1});
    // The bound keeps a damaged file from taking hours to load.
    AddAttr<int>("power_iters", "How often the guesses are improved.")
        .SetDefault(1)
        .AddCustomChecker([](int count) {
          OARLOCK_ENFORCE(
              count >= 0 && count <= 1000,
              errors::InvalidArgument("must be from 0 to 1000, got %d", count));
        });
    AddAttr<float>("eps", "Added to a vector's length.").SetDefault(1e-12F);
    AddSample({{"Weight", {3, 4}}, {"U", {3}}, {"V", {4}}});
    AddComment("Divides Weight by an estimate of its greatest singular value.");
  }
};

class SpectralNormOp : public UnchangedShapeOp {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    DDim dims = ctx->GetInputDim("Weight");
    Dim& rows = dims[dims.Axis(ctx->Attr<int>("dim"))];
    MatchInputDim(*ctx, "U", {rows});
    rows = 1;
    MatchInputDim(*ctx, "V", {dims.numel()});
    UnchangedShapeOp::InferShape(ctx);
  }
};

double Dot(const std::vector<double>& x, const std::vector<double>& y) {
  return std::inner_product(x.begin(), x.end(), y.begin(), 0.0);
}

template <typename T>
class SpectralNormKernel : public OpKernel<T> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    const Tensor& weight = *ctx.Input("Weight");
    const T* w = weight.data<T>();
    const int64_t count = weight.numel();
    const int64_t run = weight.strides()[ctx.Attr<int>("dim")];
    const auto read = [&](const char* slot) {
      const Tensor& guess = *ctx.Input(slot);
      return std::vector<double>(guess.data<T>(),
                                 guess.data<T>() + guess.numel());
    };
    std::vector<double> u = read("U");
    std::vector<double> v = read("V");
    const int64_t rows = std::ssize(u);
    const auto multiply = [&](bool is_transposed) {
      std::vector<double> product(is_transposed ? v.size() : u.size());
      for (int64_t i = 0; i < count; ++i) {
        const int64_t row = i / run % rows;
        const int64_t column = (i / run / rows * run) + (i % run);
        product[is_transposed ? column : row] +=
            w[i] * (is_transposed ? u[row] : v[column]);
      }
      return product;
    };
    const auto unit = [&](std::vector<double> vector) {
      const double length =
          std::sqrt(Dot(vector, vector)) + ctx.Attr<float>("eps");
      for (double& element : vector) element /= length;
      return vector;
    };
    for (int i = 0; i < ctx.Attr<int>("power_iters"); ++i) {
      v = unit(multiply(true));
      u = unit(multiply(false));
    }
    const double sigma = Dot(u, multiply(false));
    T* out = ctx.Output("Out")->data<T>();
    for (int64_t i = 0; i < count; ++i) out[i] = static_cast<T>(w[i] / sigma);
  }
};

REGISTER_OPERATOR(spectral_norm, SpectralNormOp, SpectralNormMaker);
REGISTER_OP_KERNELS(spectral_norm, SpectralNormKernel, kWideFloatTypes);

}  // namespace
}  // namespace oarlock
