// The operators that go between positions and masks.

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

#include "oarlock/kernels/cpu/movement/strided_rows.h"
#include "oarlock/kernels/cpu/sort/order_keys.h"
#include "oarlock/operators/common/elements.h"
#include "oarlock/operators/common/gradients.h"
#include "oarlock/operators/common/integer_arguments.h"

namespace oarlock {
namespace {

class WhereIndexOpMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kEveryType);
    AddInput("Condition", "Any tensor.").OfType("T");
    AddOutput("Out", "A row of coordinates for each, in order.")
        .OfType(kTypes<int64_t>);
    AddComment("Finds the elements that are not zero.");
  }
};

class WhereIndexOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    ctx->SetOutputDim("Out", {Dim(), ctx->GetInputDim("Condition").size()});
  }
};

class WhereIndexKernel : public OpKernel<void> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    const Tensor& x = *ctx.Input("Condition");
    const int rank = x.dims().size();
    std::vector<int64_t> keys(x.numel());
    // Only signed integers keep zero as their key.
    kernels::ReadOrderKeys(
        x.dtype() == DataType::kUInt64 ? DataType::kInt64 : x.dtype(),
        x.raw_data(), 0, 1, keys);
    auto* out = ctx.Output("Out")->mutable_data<int64_t>(
        {std::ssize(keys) - std::ranges::count(keys, 0), rank}, CPUPlace());
    const Strides strides = x.strides();
    for (int64_t i = 0; i < std::ssize(keys); ++i) {
      for (int axis = 0; keys[i] != 0 && axis < rank; ++axis) {
        *out++ = i / strides[axis] % x.dims()[axis];
      }
    }
  }
};

REGISTER_OP_WITHOUT_GRADIENT(where_index, WhereIndexOp, WhereIndexOpMaker);
REGISTER_OP_KERNELS(where_index, WhereIndexKernel, kEveryType);

class MaskedSelectOpMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kEveryType);
    AddInput("X", "Any tensor.").OfType("T");
    AddInput("Mask", "It broadcasts with X.").OfType(kTypes<bool>);
    AddOutput("Y", "Those elements, as a 1-D tensor.").OfType("T");
    AddComment("Picks the elements where a mask is true.");
  }
};

class MaskedSelectOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    BroadcastDims(ctx->GetInputDim("X"), ctx->GetInputDim("Mask"));
    ctx->SetOutputDim("Y", {Dim()});
  }
};

class MaskedSelectKernel : public OpKernel<void> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    const Tensor& x = *ctx.Input("X");
    const Tensor& mask = *ctx.Input("Mask");
    const DDim dims = BroadcastDims(x.dims(), mask.dims());
    const auto lined_up = [&](const Tensor& input) {
      return kernels::BroadcastStrides(input.dims(), input.strides(),
                                       dims.size() - input.dims().size());
    };
    const auto space = kernels::StridedSpace::Make(
        dims, RowMajorStrides(dims), std::array{lined_up(x), lined_up(mask)});
    const bool* flags = mask.data<bool>();
    const int64_t repeats = space.count / std::max<int64_t>(mask.numel(), 1);
    AllocateLate(ctx.Output("Y"),
                 {std::count(flags, flags + mask.numel(), true) * repeats});
    const ElementCopier copier(x, ctx.Output("Y"));
    int64_t next = 0;
    kernels::ForEachRun(
        space, 0, space.count,
        [&](int64_t /*first*/, int64_t count, const auto& at) {
          for (int64_t i = 0; i < count; ++i) {
            if (flags[at[1] + (i * kernels::RunStride(space, 1))]) {
              copier.Copy(at[0] + (i * kernels::RunStride(space, 0)), next++);
            }
          }
        });
  }
};

REGISTER_OPERATOR(masked_select, MaskedSelectOp, MaskedSelectOpMaker);
REGISTER_OP_KERNELS(masked_select, MaskedSelectKernel, kEveryType);

template <bool kReplacesAxis>
class OneHotOpMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kIndexTypes | kTypes<uint64_t>);
    AddTypeVar("To", kEveryNumberType | kTypes<bool>);
    AddInput("X", kReplacesAxis ? "Classes; its last axis has size 1, and goes."
                                : "Classes.")
        .OfType("T");
    DeclareIntInput(this, "depth_tensor", "depth");
    AddOutput("Out", "A row along a new last axis for each.").OfType("To");
    AddAttr<int>("depth", "How many classes there are.").SetDefault(-1);
    AddDtypeAttr("dtype", "To", "The dtype of Out.")
        .SetDefault(DataType::kFloat32);
    AddAttr<bool>("allow_out_of_range",
                  "Whether any other class gives zeros, not an error.")
        .SetDefault(false);
    AddSample({{"X", {4, 1}}}, {{"depth", 5}});
    AddComment("Makes rows of zeros with a one at each class.");
  }
};

class OneHotOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    DDim out = ctx->GetInputDim("X");
    if (ctx->Type() == "one_hot") {
      OARLOCK_ENFORCE(!out.empty() && Compatible(out[out.size() - 1], 1),
                      errors::InvalidArgument(
                          "the last axis of X %s must have size 1", out));
      out = out.Slice(0, out.size() - 1);
    }
    const SymbolicInt depth = IntArgument(*ctx, "depth_tensor", "depth");
    OARLOCK_ENFORCE_GT(
        depth.value().value_or(1), 0,
        errors::InvalidArgument("depth must be positive, but is %d",
                                *depth.value()));
    out.push_back(depth.dim());
    ctx->SetOutputDim("Out", out);
    if (out.size() > 1) ctx->ShareLoD("X", "Out");
  }
};

class OneHotKernel : public PreparedKernel<> {
 public:
  Launch Prepare(const ExecutionContext& ctx) const override {
    Tensor* out = ctx.Output("Out");
    return [out, x = ctx.Input("X"),
            one = Tensor::FromValues(out->dtype(), {}, {1}),
            depth = IntArgument(ctx, "depth_tensor", "depth"),
            is_lenient = ctx.Attr<bool>("allow_out_of_range")] {
      std::memset(out->raw_data(), 0, out->byte_size());
      const IndexReader classes(*x);
      const ElementCopier copier(one, out);
      for (int64_t i = 0, count = x->numel(); i < count; ++i) {
        const bool is_class = classes[i] >= 0 && classes[i] < depth;
        OARLOCK_ENFORCE(
            is_class || is_lenient,
            errors::OutOfRange("class %d is out of range for depth %d",
                               classes[i], depth));
        if (is_class) copier.Copy(0, (i * depth) + classes[i]);
      }
    };
  }
};

REGISTER_OP_WITHOUT_GRADIENT(one_hot, OneHotOp, OneHotOpMaker<true>);
REGISTER_OP_KERNELS(one_hot, OneHotKernel, kIndexTypes);
REGISTER_OP_WITHOUT_GRADIENT(one_hot_v2, OneHotOp, OneHotOpMaker<false>);
REGISTER_OP_KERNELS(one_hot_v2, OneHotKernel, kIndexTypes);

REGISTER_OP_GRADIENT(masked_select, [](const GradContext& ctx) {
  FollowElements(ctx, {"X"}, "Y");
});

}  // namespace
}  // namespace oarlock
