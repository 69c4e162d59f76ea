#include "oarlock/operators/common/axis_set.h"
#include "oarlock/operators/common/gradients.h"
#include "oarlock/operators/shape/same_elements.h"

namespace oarlock {
namespace {

class SqueezeOpMaker : public SameElementsOpMaker {
 public:
  void Make() override {
    SameElementsOpMaker::Make();
    AddAttr<std::vector<int>>("axes", "The axes to look at; all if empty.")
        .SetDefault({});
    AddShapeInput(this, "AxesTensor", "Overrides `axes`.");
    AddAttr<bool>("strict", "Whether each listed axis must have size 1.")
        .SetDefault(false);
    AddComment("Removes axes of size 1. An axis of any other size stays.");
  }
};

class SqueezeOp : public SameElementsOp {
  DDim NewShape(const InferShapeContext& ctx, const DDim& x) const override {
    const DDim dims = x.empty() ? DDim{1} : x;
    const bool is_strict = ctx.Attr<bool>("strict");
    AxisSet axes;
    if (ctx.HasInput("AxesTensor")) {
      const std::optional<IntList> listed = ctx.GetInputInts("AxesTensor");
      if (!AllKnown(listed)) {
        return listed && is_strict
                   ? DDim::Unknown(x.size() - std::ssize(*listed))
                   : DDim::UnknownRank();
      }
      axes = ToAxisSet(*listed, dims);
    } else {
      axes = ReadAxisSet(ctx, "axes", dims);
    }
    DDim out;
    for (int axis = 0; axis < x.size(); ++axis) {
      if (is_strict && axes[axis]) {
        OARLOCK_ENFORCE(Compatible(x[axis], 1),
                        errors::InvalidArgument(
                            "axis %d of %s does not have size 1", axis, x));
      } else if ((axes.any() && !axes[axis]) || !Compatible(x[axis], 1)) {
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
    AddAttr<bool>("all_at_once",
                  "Whether the positions are axes of Out instead.")
        .SetDefault(false);
    AddComment(
        "Inserts axes of size 1, one after another: each position counts the "
        "axes inserted before it.");
  }
};

class UnsqueezeOp : public SameElementsOp {
  DDim NewShape(const InferShapeContext& ctx, const DDim& x) const override {
    const std::optional<IntList> axes = kNewAxes.Read(ctx);
    if (!axes) return DDim::UnknownRank();
    DDim out = DDim::Unknown(x.size() + std::ssize(*axes));
    if (!AllKnown(axes)) return out;
    if (ctx.Attr<bool>("all_at_once")) {
      const AxisSet added = ToAxisSet(*axes, out);
      for (int axis = 0, old = 0; axis < out.size(); ++axis) {
        out[axis] = added[axis] ? Dim(1) : x[old++];
      }
      return out;
    }
    out = x;
    for (const SymbolicInt& axis : *axes) {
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
REGISTER_OP_KERNELS(squeeze2, AnyDevice<SameElementsKernel>::Kernel,
                    kEveryType);
REGISTER_OPERATOR(squeeze, SqueezeOp, SqueezeOpMaker);
REGISTER_OP_KERNELS(squeeze, AnyDevice<SameElementsKernel>::Kernel, kEveryType);
REGISTER_OPERATOR(unsqueeze, UnsqueezeOp, UnsqueezeOpMaker);
REGISTER_OP_KERNELS(unsqueeze, AnyDevice<SameElementsKernel>::Kernel,
                    kEveryType);
REGISTER_OPERATOR(unsqueeze2, UnsqueezeOp, WithXShape<UnsqueezeOpMaker>);
REGISTER_OP_KERNELS(unsqueeze2, AnyDevice<SameElementsKernel>::Kernel,
                    kEveryType);

REGISTER_OP_GRADIENT(squeeze, ReshapingGradient);
REGISTER_OP_GRADIENT(squeeze2, ReshapingGradient);
REGISTER_OP_GRADIENT(unsqueeze, ReshapingGradient);
REGISTER_OP_GRADIENT(unsqueeze2, ReshapingGradient);

}  // namespace
}  // namespace oarlock
