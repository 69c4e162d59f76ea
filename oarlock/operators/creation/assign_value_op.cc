#include <vector>

#include "oarlock/operators/creation/creation.h"

namespace oarlock {
namespace {

class AssignValueOpMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    DeclareTypedOutput(this, kEveryType, "The tensor.");
    AddAttr<std::vector<int64_t>>("shape", "The shape.").EqualGreaterThan(0);
    AddValues<Scalar>("values");
    AddValues<bool>("bool_values");
    AddValues<int>("int32_values");
    AddValues<int64_t>("int64_values");
    AddValues<float>("fp32_values");
    AddValues<double>("fp64_values");
    AddSample({}, {{"shape", {1, 3}}, {"values", {1, 0, 1}}});
    AddComment(
        "Makes a tensor of the values in one of its lists, which must fit in "
        "the dtype. The other lists must be empty.");
  }

 private:
  template <typename T>
  void AddValues(std::string_view name) {
    AddAttr<std::vector<T>>(name, "The elements, row-major.").SetDefault({});
  }
};

std::vector<Scalar> ListedValues(const OpContext& ctx) {
  std::vector<Scalar> values;
  const char* given = nullptr;
  for (const char* name : {"values", "bool_values", "int32_values",
                           "int64_values", "fp32_values", "fp64_values"}) {
    const Attribute list =
        ctx.GetAttr(name).ConvertedLike(std::vector<Scalar>());
    if (list.Get<std::vector<Scalar>>().empty()) continue;
    OARLOCK_ENFORCE(
        given == nullptr,
        errors::InvalidArgument("both %s and %s are given", given, name));
    given = name;
    values = list.Get<std::vector<Scalar>>();
  }
  return values;
}

class AssignValueOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const DDim dims(ctx->Attr<std::vector<int64_t>>("shape"));
    ctx->SetOutputDim("Out", dims);
    if (ctx->IsRuntime()) return;
    const std::vector<Scalar> values = ListedValues(*ctx);
    OARLOCK_ENFORCE(
        dims.numel() == std::ssize(values),
        errors::InvalidArgument("shape %s holds %s values, but %d were given",
                                dims, dims.numel(), values.size()));
    for (const Scalar& value : values) CheckFitsDtype(*ctx, "the value", value);
  }
};

class CopyValuesKernel : public PreparedKernel<> {
 public:
  explicit CopyValuesKernel(const ExecutionContext& ctx)
      : values_(Tensor::FromValues(ctx.Output("Out")->dtype(),
                                   ctx.Output("Out")->dims(),
                                   ListedValues(ctx))) {
    if (!ctx.GetPlace().is_cpu()) values_ = values_.CopyTo(ctx.GetPlace());
  }

  Launch Prepare(const ExecutionContext& ctx) const override {
    return [this, out = ctx.Output("Out"), device = &ctx.device_context()] {
      device->Copy(values_.raw_data(), out->raw_data(), values_.byte_size());
    };
  }

 private:
  Tensor values_;
};

template <typename /*Device*/, typename /*T*/>
using AssignValueKernel = CopyValuesKernel;

REGISTER_OP_WITHOUT_GRADIENT(assign_value, AssignValueOp, AssignValueOpMaker);
REGISTER_OP_KERNELS(assign_value, AssignValueKernel, kEveryType);

}  // namespace
}  // namespace oarlock
