#include "oarlock/operators/manipulation/axis_set.h"
#include "oarlock/operators/manipulation/same_elements.h"

namespace oarlock {
namespace {

class SqueezeOpMaker : public SameElementsOpMaker {
 public:
  void Make() override {
    SameElementsOpMaker::Make();
    AddAttr<std::vector<int>>("axes", "The axes to look at; all if empty.")
        .SetDefault({});
    AddComment("Removes axes of size 1. An axis of any other size stays.");
  }
};

class SqueezeOp : public SameElementsOp {
  DDim NewShape(const InferShapeContext& ctx, const DDim& x) const override {
    const AxisSet axes = ReadAxisSet(ctx, "axes", x.empty() ? DDim{1} : x);
    DDim out;
    for (int axis = 0; axis < x.size(); ++axis) {
      if ((axes.any() && !axes[axis]) || !Compatible(x[axis], 1)) {
        out.push_back(x[axis]);
      } else if (!x[axis].is_known()) {
        return DDim::UnknownRank();
      }
    }
    return out;
  }
};

constexpr IntListArgument kNewAxes = {"AxesTensor", "AxesTensorList", "axes",
                                      /*list_comes_first=*/true};

class UnsqueezeOpMaker : public SameElementsOpMaker {
 public:
  void Make() override {
    SameElementsOpMaker::Make();
    kNewAxes.Declare(this, "the new axes");
    AddComment(
        "Inserts axes of size 1, one after another: each position counts the "
        "axes inserted before it.");
  }
};

class UnsqueezeOp : public SameElementsOp {
  DDim NewShape(const InferShapeContext& ctx, const DDim& x) const override {
    const std::optional<IntList> axes = kNewAxes.Read(ctx);
    if (!axes) return DDim::UnknownRank();
    DDim out = x;
    for (const SymbolicInt& axis : *axes) {
      if (!axis.value()) return DDim::Unknown(x.size() + std::ssize(*axes));
      out.push_back(1);
      const int position = out.Axis(*axis.value());
      for (int i = out.size() - 1; i > position; --i) {
        std::swap(out[i], out[i - 1]);
      }
    }
    return out;
  }
};

REGISTER_OPERATOR(squeeze2, SqueezeOp, WithXShape<SqueezeOpMaker>);
REGISTER_OP_KERNELS(squeeze2, SameElementsKernel, kAllTypes);
REGISTER_OPERATOR(unsqueeze2, UnsqueezeOp, WithXShape<UnsqueezeOpMaker>);
REGISTER_OP_KERNELS(unsqueeze2, SameElementsKernel, kAllTypes);

}  // namespace
}  // namespace oarlock
