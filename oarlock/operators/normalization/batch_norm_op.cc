#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <vector>

#include "oarlock/autodiff/differentiation.h"
#include "oarlock/kernels/cpu/simd/vector_math.h"
#include "oarlock/kernels/hand_made.h"
#include "oarlock/operators/common/gradients.h"
#include "oarlock/operators/common/image.h"
#include "oarlock/operators/elementwise.h"
#include "oarlock/operators/gpu/gpu_map.h"
#include "oarlock/operators/shape_rules.h"

namespace oarlock {
namespace {

constexpr std::array kParameters = {"Scale", "Bias", "Mean", "Variance"};
constexpr std::array kStatistics = {"MeanOut", "VarianceOut", "SavedMean",
                                    "SavedVariance"};

class BatchNormMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kFloatTypes);
    AddInput("X", "A batch of at least 2 dims.").OfType("T");
    AddInput("Scale", "The factor for each channel, or else 1.")
        .OfType("T")
        .AsDispensable();
    AddInput("Bias", "The addend for each channel, or else 0.")
        .OfType("T")
        .AsDispensable();
    AddInput("Mean", "The running mean of each channel.").OfType("T");
    AddInput("Variance", "The running variance of each channel.").OfType("T");
    AddInput("MomentumTensor", "One element, which overrides `momentum`.")
        .OfType(kWideFloatTypes)
        .OnHost()
        .NoGradient()
        .AsDispensable();
    AddOutput("Y", "X, normalised.").OfType("T");
    AddStatistic("MeanOut", "Mean, updated if the batch's was used.")
        .NoGradient();
    AddStatistic("VarianceOut", "Variance, likewise.").NoGradient();
    AddStatistic("SavedMean", "The mean that was used.");
    AddStatistic("SavedVariance", "1 / sqrt(variance + epsilon), as used.");
    AddStatistic("ReserveSpace", "Empty.").NoGradient();
    AddAttr<float>("epsilon", "Added to the variance.")
        .SetDefault(1e-5F)
        .EqualGreaterThan(0);
    AddAttr<float>("momentum", "The old values' share in an update.")
        .SetDefault(0.9F);
    AddAttr<bool>("is_test",
                  "Whether to use Mean and Variance, not the batch's own.")
        .SetDefault(false);
    AddAttr<bool>("use_global_stats", "Whether to use them in any case.")
        .SetDefault(false);
    AddAttr<bool>("trainable_statistics", "Whether to disregard `is_test`.")
        .SetDefault(false);
    AddDataFormatAttr(*this, "data_layout");
    AddComment(
        "Scale * (X - mean) / sqrt(variance + epsilon) + Bias, by channel.");
  }

 private:
  SlotBuilder AddStatistic(const char* name, const char* comment) {
    return AddOutput(name, comment).OfType("T").AsDispensable();
  }
};

bool UsesBatch(const OpContext& ctx) {
  return !ctx.Attr<bool>("use_global_stats") &&
         (!ctx.Attr<bool>("is_test") || ctx.Attr<bool>("trainable_statistics"));
}

class BatchNormOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    DDim x = ctx->GetInputDim("X");
    Dim& channels = x[ChannelAxis(*ctx, "data_layout", x)];
    for (const char* slot : kParameters) {
      if (!ctx->HasInput(slot)) continue;
      channels = MatchInputDim(*ctx, slot, {channels})[0];
    }
    ctx->SetOutputDim("Y", x);
    ctx->ShareLoD("X", "Y");
    for (const char* slot : kStatistics) ctx->SetOutputDim(slot, {channels});
    ctx->SetOutputDim("ReserveSpace", {0});
  }
};

struct MulAdd {
  template <typename T>
  T operator()(T x, T scale, T shift) const {
    return (x * scale) + shift;
  }
  static void Loop(const float* x, const float* scale, const float* shift,
                   float* out, int64_t count) {
    kernels::VectorMulAdd(x, scale, shift, out, count);
  }
};

struct Centre {
  template <typename T>
  T operator()(T x, T centre) const {
    return x - centre;
  }
};

// Reduces each run's parameters to a scale and a shift for every channel. A
// mean that is large beside the deviation is subtracted first, as a centre:
// scaled, it would cancel the leading digits of each result.
template <typename T>
class ChannelFactors {
 public:
  explicit ChannelFactors(const ExecutionContext& ctx)
      : x_(ctx.Input("X")),
        axis_(ChannelAxis(ctx, "data_layout", x_->dims())),
        channels_(x_->dims()[axis_]),
        epsilon_(ctx.Attr<float>("epsilon")),
        momentum_(ctx.Attr<float>("momentum")),
        momentum_tensor_(ctx.Input("MomentumTensor")),
        uses_batch_(UsesBatch(ctx)),
        means_(channels_),
        variances_(channels_),
        centres_(kDataTypeOf<T>, {channels_}),
        scales_(kDataTypeOf<T>, {channels_}),
        shifts_(kDataTypeOf<T>, {channels_}) {
    for (size_t i = 0; i < parameters_.size(); ++i) {
      parameters_[i] = ctx.Input(kParameters[i]);
      statistics_[i] = ctx.Output(kStatistics[i]);
    }
  }

  bool has_centres() const { return has_centres_; }
  std::array<internal::MapOperand, 2> CentreOperands() const {
    return {internal::LinedUp(*x_, 0), internal::LinedUp(centres_, axis_)};
  }
  std::array<internal::MapOperand, 3> Operands(const Tensor& x) const {
    return {internal::LinedUp(x, 0), internal::LinedUp(scales_, axis_),
            internal::LinedUp(shifts_, axis_)};
  }

  void Update() {
    const auto [scale, bias, old_mean, old_variance] = parameters_;
    const double kept = momentum_tensor_ == nullptr
                            ? momentum_
                            : momentum_tensor_->at(0).To<double>();
    const bool has_batch = uses_batch_ && x_->numel() > 0;
    if (has_batch) {
      AverageBatch([](double x, int64_t /*c*/) { return x; }, &means_);
      AverageBatch(
          [means = means_.data()](double x, int64_t c) {
            return (x - means[c]) * (x - means[c]);
          },
          &variances_);
    }
    has_centres_ = false;
    for (int64_t c = 0; c < channels_; ++c) {
      double running_mean = old_mean->template data<T>()[c];
      double running_variance = old_variance->template data<T>()[c];
      double mean = running_mean;
      double variance = running_variance;
      if (has_batch) {
        mean = means_[c];
        variance = variances_[c];
        running_mean = std::lerp(mean, running_mean, kept);
        running_variance = std::lerp(variance, running_variance, kept);
      }
      const double inverse = 1 / std::sqrt(variance + epsilon_);
      const double factor =
          (scale == nullptr ? 1 : scale->template data<T>()[c]) * inverse;
      scales_.data<T>()[c] = static_cast<T>(factor);
      const double addend = bias == nullptr ? 0 : bias->template data<T>()[c];
      const T centre = std::abs(mean * factor) >= kernels::kLargeAddend
                           ? static_cast<T>(mean)
                           : 0;
      has_centres_ |= centre != 0;
      centres_.data<T>()[c] = centre;
      shifts_.data<T>()[c] =
          static_cast<T>(addend - ((mean - centre) * factor));
      const std::array results = {running_mean, running_variance, mean,
                                  inverse};
      for (size_t i = 0; i < results.size(); ++i) {
        if (statistics_[i] != nullptr) {
          statistics_[i]->template data<T>()[c] = static_cast<T>(results[i]);
        }
      }
    }
  }

 private:
  // Averages `term(element, channel)` for each channel, in memory order.
  template <typename Term>
  void AverageBatch(const Term& term, std::vector<double>* means) const {
    const int64_t run = x_->strides()[axis_];
    const int64_t count = x_->numel();
    std::ranges::fill(*means, 0);
    for (const T *x = x_->data<T>(), *end = x + count; x < end;) {
      for (int64_t c = 0; c < channels_; ++c) {
        double sum = 0;
        for (int64_t i = 0; i < run; ++i) sum += term(*x++, c);
        (*means)[c] += sum;
      }
    }
    for (double& mean : *means) {
      mean *= static_cast<double>(channels_) / static_cast<double>(count);
    }
  }

  const Tensor* x_;
  int axis_;
  int64_t channels_;
  double epsilon_;
  double momentum_;
  const Tensor* momentum_tensor_;
  bool uses_batch_;
  std::array<const Tensor*, kParameters.size()> parameters_{};
  std::array<Tensor*, kStatistics.size()> statistics_{};
  // The current batch's statistics.
  std::vector<double> means_;
  std::vector<double> variances_;
  bool has_centres_ = false;
  Tensor centres_;
  Tensor scales_;
  Tensor shifts_;
};

template <typename T>
class BatchNormKernel : public PreparedKernel<T> {
 public:
  static constexpr DataLayout kLayout = DataLayout::kAnyLayout;

  Launch Prepare(const ExecutionContext& ctx) const override {
    const auto factors = std::make_shared<ChannelFactors<T>>(ctx);
    const auto& cpu = ctx.device_context<CPUDeviceContext>();
    Tensor* y = ctx.Output("Y");
    const auto scaling = [&](const Tensor& x) {
      return internal::MapOf<MulAdd, T>::Prepare(cpu, mul_add_,
                                                 factors->Operands(x), y);
    };
    return [factors, scale_x = scaling(*ctx.Input("X")), scale_y = scaling(*y),
            centre = internal::MapOf<Centre, T>::Prepare(
                cpu, centre_, factors->CentreOperands(), y)] {
      factors->Update();
      if (!factors->has_centres()) return scale_x();
      centre();
      scale_y();
    };
  }

 private:
  Centre centre_;
  MulAdd mul_add_;
};

class GpuBatchNormKernel : public PreparedKernel<> {
 public:
  static constexpr DataLayout kLayout = DataLayout::kAnyLayout;
  static std::string_view Unsupported(const ExecutionContext& ctx) {
    return UsesBatch(ctx) ? "the batch's own statistics" : "";
  }

  Launch Prepare(const ExecutionContext& ctx) const override {
    const Tensor& x = *ctx.Input("X");
    int axis = ChannelAxis(ctx, "data_layout", x.dims());
    GpuMap map;
    const auto read = [&](const char* slot, const char* otherwise = "") {
      return ctx.HasInput(slot) ? map.Read(GpuView::Of(*ctx.Input(slot), axis))
                                : otherwise;
    };
    const auto inverse = [&] {
      return "(1 / sqrt(" + read("Variance") + " + " +
             map.Constant(ctx.Attr<float>("epsilon"), x.dtype()) + "))";
    };
    std::vector<Launch> launches;
    const auto write = [&](const char* slot, const std::string& value) {
      const GpuMap done = std::exchange(map, {});
      if (const Tensor* out = ctx.Output(slot)) {
        launches.push_back(
            done.Write(ctx, value, out->dims(), GpuView::Of(*out)));
      }
    };
    const std::string element = map.Read(GpuView::Of(x));
    write("Y", "(" + element + " - " + read("Mean") + ") * " + inverse() +
                   " * " + read("Scale", "1") + " + " + read("Bias", "0"));
    axis = 0;
    write("MeanOut", read("Mean"));
    write("VarianceOut", read("Variance"));
    write("SavedMean", read("Mean"));
    write("SavedVariance", inverse());
    return InOrder(std::move(launches));
  }
};

REGISTER_OPERATOR(batch_norm, BatchNormOp, BatchNormMaker);
REGISTER_OP_KERNELS(batch_norm, BatchNormKernel, kWideFloatTypes);
REGISTER_GPU_KERNELS(batch_norm, GpuBatchNormKernel, cuda::kGpuFloatTypes);

// In a single process, it is a plain batch norm.
REGISTER_OPERATOR(sync_batch_norm, BatchNormOp, BatchNormMaker);
REGISTER_OP_KERNELS(sync_batch_norm, BatchNormKernel, kWideFloatTypes);
REGISTER_GPU_KERNELS(sync_batch_norm, GpuBatchNormKernel, cuda::kGpuFloatTypes);

void BatchNormGradient(const GradContext& ctx) {
  const Expr x = ctx.Input("X");
  const Expr grad = ctx.OutputGrad("Y");
  const auto by_channel = [&](const char* slot) {
    return StartingAt(ctx.Input(slot),
                      ChannelAxis(ctx, "data_layout", x.dims()),
                      x.dims().size());
  };
  const Expr mean = by_channel("Mean");
  const float epsilon = ctx.Attr<float>("epsilon");
  const auto scaled = [&](const Expr& value) {
    return ctx.HasInput("Scale") ? value * by_channel("Scale") : value;
  };
  const auto saved_grad = [&](const char* slot) {
    return ctx.HasOutputGrad(slot) ? ctx.OutputGrad(slot) : Expr();
  };
  // The gradients of Mean and of 1 / sqrt(Variance + epsilon).
  Expr mean_grad = saved_grad("SavedMean");
  Expr inverse_grad = saved_grad("SavedVariance");
  Expr standard;
  if (UsesBatch(ctx)) {
    const Standardization batch(x, mean, epsilon);
    standard = batch.result;
    ctx.SetInputGrad("X",
                     batch.WithMomentGrads(scaled(batch.InputGrad(grad)), ctx,
                                           "SavedMean", "SavedVariance",
                                           /*is_inverse_deviation=*/true));
  } else {
    const Expr inverse = Apply("rsqrt", by_channel("Variance") + epsilon);
    const Expr centred = x - mean;
    standard = centred * inverse;
    const Expr x_grad = scaled(grad * inverse);
    ctx.SetInputGrad("X", x_grad);
    if (ctx.NeedsGrad("Mean")) {
      mean_grad =
          internal::AddGradients(mean_grad, -AsVector(SumLike(x_grad, mean)));
    }
    if (ctx.NeedsGrad("Variance")) {
      inverse_grad = internal::AddGradients(
          inverse_grad, AsVector(scaled(SumLike(grad * centred, mean))));
    }
  }
  // In training, the running statistics are used only for an empty batch.
  const auto where_used = [&](const Expr& value, int otherwise) {
    if (!value || !UsesBatch(ctx)) return value;
    return IfPositive(CastTo(Apply("is_empty", x), x.dtype()), value,
                      NumberLike(x, otherwise));
  };
  ctx.SetInputGrad("Mean", [&] { return where_used(mean_grad, 0); });
  ctx.SetInputGrad("Variance", [&] {
    if (!inverse_grad) return Expr();
    const Expr variance = where_used(ctx.Input("Variance") + epsilon, 1);
    return where_used(inverse_grad, 0) * -0.5 *
           Apply("pow", variance, {{"factor", -1.5}});
  });
  ctx.SetInputGrad("Scale",
                   [&] { return AsVector(SumLike(grad * standard, mean)); });
  ctx.SetInputGrad("Bias", [&] { return AsVector(SumLike(grad, mean)); });
}
REGISTER_OP_GRADIENT(batch_norm, BatchNormGradient);
REGISTER_OP_GRADIENT(sync_batch_norm, BatchNormGradient);

}  // namespace
}  // namespace oarlock
