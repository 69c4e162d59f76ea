#include "oarlock/operators/common/gradients.h"
#include "oarlock/operators/shape/same_elements.h"

namespace oarlock {
namespace {

class FlattenOpMaker : public SameElementsOpMaker {
 public:
  void Make() override {
    SameElementsOpMaker::Make();
    AddAttr<int>("axis", "How many axes of X make up the rows.")
        .SetDefault(1)
        .EqualGreaterThan(0);
    AddComment("Makes a matrix of a tensor.");
  }
};

class FlattenOp : public SameElementsOp {
  DDim NewShape(const InferShapeContext& ctx, const DDim& x) const override {
    const int axis = ctx.Attr<int>("axis");
    OARLOCK_ENFORCE_LE(
        axis, x.size(),
        errors::OutOfRange("axis is %d, but X has shape %s", axis, x));
    return {x.Slice(0, axis).numel(), x.Slice(axis, x.size()).numel()};
  }
};

class FlattenRangeOpMaker : public SameElementsOpMaker {
 public:
  void Make() override {
    SameElementsOpMaker::Make();
    AddAttr<int>("start_axis", "The first axis to merge.").SetDefault(1);
    AddAttr<int>("stop_axis", "The last axis to merge.").SetDefault(1);
    AddComment("Merges a run of axes into one. A 0-D tensor counts as [1].");
  }
};

class FlattenRangeOp : public SameElementsOp {
  DDim NewShape(const InferShapeContext& ctx, const DDim& x) const override {
    const DDim dims = x.empty() ? DDim{1} : x;
    const int start = dims.Axis(ctx.Attr<int>("start_axis"));
    const int stop = dims.Axis(ctx.Attr<int>("stop_axis"));
    OARLOCK_ENFORCE_LE(start, stop,
                       errors::InvalidArgument(
                           "start_axis %d is after stop_axis %d", start, stop));
    DDim out = dims.Slice(0, start);
    out.push_back(dims.Slice(start, stop + 1).numel());
    for (const Dim dim : dims.Slice(stop + 1, dims.size())) out.push_back(dim);
    return out;
  }
};

REGISTER_OPERATOR(flatten, FlattenOp, FlattenOpMaker);
REGISTER_OP_KERNELS(flatten, AnyDevice<SameElementsKernel>::Kernel, kEveryType);
REGISTER_OPERATOR(flatten2, FlattenOp, WithXShape<FlattenOpMaker>);
REGISTER_OP_KERNELS(flatten2, AnyDevice<SameElementsKernel>::Kernel,
                    kEveryType);
REGISTER_OPERATOR(flatten_contiguous_range, FlattenRangeOp,
                  WithXShape<FlattenRangeOpMaker>);
REGISTER_OP_KERNELS(flatten_contiguous_range,
                    AnyDevice<SameElementsKernel>::Kernel, kEveryType);

REGISTER_OP_GRADIENT(flatten, ReshapingGradient);
REGISTER_OP_GRADIENT(flatten2, ReshapingGradient);
REGISTER_OP_GRADIENT(flatten_contiguous_range, ReshapingGradient);

}  // namespace
}  // namespace oarlock
