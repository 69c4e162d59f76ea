// Normalising by the moments of each row, channel or group of channels.

#include <algorithm>
#include <array>
#include <cmath>

#include "oarlock/kernels/cpu/reduce/normalization.h"
#include "oarlock/kernels/cuda/rows.h"
#include "oarlock/operators/common/image.h"
#include "oarlock/operators/common/optional_data.h"
#include "oarlock/operators/gpu/gpu_kernel.h"
#include "oarlock/operators/shape_rules.h"

namespace oarlock {
namespace {

class NormMaker : public OpProtoAndCheckerMaker {
 protected:
  void AddOperands(const char* scale, const char* bias,
                   DataTypeSet dtypes = kWideFloatTypes) {
    AddTypeVar("T", dtypes);
    AddInput("X", "The operand.").OfType("T");
    AddOptionalInput("Scale", scale);
    AddOptionalInput("Bias", bias);
    AddOutput("Y", "X, normalised.").OfType("T");
    AddEpsilon();
  }
  void AddOptionalInput(const char* name, const char* comment) {
    AddInput(name, comment).OfType("T").AsDispensable();
  }
  void AddOptionalOutput(const char* name, const char* comment) {
    AddOutput(name, comment).OfType("T").AsDispensable();
  }
  void AddEpsilon() {
    AddAttr<float>("epsilon", "Added under the square root.")
        .SetDefault(1e-5F)
        .EqualGreaterThan(0);
  }
  void AddRowAxis() {
    AddAttr<int>("begin_norm_axis", "A row is the dims from this one on.")
        .SetDefault(1);
  }
};

void CheckCount(const InferShapeContext& ctx, const char* slot, Dim count) {
  if (!ctx.HasInput(slot)) return;
  const DDim dims = ctx.GetInputDim(slot);
  OARLOCK_ENFORCE(
      Compatible(dims.numel(), count),
      errors::InvalidArgument("%s must hold %s values, but has shape %s", slot,
                              count, dims));
}

struct Rows {
  Rows(const OpContext& ctx, const DDim& x)
      : batch(x.Slice(0, x.Axis(ctx.Attr<int>("begin_norm_axis")))),
        length(x.Slice(batch.size(), x.size()).numel()) {}

  DDim batch;
  Dim length;
};

struct LayerNormMaker : NormMaker {
  void Make() override {
    AddOperands("A factor for each element of a row.", "An addend, likewise.",
                kFloatTypes);
    AddOptionalOutput("Mean", "Of each row.");
    AddOptionalOutput("Variance", "Of each row.");
    AddRowAxis();
    AddSample({{"X", {3, 11}}, {"Scale", {11}}, {"Bias", {11}}});
    AddComment("Scale * (X - mean) / sqrt(variance + epsilon) + Bias, by row.");
  }
};

class LayerNormOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const Rows rows(*ctx, ctx->GetInputDim("X"));
    for (const char* slot : {"Scale", "Bias"}) {
      CheckCount(*ctx, slot, rows.length);
    }
    for (const char* slot : {"Mean", "Variance"}) {
      ctx->SetOutputDim(slot, rows.batch);
    }
    ctx->ShareDim("X", "Y");
    ctx->ShareLoD("X", "Y");
  }
};

template <typename T>
class LayerNormKernel : public PreparedKernel<T> {
 public:
  Launch Prepare(const ExecutionContext& ctx) const override {
    const Rows rows(ctx, ctx.Input("X")->dims());
    const int64_t length = rows.length;
    const auto normalize =
        [length, x = ctx.Input("X"), scale = ctx.Input("Scale"),
         bias = ctx.Input("Bias"), y = ctx.Output("Y"),
         means = ctx.Output("Mean"), variances = ctx.Output("Variance"),
         epsilon = ctx.Attr<float>("epsilon")](int64_t begin, int64_t end) {
          // Each stage waits for the one before, so short rows take it
          // together.
          constexpr int64_t kMostRows = 16;
          const int64_t band = std::clamp<int64_t>(
              2048 / std::max<int64_t>(length, 1), 1, kMostRows);
          const auto size = static_cast<double>(length);
          std::array<double, kMostRows> mean = {};
          std::array<double, kMostRows> variance = {};
          std::array<T, kMostRows> factor = {};
          for (int64_t first = begin; first < end; first += band) {
            const int64_t count = std::min(band, end - first);
            const T* in = x->data<T>() + (first * length);
            T* out = y->data<T>() + (first * length);
            for (int64_t i = 0; i < count; ++i) {
              mean[i] = kernels::RowSum(in + (i * length), length) / size;
            }
            for (int64_t i = 0; i < count; ++i) {
              variance[i] =
                  kernels::RowSquares(in + (i * length), length, mean[i]) /
                  size;
            }
            for (int64_t i = 0; i < count; ++i) {
              factor[i] = static_cast<T>(1 / std::sqrt(variance[i] + epsilon));
              SetIfWanted<T>(means, first + i, mean[i]);
              SetIfWanted<T>(variances, first + i, variance[i]);
            }
            for (int64_t i = 0; i < count; ++i) {
              kernels::MapRow({static_cast<T>(mean[i]), factor[i], 0,
                               DataOrNull<T>(scale), DataOrNull<T>(bias)},
                              in + (i * length), length, out + (i * length));
            }
          }
        };
    return [=, count = rows.batch.numel(),
            cpu = &ctx.device_context<CPUDeviceContext>()] {
      cpu->ParallelFor(count, 4 * length, normalize);
    };
  }
};

class GpuLayerNormKernel : public PreparedKernel<> {
 public:
  Launch Prepare(const ExecutionContext& ctx) const override {
    const Tensor* x = ctx.Input("X");
    const Rows rows(ctx, x->dims());
    return cuda::VisitFloat(x->dtype(), [&]<typename T>() -> Launch {
      return [=, scale = ctx.Input("Scale"), bias = ctx.Input("Bias"),
              y = ctx.Output("Y"), means = ctx.Output("Mean"),
              variances = ctx.Output("Variance"),
              epsilon = ctx.Attr<float>("epsilon"), gpu = &GpuOf(ctx)] {
        cuda::ForEachRow(
            *gpu, rows.batch.numel(), rows.length,
            cuda::LayerNormRow<T>{rows.length, epsilon, x->data<T>(),
                                  DataOrNull<T>(scale), DataOrNull<T>(bias),
                                  DataOrNull<T>(y), DataOrNull<T>(means),
                                  DataOrNull<T>(variances)});
      };
    });
  }
};

struct RmsNormMaker : NormMaker {
  void Make() override {
    AddTypeVar("T", kWideFloatTypes);
    AddInput("x", "The operand.").OfType("T");
    AddOptionalInput("bias", "Added to each row first, along with `residual`.");
    AddOptionalInput("residual", "Added to x first.");
    AddOptionalInput("norm_weight", "A factor for each element of a row.");
    AddOptionalInput("norm_bias", "An addend, likewise.");
    AddOutput("out", "The sum, normalised.").OfType("T");
    AddOutput("residual_out", "The sum: x + residual + bias.")
        .OfType("T")
        .AsDispensable();
    AddEpsilon();
    AddRowAxis();
    AddAttr<float>("quant_scale", "Must not be positive.")
        .SetDefault(-1)
        .AddCustomChecker([](float scale) {
          OARLOCK_ENFORCE(
              scale <= 0,
              errors::InvalidArgument("a quantised result is not supported"));
        });
    AddSample({{"x", {3, 11}}, {"norm_weight", {11}}});
    AddComment(
        "norm_weight * x / sqrt(mean(x * x) + epsilon) + norm_bias, by row.");
  }
};

class RmsNormOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const DDim x = ctx->GetInputDim("x");
    for (const char* slot : {"bias", "norm_weight", "norm_bias"}) {
      CheckCount(*ctx, slot, Rows(*ctx, x).length);
    }
    if (ctx->HasInput("residual")) {
      MatchInputDim(*ctx, "residual", x);
    } else {
      OARLOCK_ENFORCE(!ctx->HasInput("bias"),
                      errors::InvalidArgument("bias needs a residual"));
    }
    ctx->SetOutputDim("out", x);
    ctx->SetOutputDim("residual_out", x);
  }
};

template <typename T>
class RmsNormKernel : public PreparedKernel<T> {
 public:
  Launch Prepare(const ExecutionContext& ctx) const override {
    const Rows rows(ctx, ctx.Input("x")->dims());
    const int64_t length = rows.length;
    const auto normalize =
        [length, x = ctx.Input("x"), bias = ctx.Input("bias"),
         residual = ctx.Input("residual"), scale = ctx.Input("norm_weight"),
         shift = ctx.Input("norm_bias"), out = ctx.Output("out"),
         sums = ctx.Output("residual_out"),
         epsilon = ctx.Attr<float>("epsilon")](int64_t begin, int64_t end) {
          for (int64_t first = begin * length; first < end * length;
               first += length) {
            const T* in = x->data<T>() + first;
            T* row = out->data<T>() + first;
            if (residual != nullptr) {
              const T* more = residual->data<T>() + first;
              const T* addends = DataOrNull<T>(bias);
              for (int64_t i = 0; i < length; ++i) {
                row[i] =
                    in[i] + more[i] + (addends == nullptr ? 0 : addends[i]);
              }
              in = row;
            }
            if (sums != nullptr) {
              std::copy_n(in, length, sums->data<T>() + first);
            }
            const double squares = kernels::RowSquares(in, length, 0);
            const double factor =
                1 /
                std::sqrt((squares / static_cast<double>(length)) + epsilon);
            kernels::MapRow({0, static_cast<T>(factor), 0, DataOrNull<T>(scale),
                             DataOrNull<T>(shift)},
                            in, length, row);
          }
        };
    return [=, count = rows.batch.numel(),
            cpu = &ctx.device_context<CPUDeviceContext>()] {
      cpu->ParallelFor(count, 3 * length, normalize);
    };
  }
};

struct GroupNormMaker : NormMaker {
  void Make() override {
    AddOperands("A factor for each channel.", "An addend for each channel.");
    AddOptionalOutput("Mean", "[batch, groups]");
    AddOptionalOutput("Variance", "[batch, groups]");
    AddAttr<int>("groups", "Into how many runs the channels split.")
        .GreaterThan(0);
    AddAnyRankFormatAttr(*this, "data_layout");
    AddSample({{"X", {2, 4, 3, 4}}, {"Scale", {4}}, {"Bias", {4}}},
              {{"groups", 2}});
    AddComment(
        "Scale * (X - mean) / sqrt(variance + epsilon) + Bias, by item and "
        "group of channels.");
  }
};

struct InstanceNormMaker : NormMaker {
  void Make() override {
    AddOperands("A factor for each channel.", "An addend for each channel.");
    AddOptionalOutput("SavedMean", "[batch * channels]");
    AddOptionalOutput("SavedVariance",
                      "1 / sqrt(variance + epsilon), likewise.");
    AddSample({{"X", {2, 4, 3, 5}}, {"Scale", {4}}, {"Bias", {4}}});
    AddComment(
        "Scale * (X - mean) / sqrt(variance + epsilon) + Bias, by item and "
        "channel.");
  }
};

// instance_norm is the form that has no `groups`.
class GroupNormOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const DDim x = ctx->GetInputDim("X");
    OARLOCK_ENFORCE_GE(
        x.size(), 2,
        errors::InvalidArgument("X of shape %s has no channels", x));
    const Dim channels =
        x[HasChannelsLast(*ctx, "data_layout") ? x.size() - 1 : 1];
    for (const char* slot : {"Scale", "Bias"}) CheckCount(*ctx, slot, channels);
    if (ctx->HasAttr("groups")) {
      const int groups = ctx->Attr<int>("groups");
      OARLOCK_ENFORCE(
          !channels.is_known() || (channels > 0 && channels % groups == 0),
          errors::InvalidArgument("%s channels do not split into %d groups",
                                  channels, groups));
      for (const char* slot : {"Mean", "Variance"}) {
        ctx->SetOutputDim(slot, {x[0], groups});
      }
    } else {
      for (const char* slot : {"SavedMean", "SavedVariance"}) {
        ctx->SetOutputDim(slot, {x.Slice(0, 2).numel()});
      }
    }
    ctx->SetOutputDim("Y", x);
    ctx->ShareLoD("X", "Y");
  }
};

template <typename T>
class GroupNormKernel : public PreparedKernel<T> {
 public:
  Launch Prepare(const ExecutionContext& ctx) const override {
    const Tensor* x = ctx.Input("X");
    const bool has_groups = ctx.HasAttr("groups");
    const bool channels_last = HasChannelsLast(ctx, "data_layout");
    const auto image =
        ImageDims::From(x->dims(), channels_last, x->dims().size() - 2);
    const int64_t channels = image.channels;
    const int64_t pixels = image.size.numel();
    const int64_t groups = has_groups ? ctx.Attr<int>("groups") : channels;
    const int64_t width = channels / groups;
    const auto normalize =
        [=, scale = ctx.Input("Scale"), bias = ctx.Input("Bias"),
         y = ctx.Output("Y"),
         means = ctx.Output(has_groups ? "Mean" : "SavedMean"),
         variances = ctx.Output(has_groups ? "Variance" : "SavedVariance"),
         epsilon = ctx.Attr<float>("epsilon")](int64_t index) {
          const int64_t item = index / groups * channels * pixels;
          const int64_t first = index % groups * width;
          const T* in = x->data<T>() + item;
          T* out = y->data<T>() + item;
          const kernels::Moments moments =
              channels_last && pixels > 0
                  ? kernels::MomentsOf(in + first, width, pixels, channels)
                  : kernels::MomentsOf(in + (first * pixels), width * pixels);
          const double inverse = 1 / std::sqrt(moments.variance + epsilon);
          const auto mean = static_cast<T>(moments.mean);
          for (int64_t c = first; c < first + width; ++c) {
            const auto factor = static_cast<T>(
                inverse * (scale == nullptr ? 1 : scale->data<T>()[c]));
            const T shift = bias == nullptr ? 0 : bias->data<T>()[c];
            if (!channels_last) {
              kernels::MapRow({mean, factor, shift}, in + (c * pixels), pixels,
                              out + (c * pixels));
              continue;
            }
            for (int64_t at = c; at < channels * pixels; at += channels) {
              out[at] = ((in[at] - mean) * factor) + shift;
            }
          }
          SetIfWanted<T>(means, index, moments.mean);
          SetIfWanted<T>(variances, index,
                         has_groups ? moments.variance : inverse);
        };
    return [=, count = image.images * groups,
            cpu = &ctx.device_context<CPUDeviceContext>()] {
      cpu->ParallelFor(count, 3 * width * pixels,
                       [&](int64_t begin, int64_t end) {
                         for (int64_t index = begin; index < end; ++index) {
                           normalize(index);
                         }
                       });
    };
  }
};

REGISTER_OPERATOR(layer_norm, LayerNormOp, LayerNormMaker);
REGISTER_OP_KERNELS(layer_norm, LayerNormKernel, kWideFloatTypes);
REGISTER_GPU_KERNELS(layer_norm, GpuLayerNormKernel, cuda::kGpuFloatTypes);

REGISTER_OPERATOR(rms_norm, RmsNormOp, RmsNormMaker);
REGISTER_OP_KERNELS(rms_norm, RmsNormKernel, kWideFloatTypes);

REGISTER_OPERATOR(group_norm, GroupNormOp, GroupNormMaker);
REGISTER_OP_KERNELS(group_norm, GroupNormKernel, kWideFloatTypes);

REGISTER_OPERATOR(instance_norm, GroupNormOp, InstanceNormMaker);
REGISTER_OP_KERNELS(instance_norm, GroupNormKernel, kWideFloatTypes);
REGISTER_OP_VERSION(instance_norm)
    .AddCheckpoint("Made Scale and Bias dispensable.", OpVersionDesc());

}  // namespace
}  // namespace oarlock
