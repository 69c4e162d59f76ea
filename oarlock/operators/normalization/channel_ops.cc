// Operators that work along the channels of each pixel.

#include <algorithm>
#include <cmath>
#include <string>

#include "oarlock/operators/common/gradients.h"
#include "oarlock/operators/common/image.h"
#include "oarlock/operators/common/optional_data.h"
#include "oarlock/operators/shape_rules.h"

namespace oarlock {
namespace {

// A row-major tensor as [outer, size, inner].
struct AroundAxis {
  AroundAxis(const DDim& dims, int axis)
      : outer(dims.Slice(0, axis).numel()),
        size(dims[axis]),
        inner(dims.Slice(axis + 1, dims.size()).numel()) {}

  int64_t outer;
  int64_t size;
  int64_t inner;
};

class LrnMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kWideFloatTypes);
    AddInput("X", "A batch of at least 2 dims.").OfType("T");
    AddOutput("Out", "X, normalised.").OfType("T");
    AddOutput("MidOut", "k + alpha * sum.").OfType("T").AsDispensable();
    AddAttr<int>("n",
                 "How many channels a sum covers, (n - 1) / 2 of them before.")
        .SetDefault(5)
        .GreaterThan(0);
    AddAttr<float>("k", "The addend.").SetDefault(2);
    AddAttr<float>("alpha", "The factor.").SetDefault(1e-4F);
    AddAttr<float>("beta", "The exponent.").SetDefault(0.75F);
    AddDataFormatAttr(*this, "data_format");
    AddComment(
        "X / (k + alpha * sum(X * X)) ^ beta, with sums over nearby channels.");
  }
};

class LrnOp : public UnchangedShapeOp {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    ChannelAxis(*ctx, "data_format", ctx->GetInputDim("X"));
    UnchangedShapeOp::InferShape(ctx);
  }
};

template <typename T>
class LrnKernel : public OpKernel<T> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    const Tensor& x = *ctx.Input("X");
    const AroundAxis shape(x.dims(), ChannelAxis(ctx, "data_format", x.dims()));
    const int64_t n = ctx.Attr<int>("n");
    const T k = ctx.Attr<float>("k");
    const T alpha = ctx.Attr<float>("alpha");
    const T beta = ctx.Attr<float>("beta");
    T* out = ctx.Output("Out")->data<T>();
    Tensor* middle = ctx.Output("MidOut");
    const auto normalize = [&](int64_t begin, int64_t end) {
      for (int64_t run = begin; run < end; ++run) {
        const int64_t c = run % shape.size;
        const T* in = x.data<T>() + (run * shape.inner);
        T* to = out + (run * shape.inner);
        std::fill_n(to, shape.inner, T{0});
        for (int64_t j = -std::min(c, (n - 1) / 2);
             j <= std::min(shape.size - 1 - c, n / 2); ++j) {
          const T* near = in + (j * shape.inner);
          for (int64_t i = 0; i < shape.inner; ++i) to[i] += near[i] * near[i];
        }
        for (int64_t i = 0; i < shape.inner; ++i) {
          const T base = k + (alpha * to[i]);
          SetIfWanted<T>(middle, (run * shape.inner) + i, base);
          to[i] = in[i] * std::pow(base, -beta);
        }
      }
    };
    ctx.device_context<CPUDeviceContext>().ParallelFor(
        shape.outer * shape.size, 16 * shape.inner, normalize);
  }
};

class AffineChannelMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kWideFloatTypes);
    AddInput("X", "A batch of at least 2 dims.").OfType("T");
    AddInput("Scale", "The factor for each channel.").OfType("T");
    AddInput("Bias", "The addend for each channel.").OfType("T");
    AddOutput("Out", "The result for each element.").OfType("T");
    // Paddle's kernel takes its own default, AnyLayout, for channels last.
    AddAttr<std::string>(
        "data_layout",
        "NCHW has the channels in dim 1; the others have them last.")
        .SetDefault("AnyLayout")
        .InEnum({"NCHW", "NHWC", "AnyLayout"});
    AddSample({{"X", {2, 3, 4, 3}}, {"Scale", {3}}, {"Bias", {3}}});
    AddComment("Scale * X + Bias, by channel.");
  }
};

int AffineAxis(const OpContext& ctx, const DDim& x) {
  return x.Axis(ctx.Attr<std::string>("data_layout") == "NCHW" ? 1 : -1);
}

class AffineChannelOp : public UnchangedShapeOp {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const DDim x = ctx->GetInputDim("X");
    for (const char* slot : {"Scale", "Bias"}) {
      MatchInputDim(*ctx, slot, {x[AffineAxis(*ctx, x)]});
    }
    UnchangedShapeOp::InferShape(ctx);
  }
};

template <typename T>
class AffineChannelKernel : public OpKernel<T> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    const Tensor& x = *ctx.Input("X");
    const AroundAxis shape(x.dims(), AffineAxis(ctx, x.dims()));
    const T* in = x.data<T>();
    const T* scale = ctx.Input("Scale")->data<T>();
    const T* bias = ctx.Input("Bias")->data<T>();
    T* out = ctx.Output("Out")->data<T>();
    for (int64_t item = 0; item < shape.outer; ++item) {
      for (int64_t c = 0; c < shape.size; ++c) {
        for (int64_t i = 0; i < shape.inner; ++i) {
          *out++ = (*in++ * scale[c]) + bias[c];
        }
      }
    }
  }
};

class MaxoutMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kWideFloatTypes);
    AddInput("X", "The operand.").OfType("T");
    AddOutput("Out", "X, with fewer channels.").OfType("T");
    AddAttr<int>("groups", "How many channels make a run.").GreaterThan(0);
    AddAttr<int>("axis", "Where the channels are.").SetDefault(1);
    AddSample({{"X", {2, 6, 3, 4}}}, {{"groups", 2}});
    AddComment("The greatest of each run of channels. NaN wins.");
  }
};

class MaxoutOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    DDim dims = ctx->GetInputDim("X");
    Dim& channels = dims[dims.Axis(ctx->Attr<int>("axis"))];
    const int run = ctx->Attr<int>("groups");
    OARLOCK_ENFORCE(
        !channels.is_known() || channels % run == 0,
        errors::InvalidArgument("%s channels do not split into runs of %d",
                                channels, run));
    channels /= run;
    ctx->SetOutputDim("Out", dims);
  }
};

template <typename T>
class MaxoutKernel : public OpKernel<T> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    Tensor& result = *ctx.Output("Out");
    const AroundAxis shape(result.dims(),
                           result.dims().Axis(ctx.Attr<int>("axis")));
    const int run = ctx.Attr<int>("groups");
    const T* in = ctx.Input("X")->data<T>();
    T* out = result.data<T>();
    for (int64_t c = 0; c < shape.outer * shape.size; ++c, out += shape.inner) {
      for (int k = 0; k < run; ++k, in += shape.inner) {
        for (int64_t i = 0; i < shape.inner; ++i) {
          if (k == 0 || in[i] > out[i] || std::isnan(in[i])) out[i] = in[i];
        }
      }
    }
  }
};

REGISTER_OPERATOR(lrn, LrnOp, LrnMaker);
REGISTER_OP_KERNELS(lrn, LrnKernel, kWideFloatTypes);
REGISTER_OPERATOR(affine_channel, AffineChannelOp, AffineChannelMaker);
REGISTER_OP_KERNELS(affine_channel, AffineChannelKernel, kWideFloatTypes);
REGISTER_OPERATOR(maxout, MaxoutOp, MaxoutMaker);
REGISTER_OP_KERNELS(maxout, MaxoutKernel, kWideFloatTypes);

void AffineChannelGradient(const GradContext& ctx) {
  const Expr x = ctx.Input("X");
  const Expr grad = ctx.OutputGrad("Out");
  const Expr scale = StartingAt(ctx.Input("Scale"), AffineAxis(ctx, x.dims()),
                                x.dims().size());
  ctx.SetInputGrad("X", [&] { return grad * scale; });
  ctx.SetInputGrad("Scale", [&] { return AsVector(SumLike(grad * x, scale)); });
  ctx.SetInputGrad("Bias", [&] { return AsVector(SumLike(grad, scale)); });
}
REGISTER_OP_GRADIENT(affine_channel, AffineChannelGradient);

void MaxoutGradient(const GradContext& ctx) {
  const int run = ctx.Attr<int>("groups");
  const int axis = ctx.Attr<int>("axis");
  const auto repeated = [&](const Expr& x) {
    return Apply("repeat_interleave", x, {{"Repeats", run}, {"dim", axis}});
  };
  const Expr winners =
      Holds("equal", ctx.Input("X"), repeated(ctx.Output("Out")));
  Expr ties;
  for (int k = 0; k < run; ++k) {
    const Expr nth = Apply(
        "strided_slice", {{"Input", winners}},
        {{"axes", axis}, {"starts", k}, {"ends", INT32_MAX}, {"strides", run}});
    ties = ties ? ties + nth : nth;
  }
  ctx.SetInputGrad("X", winners * repeated(ctx.OutputGrad("Out") / ties));
}
REGISTER_OP_GRADIENT(maxout, MaxoutGradient);

}  // namespace
}  // namespace oarlock
