#include <algorithm>
#include <cstdint>

#include "oarlock/autodiff/gradient.h"
#include "oarlock/framework/op_registry.h"
#include "oarlock/operators/shape_rules.h"

namespace {

class Maker : public oarlock::OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", oarlock::kNumberTypes);
    AddInput("X", "Rows, along the last axis.").OfType("T");
    AddInput("Length", "One element: the new length of a row.")
        .OfType(oarlock::kIndexTypes)
        .DecidesShape();
    AddOutput("Out", "The rows, cut or padded.").OfType("T");
    AddAttr<oarlock::Scalar>("padding", "Lengthens a row.").SetDefault(0);
    AddComment("Cuts or pads each row of X to a given length.");
  }
};

class Op : public oarlock::OperatorWithKernel {
 public:
  void InferShape(oarlock::InferShapeContext* ctx) const override {
    oarlock::DDim dims = ctx->GetInputDim("X");
    OARLOCK_ENFORCE(!dims.empty(),
                    oarlock::errors::InvalidArgument("X must have an axis"));
    dims[dims.size() - 1] = oarlock::ReadSize(*ctx, "Length");
    ctx->SetOutputDim("Out", dims);
  }
};

template <typename T>
class Kernel : public oarlock::OpKernel<T> {
 public:
  void Compute(const oarlock::ExecutionContext& ctx) const override {
    const oarlock::Tensor& x = *ctx.Input("X");
    oarlock::Tensor& out = *ctx.Output("Out");
    const T padding = ctx.Attr<oarlock::Scalar>("padding").To<T>();
    const int last = x.dims().size() - 1;
    const int64_t old_length = x.dims()[last];
    const int64_t length = out.dims()[last];
    const int64_t kept = std::min(old_length, length);

    ctx.device_context<oarlock::CPUDeviceContext>().ParallelFor(
        out.numel() / length, /*cost=*/length, [&](int64_t begin, int64_t end) {
          for (int64_t row = begin; row < end; ++row) {
            T* to = out.data<T>() + (row * length);
            std::copy_n(x.data<T>() + (row * old_length), kept, to);
            std::fill(to + kept, to + length, padding);
          }
        });
  }
};

// Fitting the gradient back to the old length pads it with zeros.
class Grad : public oarlock::GradOpMaker {
 public:
  void Make(const oarlock::GradContext& ctx) const override {
    const oarlock::Expr shape =
        oarlock::Apply("shape", {{"Input", ctx.Input("X")}});
    const oarlock::Expr length = oarlock::Apply(
        "slice", {{"Input", shape}},
        {{"axes", {0}}, {"starts", {-1}}, {"ends", {INT32_MAX}}});
    ctx.SetInputGrad("X",
                     oarlock::Apply("fit_length", {{"X", ctx.OutputGrad("Out")},
                                                   {"Length", length}}));
  }
};

REGISTER_OPERATOR(fit_length, Op, Maker, Grad);
REGISTER_OP_KERNELS(fit_length, Kernel, oarlock::kNumberTypes);

}  // namespace
