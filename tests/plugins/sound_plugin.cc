// One of each thing that a plugin can add, and operators of shapes that
// check-op has to work out.

#include <algorithm>
#include <vector>

#include "oarlock/framework/pass.h"
#include "oarlock/operators/elementwise.h"
#include "oarlock/operators/shape_rules.h"
#include "tests/support/mirror_device.h"

namespace oarlock {
namespace {

struct Shift {
  static void AddAttrs(OpProtoAndCheckerMaker& maker) {
    maker.AddAttr<double>("by", "").SetDefault(1);
  }
  explicit Shift(const OpContext& ctx) : by(ctx.Attr<double>("by")) {}

  template <typename T>
  T operator()(T x) const {
    return x + by;
  }

  double by;
};
REGISTER_ELEMENTWISE_OP(shift, Shift, "X + by.", float16, float, double);
REGISTER_OP_VERSION(shift).AddCheckpoint("The amount can be chosen.",
                                         OpVersionDesc().NewAttr("by", "",
                                                                 10.0));

class IntegerRelu : public OpKernel<int32_t> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    const auto x = ctx.Input("X")->ToVector<int32_t>();
    std::ranges::transform(x, ctx.Output("Out")->data<int32_t>(),
                           [](int32_t value) { return std::max(value, 0); });
  }
};
REGISTER_OP_CPU_KERNEL(relu, IntegerRelu);

class MirrorRelu : public OpKernel<float> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    auto values = ctx.Input("X")->ToVector<float>();
    for (float& value : values) value = std::max(value, 0.0F);
    ctx.device_context().CopyFromHost(values.data(),
                                      ctx.Output("Out")->raw_data(),
                                      values.size() * sizeof(float));
  }
};
REGISTER_DEVICE(MirrorDevice);
REGISTER_OP_DEVICE_KERNEL(relu, MirrorDevice, MirrorRelu);

bool AssignToShift(Program* program, Place /*place*/) {
  bool has_changed = false;
  for (OpDesc& op : program->main().ops) {
    if (op.type != "assign") continue;
    op.type = "shift";
    op.attrs = {{"by", 0}};
    has_changed = true;
  }
  return has_changed;
}
REGISTER_PASS(assign_to_shift, 50, AssignToShift);

// As Fluid would have it: no dtype is declared, and one input is not a T.
class PickMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddInput("X", "");
    AddInput("Index", "");
    AddOutput("Out", "");
  }
};
class PickOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    MatchInputDim(*ctx, "X", {Dim()});
    ctx->ShareDim("Index", "Out");
  }
  OpKernelType GetExpectedKernelType(
      const ExecutionContext& ctx) const override {
    return {IndicateVarDataType(ctx, "X"), ctx.GetPlace()};
  }
};
template <typename T>
class PickKernel : public OpKernel<T> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    const auto x = ctx.Input("X")->ToVector<T>();
    T* out = ctx.Output("Out")->mutable_data<T>(ctx.GetPlace());
    for (const int64_t i : ctx.Input("Index")->ToVector<int64_t>()) {
      *out++ = x.at(i);
    }
  }
};
REGISTER_OPERATOR(pick, PickOp, PickMaker);
REGISTER_OP_CPU_KERNEL(pick, PickKernel<float>, PickKernel<double>);

// Only its kernel knows the size of its output.
class PositivesMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kFloatTypes);
    AddInput("X", "").OfType("T");
    AddOutput("Out", "").OfType("T");
  }
};
class PositivesOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    ctx->SetOutputDim("Out", {-1});
  }
};
template <typename T>
class PositivesKernel : public OpKernel<T> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    auto values = ctx.Input("X")->ToVector<T>();
    // A kernel's own refusal is no fault.
    OARLOCK_ENFORCE(!values.empty(), errors::InvalidArgument("X is empty"));
    std::erase_if(values, [](T value) { return value <= 0; });
    std::ranges::copy(values, ctx.Output("Out")->mutable_data<T>(
                                  {values.size()}, ctx.GetPlace()));
  }
};
REGISTER_OPERATOR(positives, PositivesOp, PositivesMaker);
REGISTER_OP_KERNELS(positives, PositivesKernel, kFloatTypes);

// It needs sequences, and a width that has no usable default.
class SequenceFillMaker : public PositivesMaker {
 public:
  void Make() override {
    PositivesMaker::Make();
    AddAttr<int>("width", "").SetDefault(-1);
  }
};
class SequenceFillOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const LoD& lod = ctx->GetInputLoD("X");
    OARLOCK_ENFORCE_EQ(lod.size(), 1, "X must hold sequences");
    const int width = ctx->Attr<int>("width");
    ctx->SetOutputDim(
        "Out", {ctx->IsRuntime() ? Dim(lod[0].size() - 1) : Dim(), width});
  }
};
template <typename T>
class SequenceFillKernel : public OpKernel<T> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    Tensor* out = ctx.Output("Out");
    std::fill_n(out->data<T>(), out->numel(), static_cast<T>(1));
  }
};
REGISTER_OPERATOR(sequence_fill, SequenceFillOp, SequenceFillMaker);
REGISTER_OP_KERNELS(sequence_fill, SequenceFillKernel, kFloatTypes);

// Takes only what no guess would be.
class FussyMaker : public PositivesMaker {
 public:
  void Make() override {
    PositivesMaker::Make();
    AddAttr<std::string>("password", "")
        .AddCustomChecker([](const std::string& word) {
          OARLOCK_ENFORCE(word == "oar", errors::InvalidArgument("is wrong"));
        });
  }
};
class FussyOp : public PositivesOp {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    MatchInputDim(*ctx, "X", {17});
    PositivesOp::InferShape(ctx);
  }
};
REGISTER_OPERATOR(fussy, FussyOp, FussyMaker);
REGISTER_OP_KERNELS(fussy, PositivesKernel, kFloatTypes);

}  // namespace
}  // namespace oarlock
