#include "oarlock/operators/common/gradients.h"
#include "oarlock/operators/shape/same_elements.h"

namespace oarlock {
namespace {

class AssignOpMaker : public SameElementsOpMaker {
 public:
  void Make() override {
    SameElementsOpMaker::Make();
    AddComment("Copies a tensor.");
  }
};

class AssignOp : public SameElementsOp {
  DDim NewShape(const InferShapeContext& /*ctx*/,
                const DDim& x) const override {
    return x;
  }
};

class AssignKernel : public SameElementsKernel {
 public:
  static constexpr DataLayout kLayout = DataLayout::kAnyLayout;
};

REGISTER_OPERATOR(assign, AssignOp, AssignOpMaker);
REGISTER_OP_KERNELS(assign, AnyDevice<AssignKernel>::Kernel, kEveryType);
REGISTER_OP_WITHOUT_GRADIENT(share_data, AssignOp, AssignOpMaker);
REGISTER_OP_KERNELS(share_data, AnyDevice<AssignKernel>::Kernel, kEveryType);

REGISTER_OP_GRADIENT(assign, ReshapingGradient);

}  // namespace
}  // namespace oarlock
