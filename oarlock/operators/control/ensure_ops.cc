#include <array>
#include <string>

#include "oarlock/framework/compile/bodies.h"
#include "oarlock/framework/ir/tensor_access.h"
#include "oarlock/operators/common/gradients.h"
#include "oarlock/operators/control/control_flow.h"
#include "oarlock/operators/shape/same_elements.h"

namespace oarlock {
namespace {

class EnsureMaker : public SameElementsOpMaker {
 public:
  void Make() override {
    SameElementsOpMaker::Make();
    AddInput("Cond", "One element.").OfType(kTypes<bool>).DecidesShape();
    AddAttr<std::string>("message", "That of the error.")
        .SetDefault("Cond is false");
    AddSample({{"X", {2, 3}}, {"Cond", {1}, {true}}});
    AddComment("Gives X, or an error if Cond is false. Paddle lacks it.");
  }
};

class EnsureOp : public SameElementsOp {
  DDim NewShape(const InferShapeContext& ctx, const DDim& x) const override {
    const Tensor* condition = ctx.GetInputValue("Cond");
    OARLOCK_ENFORCE(
        condition == nullptr || IsTrue(*condition),
        errors::InvalidArgument("%s", ctx.Attr<std::string>("message")));
    return x;
  }
};

REGISTER_OPERATOR(ensure, EnsureOp, EnsureMaker);
REGISTER_OP_KERNELS(ensure, AnyDevice<SameElementsKernel>::Kernel, kEveryType);
REGISTER_OP_GRADIENT(ensure, ReshapingGradient);

class EnsureRankMaker : public SameElementsOpMaker {
 public:
  void Make() override {
    SameElementsOpMaker::Make();
    AddAttr<int>("rank", "The rank that X must have.").EqualGreaterThan(0);
    AddSample({{"X", {2, 3}}}, {{"rank", 2}});
    AddComment(
        "Checks a rank that inference cannot know, so that later operators "
        "may count on it. Paddle lacks it.");
  }
};

// Shape rules do not run until their inputs have a rank.
class EnsureRankTypes : public VarTypeInference {
 public:
  void operator()(InferVarTypeContext* ctx) const override {
    const std::array type = {internal::TensorAccess::Describe(
        ctx->GetInputDataType("X"), DDim::Unknown(ctx->Attr<int>("rank")))};
    internal::Bodies::SetOutputTypes(*ctx, "Out", type);
  }
};

class EnsureRankOp : public SameElementsOp {
  DDim NewShape(const InferShapeContext& ctx, const DDim& x) const override {
    const int rank = ctx.Attr<int>("rank");
    OARLOCK_ENFORCE_EQ(
        x.size(), rank,
        errors::InvalidArgument(
            "the program counts on rank %d, but the shape is %s", rank, x));
    return x;
  }
};

REGISTER_OPERATOR(ensure_rank, EnsureRankOp, EnsureRankMaker, EnsureRankTypes);
REGISTER_OP_KERNELS(ensure_rank, AnyDevice<SameElementsKernel>::Kernel,
                    kEveryType);

REGISTER_OP_GRADIENT(ensure_rank, ReshapingGradient);

}  // namespace
}  // namespace oarlock
