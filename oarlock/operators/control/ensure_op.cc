#include <string>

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
REGISTER_OP_KERNELS(ensure, AnyDevice<SameElementsKernel>::Kernel, kAllTypes);
REGISTER_OP_GRADIENT(ensure, ReshapingGradient);

}  // namespace
}  // namespace oarlock
