#include <vector>

#include "oarlock/kernels/cpu/sort/order_keys.h"
#include "oarlock/kernels/lanes.h"
#include "oarlock/operators/common/elements.h"
#include "oarlock/operators/common/gradients.h"

namespace oarlock {
namespace {

template <bool kIsMax>
class RunningExtremeMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kEveryNumberType);
    AddTypeVar("I", kIndexTypes);
    AddInput("x", "Any numbers.").OfType("T");
    AddOutput("out", "The extreme so far, or NaN after one.").OfType("T");
    AddOutput("indices", "Where that last was on the axis.").OfType("I");
    AddAttr<int>("axis", "The axis to run along.").SetDefault(-1);
    AddDtypeAttr("dtype", "I", "That of the indices.")
        .SetDefault(DataType::kInt64);
    AddComment(kIsMax ? "The running maximum along an axis."
                      : "The running minimum along an axis.");
  }
};

class RunningExtremeOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const DDim dims = ctx->GetInputDim("x");
    (dims.empty() ? DDim{1} : dims).Axis(ctx->Attr<int>("axis"));
    for (const char* slot : {"out", "indices"}) ctx->SetOutputDim(slot, dims);
  }
};

template <bool kIsMax>
class RunningExtremeKernel : public OpKernel<void> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    const Tensor& x = *ctx.Input("x");
    const auto lanes = kernels::Lanes::Along(x.dims(), ctx.Attr<int>("axis"));
    const bool has_nan = kFloatTypes.contains(x.dtype());
    const ElementCopier values(x, ctx.Output("out"));
    const IndexWriter indices(ctx.Output("indices"));
    std::vector<int64_t> keys(lanes.size);
    for (int64_t lane = 0; lane < lanes.count(); ++lane) {
      const int64_t start = lanes.Start(lane);
      kernels::ReadOrderKeys(x.dtype(), x.raw_data(), start, lanes.inner, keys);
      for (int64_t i = 0, best = 0; i < lanes.size; ++i) {
        if (!kIsMax && !(has_nan && keys[i] == kernels::kNanKey)) {
          keys[i] = ~keys[i];
        }
        if (keys[i] >= keys[best]) best = i;
        indices.Set(start + (i * lanes.inner), best);
        values.Copy(start + (best * lanes.inner), start + (i * lanes.inner));
      }
    }
  }
};

void RunningExtremeGradient(const GradContext& ctx) {
  const Expr x = ctx.Input("x");
  const Expr grad = ctx.OutputGrad("out");
  if (x.dims().empty()) return ctx.SetInputGrad("x", grad);
  ctx.SetInputGrad("x",
                   Apply("put_along_axis",
                         {{"Input", FullLike(x, 0)},
                          {"Index", ctx.Output("indices")},
                          {"Value", grad}},
                         {{"Axis", ctx.Attr<int>("axis")}, {"Reduce", "add"}}));
}

REGISTER_OPERATOR(cummax, RunningExtremeOp, RunningExtremeMaker<true>);
REGISTER_OP_KERNELS(cummax, RunningExtremeKernel<true>, kEveryNumberType);
REGISTER_OP_GRADIENT(cummax, RunningExtremeGradient);
REGISTER_OPERATOR(cummin, RunningExtremeOp, RunningExtremeMaker<false>);
REGISTER_OP_KERNELS(cummin, RunningExtremeKernel<false>, kEveryNumberType);
REGISTER_OP_GRADIENT(cummin, RunningExtremeGradient);

}  // namespace
}  // namespace oarlock
