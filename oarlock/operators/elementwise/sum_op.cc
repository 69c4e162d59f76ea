#include <algorithm>

#include "oarlock/kernels/arithmetic.h"
#include "oarlock/operators/common/gradients.h"

namespace oarlock {
namespace {

class SumOpMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kWideFloatTypes | kIndexTypes | kTypes<uint64_t>);
    AddInput("X", "Tensors of one shape.").OfType("T").AsDuplicable();
    AddOutput("Out", "The sum for each element.").OfType("T");
    AddComment("Adds up any number of tensors.");
  }
};

class SumOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    DDim out = ctx->GetInputDim("X");
    for (const DDim& dims : ctx->GetInputsDim("X")) {
      OARLOCK_ENFORCE(
          Compatible(out, dims),
          errors::InvalidArgument("shapes %s and %s differ", out, dims));
      for (int axis = 0; axis < out.size(); ++axis) {
        out[axis] = Merge(out[axis], dims[axis]);
      }
    }
    ctx->SetOutputDim("Out", out);
    ctx->ShareLoD("X", "Out");
  }
};

template <typename T>
class SumKernel : public PreparedKernel<T> {
 public:
  Launch Prepare(const ExecutionContext& ctx) const override {
    return [inputs = ctx.MultiInput("X"), out = ctx.Output("Out"),
            count = ctx.Output("Out")->numel(),
            cpu = &ctx.device_context<CPUDeviceContext>()] {
      T* to = out->template data<T>();
      cpu->ParallelFor(count, std::ssize(inputs),
                       [&](int64_t begin, int64_t end) {
                         std::copy_n(inputs[0]->template data<T>() + begin,
                                     end - begin, to + begin);
                         for (const Tensor* input : inputs.subspan(1)) {
                           const T* from = input->data<T>();
                           for (int64_t i = begin; i < end; ++i) {
                             to[i] = kernels::Plus(to[i], from[i]);
                           }
                         }
                       });
    };
  }
};

REGISTER_OPERATOR(sum, SumOp, SumOpMaker);
REGISTER_OP_KERNELS(sum, SumKernel, kWideFloatTypes | kIndexTypes);

REGISTER_OP_GRADIENT(sum, [](const GradContext& ctx) {
  for (size_t i = 0; i < ctx.InputSize("X"); ++i) {
    ctx.SetInputGrad("X", ctx.OutputGrad("Out"), i);
  }
});

}  // namespace
}  // namespace oarlock
