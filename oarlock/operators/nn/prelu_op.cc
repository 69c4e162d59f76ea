#include <string>

#include "oarlock/kernels/cpu/vector_math.h"
#include "oarlock/operators/elementwise.h"
#include "oarlock/operators/nn/image.h"

namespace oarlock {
namespace {

class PreluMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kWideFloatTypes);
    AddInput("X", "The operand.").OfType("T");
    // On the host, it is row-major whatever the layout of X.
    AddInput("Alpha",
             "The slopes, in any shape that holds as many as `mode` takes.")
        .OfType("T")
        .OnHost();
    AddOutput("Out", "The result for each element.").OfType("T");
    AddAttr<std::string>("mode",
                         "One slope for all, one per channel, or one per "
                         "element of a batch's item.")
        .SetDefault("all")
        .InEnum({"all", "channel", "element"});
    AddDataFormatAttr(*this, "data_format");
    AddComment("X, times a learned slope where it is negative.");
  }
};

// The shape in which Alpha broadcasts against `x`.
DDim SlopeDims(const OpContext& ctx, const DDim& x) {
  const auto& mode = ctx.Attr<std::string>("mode");
  OARLOCK_ENFORCE(mode != "channel" || x.size() >= 2,
                  errors::InvalidArgument("X of shape %s has no channels", x));
  const int channel = HasChannelsLast(ctx, "data_format") ? x.size() - 1 : 1;
  DDim dims = x;
  for (int axis = 0; axis < x.size(); ++axis) {
    const bool varies =
        mode == "channel" ? axis == channel : mode == "element" && axis > 0;
    if (!varies) dims[axis] = 1;
  }
  return dims;
}

class PreluOp : public UnchangedShapeOp {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const Dim slopes = SlopeDims(*ctx, ctx->GetInputDim("X")).numel();
    OARLOCK_ENFORCE(
        Compatible(slopes, ctx->GetInputDim("Alpha").numel()),
        errors::InvalidArgument("Alpha must hold %s slopes, but has shape %s",
                                slopes, ctx->GetInputDim("Alpha")));
    UnchangedShapeOp::InferShape(ctx);
  }
};

struct Prelu {
  template <typename T>
  T operator()(T x, T slope) const {
    return x < 0 ? slope * x : x;
  }
  static void Loop(const float* x, const float* slope, float* out,
                   int64_t count) {
    kernels::VectorPrelu(x, slope, out, count);
  }
};

template <typename T>
class PreluKernel : public PreparedKernel<T> {
 public:
  static constexpr DataLayout kLayout = DataLayout::kAnyLayout;

  Launch Prepare(const ExecutionContext& ctx) const override {
    const Tensor* x = ctx.Input("X");
    const DDim slopes = SlopeDims(ctx, x->dims());
    const std::array operands = {
        internal::LinedUp(*x, 0),
        internal::MapOperand{
            ctx.Input("Alpha"),
            kernels::BroadcastStrides(slopes, RowMajorStrides(slopes), 0)}};
    return internal::MapOf<Prelu, T>::Prepare(
        ctx.device_context<CPUDeviceContext>(), prelu_, operands,
        ctx.Output("Out"));
  }

 private:
  Prelu prelu_;
};

REGISTER_OPERATOR(prelu, PreluOp, PreluMaker);
REGISTER_OP_KERNELS(prelu, PreluKernel, kWideFloatTypes);

}  // namespace
}  // namespace oarlock
