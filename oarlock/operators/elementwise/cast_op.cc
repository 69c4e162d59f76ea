#include "oarlock/framework/registry.h"
#include "oarlock/kernels/for_each_index.h"
#include "oarlock/operators/elementwise.h"

namespace oarlock {
namespace {

class CastOpMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("From", kAllTypes);
    AddTypeVar("To", kAllTypes);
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

template <typename From, typename To>
struct CastElement {
  OARLOCK_HOST_DEVICE void operator()(int64_t i) const {
    out[i] = Cast<To>(in[i]);
  }

  const From* in;
  To* out;
};

template <typename From, typename To>
void CastRun(const void* /*functor*/, const kernels::MapInputs& in, void* out,
             int64_t count) {
  const CastElement<From, To> cast = {static_cast<const From*>(in[0]),
                                      static_cast<To*>(out)};
  for (int64_t i = 0; i < count; ++i) cast(i);
}

template <typename Device, typename From, typename To>
void CastAll(const Device& device, const Tensor& x, Tensor* out) {
  kernels::ForEachIndex(device, x.numel(),
                        CastElement<From, To>{x.data<From>(), out->data<To>()});
}

// Also converts the inputs that an operator asks to have cast.
template <typename Device>
class AnyCastKernel : public internal::MapKernel<> {
 public:
  static constexpr DataLayout kLayout = DataLayout::kAnyLayout;

  Launch Prepare(const ExecutionContext& ctx) const override {
    const Tensor* x = ctx.Input("X");
    Tensor* out = ctx.Output("Out");
    const Device* device = &ctx.device_context<Device>();
    if constexpr (std::is_same_v<Device, CPUDeviceContext>) {
      const internal::MapOperand operand = internal::LinedUp(*x, 0);
      const kernels::MapLoop loop = {Loop(ctx).run,
                                     static_cast<int>(SizeOf(x->dtype())),
                                     static_cast<int>(SizeOf(out->dtype()))};
      return internal::PrepareMap(*device, std::span(&operand, 1), out, loop,
                                  nullptr);
    } else {
      const auto cast = VisitDataType(x->dtype(), [&]<typename From>() {
        return VisitDataType(out->dtype(), []<typename To>() {
          return &CastAll<Device, From, To>;
        });
      });
      return [=] { cast(*device, *x, out); };
    }
  }

  BoundLoop Loop(const ExecutionContext& ctx) const override {
    const auto run =
        VisitDataType(ctx.Input("X")->dtype(), [&]<typename From>() {
          return VisitDataType(ctx.Output("Out")->dtype(), []<typename To>() {
            return &CastRun<From, To>;
          });
        });
    return {run, nullptr};
  }
};

template <typename Device, typename /*T*/>
using CastKernel = AnyCastKernel<Device>;

template <typename... Devices>
bool AddCastConversions(internal::DeviceList<Devices...> /*all*/) {
  return (AddConversion(Conversion::kDataType, Devices::kDevice,
                        &internal::CreateKernel<AnyCastKernel<Devices>>) &&
          ...);
}

REGISTER_OPERATOR(cast, CastOp, CastOpMaker);
REGISTER_OP_KERNELS(cast, CastKernel, kAllTypes);
[[maybe_unused]] const bool kConversionsAdded =
    AddCastConversions(OARLOCK_INTERNAL_DEVICES());

}  // namespace
}  // namespace oarlock
