#include <utility>

#include "oarlock/operators/common/gradients.h"
#include "oarlock/operators/common/integer_arguments.h"
#include "oarlock/operators/manipulation/strided_view.h"

namespace oarlock {
namespace {

constexpr IntListArgument kSections = {"SectionsTensor", "SectionsTensorList",
                                       "sections"};
constexpr size_t kMostParts = 1 << 20;

class SplitOpMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kEveryType);
    AddInput("X", "Any tensor.").OfType("T");
    AddOutput("Out", "The parts, in order.").OfType("T").AsDuplicable();
    DeclareAxis(this, "The axis to cut.");
    kSections.Declare(this, "each part's size, or for one of them -1");
    AddAttr<int>("num", "How many equal parts, or 0 if sections are given.")
        .SetDefault(0)
        .EqualGreaterThan(0);
    AddAttr<bool>("uneven", "Whether the last of `num` parts may be smaller.")
        .SetDefault(false);
    AddSample({{"X", {3, 4}}}, {{"axis", 1}, {"num", 2}});
    AddComment("Cuts a tensor into parts along an axis.");
  }
};

std::vector<Dim> EqualSizes(Dim whole, int count, bool may_be_uneven) {
  if (may_be_uneven && whole.is_known() && whole % count != 0) {
    std::vector<Dim> sizes(count, (whole / count) + 1);
    Dim others = sizes.front();
    others *= count - 1;
    sizes.back() = whole;
    sizes.back() -= others;
    return sizes;
  }
  OARLOCK_ENFORCE(
      !whole.is_known() || whole % count == 0,
      errors::InvalidArgument("size %s has no %d equal parts", whole, count));
  const Dim size = whole.is_known() ? Dim(whole / count) : Dim();
  return std::vector<Dim>(count, count == 1 ? whole : size);
}

std::vector<Dim> SectionSizes(Dim whole, const IntList& sections) {
  std::vector<Dim> sizes;
  std::optional<size_t> open;
  Dim sum = 0;
  for (const SymbolicInt& section : sections) {
    const int64_t value = section.value().value_or(0);
    OARLOCK_ENFORCE(
        value >= 0 || (value == -1 && !open),
        errors::InvalidArgument("section %d is %d, but only one may be "
                                "negative, and that must be -1",
                                sizes.size(), value));
    if (value < 0) {
      open = sizes.size();
    } else {
      sum += section.dim();
    }
    sizes.push_back(section.dim());
  }
  OARLOCK_ENFORCE(
      open ? sum.min() <= whole.max() : Compatible(sum, whole),
      errors::InvalidArgument(
          "the sections add up to %s, but the axis has size %s", sum, whole));
  if (open && sum.is_known() && whole.is_known()) sizes[*open] = whole - sum;
  return sizes;
}

class SplitOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const DDim x = ctx->GetInputDim("X");
    const int num = ctx->Attr<int>("num");
    const IntList sections =
        kSections.Read(*ctx).value_or(IntList(ctx->OutputSize("Out")));
    OARLOCK_ENFORCE(
        (num > 0) == sections.empty(),
        errors::InvalidArgument("give either num or sections, and not both"));
    const size_t count = num + sections.size();
    OARLOCK_ENFORCE_LE(count, kMostParts,
                       errors::OutOfRange("it gives %d parts; the most is %d",
                                          count, kMostParts));
    const std::optional<int> axis = ReadAxis(*ctx, x);
    if (!axis) {
      ctx->SetOutputsDim("Out", std::vector(count, DDim::Unknown(x.size())));
      return;
    }
    const std::vector<Dim> sizes =
        num > 0 ? EqualSizes(x[*axis], num, ctx->Attr<bool>("uneven"))
                : SectionSizes(x[*axis], sections);
    std::vector<DDim> parts(count, x);
    for (size_t i = 0; i < count; ++i) {
      parts[i][*axis] = sizes[i];
      if (*axis != 0) ctx->ShareLoD("X", "Out", 0, i);
    }
    ctx->SetOutputsDim("Out", parts);
  }
};

class SplitKernel : public PreparedKernel<> {
 public:
  static constexpr DataLayout kLayout = DataLayout::kAnyLayout;

  Launch Prepare(const ExecutionContext& ctx) const override {
    const Tensor* x = ctx.Input("X");
    const int axis = ReadAxis(ctx, x->dims());
    StridedView view = {x, x->dims(), x->strides()};
    std::vector<Launch> copies;
    for (Tensor* out : ctx.MultiOutput("Out")) {
      view.dims = out->dims();
      if (out->numel() > 0) copies.push_back(PrepareCopy(ctx, view, out));
      view.offset += view.dims[axis] * view.strides[axis];
    }
    return InOrder(std::move(copies));
  }
};

REGISTER_OPERATOR(split, SplitOp, SplitOpMaker);
REGISTER_OP_KERNELS(split, AnyDevice<SplitKernel>::Kernel, kEveryType);

void SplitGradient(const GradContext& ctx) {
  ExprInputs inputs = {{"AxisTensor", ctx.Input("AxisTensor")}};
  for (size_t i = 0; i < ctx.OutputSize("Out"); ++i) {
    inputs.emplace_back("X", ctx.OutputGrad("Out", i));
  }
  ctx.SetInputGrad("X",
                   Apply("concat", inputs, {{"axis", ctx.GetAttr("axis")}}));
}
REGISTER_OP_GRADIENT(split, SplitGradient);

}  // namespace
}  // namespace oarlock
