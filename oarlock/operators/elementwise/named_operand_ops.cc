// The elementwise operators whose inputs are not called X, Y and Z.

#include <array>
#include <cmath>
#include <vector>

#include "oarlock/operators/common/gradients.h"
#include "oarlock/operators/elementwise.h"
#include "oarlock/operators/shape_rules.h"

namespace oarlock {
namespace {

struct Atan2 {
  static constexpr std::array kSlots = {"X1", "X2"};
  static constexpr const char* kComment = "The angle of the point (X2, X1).";

  template <typename T>
  T operator()(T y, T x) const {
    return std::atan2(y, x);
  }
};

struct Lerp {
  static constexpr std::array kSlots = {"X", "Y", "Weight"};
  static constexpr const char* kComment = "X + Weight * (Y - X).";

  template <typename T>
  T operator()(T x, T y, T weight) const {
    return x + (weight * (y - x));
  }
};

template <typename Functor>
struct Parts {
  struct Maker : OpProtoAndCheckerMaker {
    void Make() override {
      AddTypeVar("T", kWideFloatTypes);
      for (const char* slot : Functor::kSlots) {
        AddInput(slot, "An operand; they broadcast together.").OfType("T");
      }
      AddOutput("Out", "The result for each element.").OfType("T");
      AddComment(Functor::kComment);
    }
  };

  struct Op : OperatorWithKernel {
    void InferShape(InferShapeContext* ctx) const override {
      DDim out;
      for (const char* slot : Functor::kSlots) {
        out = BroadcastDims(out, ctx->GetInputDim(slot));
      }
      ctx->SetOutputDim("Out", out);
    }
  };

  template <typename T>
  struct Kernel : PreparedKernel<T> {
    Launch Prepare(const ExecutionContext& ctx) const override {
      Tensor* out = ctx.Output("Out");
      std::vector<internal::MapOperand> operands;
      for (const char* slot : Functor::kSlots) {
        const Tensor& input = *ctx.Input(slot);
        operands.push_back(
            internal::LinedUp(input, out->dims().size() - input.dims().size()));
      }
      return internal::MapOf<Functor, T>::Prepare(
          ctx.device_context<CPUDeviceContext>(), functor, operands, out);
    }

    Functor functor;
  };
};

REGISTER_OPERATOR(atan2, Parts<Atan2>::Op, Parts<Atan2>::Maker);
REGISTER_OP_KERNELS(atan2, Parts<Atan2>::Kernel, kWideFloatTypes);
REGISTER_OPERATOR(lerp, Parts<Lerp>::Op, Parts<Lerp>::Maker);
REGISTER_OP_KERNELS(lerp, Parts<Lerp>::Kernel, kWideFloatTypes);

void Atan2Gradient(const GradContext& ctx) {
  const Expr y = ctx.Input("X1");
  const Expr x = ctx.Input("X2");
  const Expr share = ctx.OutputGrad("Out") / ((x * x) + (y * y));
  ctx.SetInputGrad("X1", [&] { return SumLike(share * x, y); });
  ctx.SetInputGrad("X2", [&] { return SumLike(-share * y, x); });
}

void LerpGradient(const GradContext& ctx) {
  const Expr x = ctx.Input("X");
  const Expr y = ctx.Input("Y");
  const Expr weight = ctx.Input("Weight");
  const Expr grad = ctx.OutputGrad("Out");
  ctx.SetInputGrad("X", [&] { return SumLike(grad * (1 - weight), x); });
  ctx.SetInputGrad("Y", [&] { return SumLike(grad * weight, y); });
  ctx.SetInputGrad("Weight", [&] { return SumLike(grad * (y - x), weight); });
}

REGISTER_OP_GRADIENT(atan2, Atan2Gradient);
REGISTER_OP_GRADIENT(lerp, LerpGradient);

}  // namespace
}  // namespace oarlock
