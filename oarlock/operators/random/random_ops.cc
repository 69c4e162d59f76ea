#include <cmath>

#include "oarlock/kernels/random.h"
#include "oarlock/operators/creation/creation.h"

namespace oarlock {
namespace {

class RandomOpMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    MarkRandom();
    kOutputShape.Declare(this, "the shape");
    DeclareTypedOutput(this, kFloatTypes, "The random numbers.");
    AddAttr<int64_t>(
        "seed",
        "0 draws other numbers on each run. Any other seed draws "
        "the same on every run, device and number of threads, but "
        "others in each pass of a loop and each step of a trainer.")
        .SetDefault(0);
  }

 protected:
  TypedAttrChecker<double> AddFiniteAttr(std::string_view name,
                                         std::string_view comment) {
    return AddAttr<double>(name, comment).AddCustomChecker([](double value) {
      OARLOCK_ENFORCE(std::isfinite(value),
                      errors::InvalidArgument("must be finite, got %s", value));
    });
  }
};

class UniformOpMaker : public RandomOpMaker {
 public:
  void Make() override {
    RandomOpMaker::Make();
    AddFiniteAttr("min", "The lower bound.").SetDefault(-1);
    AddFiniteAttr("max", "The upper bound, which is left out.").SetDefault(1);
    AddAttr<int>("diag_num", "How many elements to set to diag_val instead.")
        .SetDefault(0)
        .EqualGreaterThan(0);
    AddAttr<int>("diag_step", "How many elements lie between two of those.")
        .SetDefault(0)
        .EqualGreaterThan(0);
    AddAttr<double>("diag_val", "The value of those.").SetDefault(1);
    AddComment(
        "Draws numbers uniformly between two bounds, which are rounded to the "
        "dtype first.");
  }
};

class UniformOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    for (const char* name : {"min", "max", "diag_val"}) {
      CheckFitsDtype(*ctx, name, ctx->Attr<double>(name));
    }
    const double min = ctx->Attr<double>("min");
    const double max = ctx->Attr<double>("max");
    OARLOCK_ENFORCE_LE(
        min, max, errors::InvalidArgument("min %s is above max %s", min, max));

    const DDim dims = ShapeOf(kOutputShape.Read(*ctx));
    const int64_t last = (ctx->Attr<int>("diag_num") - int64_t{1}) *
                         (ctx->Attr<int>("diag_step") + int64_t{1});
    OARLOCK_ENFORCE_LT(
        last, dims.numel().max(),
        errors::OutOfRange("diag_num and diag_step reach element %d, which "
                           "shape %s does not have",
                           last, dims));
    ctx->SetOutputDim("Out", dims);
  }
};

template <typename Device, typename T>
class UniformKernel : public PreparedKernel<T> {
 public:
  Launch Prepare(const ExecutionContext& ctx) const override {
    const int64_t seed = ctx.Attr<int64_t>("seed");
    const T min = Cast<T>(ctx.Attr<double>("min"));
    const T max = Cast<T>(ctx.Attr<double>("max"));
    const T diag_val = Cast<T>(ctx.Attr<double>("diag_val"));
    const int64_t diag_num = ctx.Attr<int>("diag_num");
    const int64_t diag_step = ctx.Attr<int>("diag_step");
    Tensor* out = ctx.Output("Out");
    return [=, count = out->numel(), device = &ctx.device_context<Device>()] {
      T* data = out->data<T>();
      kernels::ForEachIndex(
          *device, count,
          kernels::UniformElement<T>{KeyOfRun(seed), min, max, data});
      kernels::FillStrided(*device, diag_val, data, diag_num, diag_step + 1);
    };
  }
};

class GaussianOpMaker : public RandomOpMaker {
 public:
  void Make() override {
    RandomOpMaker::Make();
    AddFiniteAttr("mean", "The mean.").SetDefault(0);
    AddFiniteAttr("std", "The standard deviation.")
        .SetDefault(1)
        .EqualGreaterThan(0);
    AddComment(
        "Draws numbers from a normal distribution. Devices can differ in the "
        "last bits, as their logarithms and cosines do.");
  }
};

class GaussianOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    for (const char* name : {"mean", "std"}) {
      CheckFitsDtype(*ctx, name, ctx->Attr<double>(name));
    }
    ctx->SetOutputDim("Out", ShapeOf(kOutputShape.Read(*ctx)));
  }
};

template <typename Device, typename T>
class GaussianKernel : public PreparedKernel<T> {
 public:
  Launch Prepare(const ExecutionContext& ctx) const override {
    const int64_t seed = ctx.Attr<int64_t>("seed");
    const double mean = ctx.Attr<double>("mean");
    const double deviation = ctx.Attr<double>("std");
    Tensor* out = ctx.Output("Out");
    return [=, count = out->numel(), device = &ctx.device_context<Device>()] {
      kernels::ForEachIndex(
          *device, count,
          kernels::GaussianElement<T>{KeyOfRun(seed), mean, deviation,
                                      out->data<T>()});
    };
  }
};

REGISTER_OP_WITHOUT_GRADIENT(uniform_random, UniformOp, UniformOpMaker);
REGISTER_OP_KERNELS(uniform_random, UniformKernel, kFloatTypes);

REGISTER_OP_WITHOUT_GRADIENT(gaussian_random, GaussianOp, GaussianOpMaker);
REGISTER_OP_KERNELS(gaussian_random, GaussianKernel, kFloatTypes);
REGISTER_OP_VERSION(gaussian_random)
    .AddCheckpoint("The shape can come from tensors.",
                   OpVersionDesc()
                       .NewInput("ShapeTensor", "The shape.")
                       .NewInput("ShapeTensorList", "Each size."));

}  // namespace
}  // namespace oarlock
