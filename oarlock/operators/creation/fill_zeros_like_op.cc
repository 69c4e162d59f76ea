#include "oarlock/operators/creation/creation.h"

namespace oarlock {
namespace {

class FillZerosLikeOpMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kAllTypes);
    AddInput("X", "Gives the shape, the dtype and the LoD.")
        .OfType("T")
        .ShapeOnly();
    AddOutput("Out", "The zeros.").OfType("T");
    AddComment("Makes a tensor like X, filled with zeros.");
  }
};

template <typename Device, typename T>
class FillZerosLikeKernel : public PreparedKernel<T> {
 public:
  Launch Prepare(const ExecutionContext& ctx) const override {
    return PrepareFill<Device>(ctx, Cast<T>(0));
  }
};

REGISTER_OP_WITHOUT_GRADIENT(fill_zeros_like, UnchangedShapeOp,
                             FillZerosLikeOpMaker);
REGISTER_OP_KERNELS(fill_zeros_like, FillZerosLikeKernel, kAllTypes);

}  // namespace
}  // namespace oarlock
