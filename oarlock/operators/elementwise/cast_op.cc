#include "oarlock/framework/registry/devices.h"
#include "oarlock/kernels/cpu/map/cast_loops.h"
#include "oarlock/operators/common/gradients.h"
#include "oarlock/operators/elementwise.h"
#include "oarlock/operators/gpu/gpu_map.h"

namespace oarlock {
namespace {

class CastOpMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("From", kEveryType);
    AddTypeVar("To", kEveryType);
    AddInput("X", "The tensor to convert.").OfType("From");
    AddOutput("Out", "X in the new dtype.").OfType("To");
    AddDtypeAttr("out_dtype", "To", "The dtype of Out.");
    AddComment(
        "Converts each element. Floats round to nearest even; they become "
        "integers toward zero, saturating, with NaN as 0. Integers wrap. Any "
        "value but zero is true.");
  }
};

class CastOp : public UnchangedShapeOp {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    UnchangedShapeOp::InferShape(ctx);
    const auto to = static_cast<DataType>(ctx->Attr<int>("out_dtype"));
    if (ctx->IsRuntime() || !kIndexTypes.contains(to)) return;
    // Shapes are often cast between int32 and int64 on their way to a reshape.
    auto ints = ctx->GetInputInts("X");
    if (!ints) return;
    for (SymbolicInt& item : *ints) {
      if (!Scalar(item.value().value_or(0)).FitsIn(to)) item = SymbolicInt();
    }
    ctx->SetOutputInts("Out", *std::move(ints));
  }
};

// Also converts the inputs that an operator asks to have cast.
class CastKernel : public internal::MapKernel<> {
 public:
  static constexpr DataLayout kLayout = DataLayout::kAnyLayout;

  Launch Prepare(const ExecutionContext& ctx) const override {
    const Tensor* x = ctx.Input("X");
    Tensor* out = ctx.Output("Out");
    if (!ctx.GetPlace().is_cpu()) {
      GpuMap map;
      const std::string element = map.Read(GpuView::Of(*x));
      return map.Write(ctx, element, out->dims(), GpuView::Of(*out));
    }
    const internal::MapOperand operand = internal::LinedUp(*x, 0);
    const kernels::CastLoop cast =
        kernels::FindCastLoop(x->dtype(), out->dtype());
    return internal::PrepareMap(ctx.device_context<CPUDeviceContext>(),
                                std::span(&operand, 1), out, cast.loop,
                                cast.functor);
  }

  BoundLoop Loop(const ExecutionContext& ctx) const override {
    const kernels::CastLoop cast = kernels::FindCastLoop(
        ctx.Input("X")->dtype(), ctx.Output("Out")->dtype());
    return {cast.loop.run, {std::shared_ptr<void>(), cast.functor}};
  }
};

REGISTER_OPERATOR(cast, CastOp, CastOpMaker);
REGISTER_OP_KERNELS(cast, CastKernel, kEveryType);
REGISTER_OP_SOURCE(cuda, cast, "x");
[[maybe_unused]] const bool kConversionsAdded =
    AddConversion(Conversion::kDataType, CPUDeviceContext::kDevice,
                  &internal::CreateKernel<CastKernel>) &&
    AddConversion(Conversion::kDataType, CUDADeviceContext::kDevice,
                  &internal::CreateKernel<CastKernel>);

REGISTER_ELEMENTWISE_GRADIENT(cast, grad);

}  // namespace
}  // namespace oarlock
