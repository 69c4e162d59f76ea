#include <algorithm>

#include "oarlock/operators/creation/creation.h"

namespace oarlock {
namespace {

class EyeOpMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    DeclareTypedOutput(this, kEveryType, "The matrix.");
    AddAttr<int64_t>("num_rows", "How many rows.").EqualGreaterThan(0);
    AddAttr<int64_t>("num_columns", "How many columns; -1 makes it square.")
        .SetDefault(-1)
        .EqualGreaterThan(-1);
    AddComment("Makes a matrix with ones on its diagonal and zeros elsewhere.");
  }
};

class EyeOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const int64_t rows = ctx->Attr<int64_t>("num_rows");
    const int64_t columns = ctx->Attr<int64_t>("num_columns");
    ctx->SetOutputDim("Out", {rows, columns == -1 ? rows : columns});
  }
};

template <typename Device, typename T>
class EyeKernel : public PreparedKernel<T> {
 public:
  Launch Prepare(const ExecutionContext& ctx) const override {
    Tensor* out = ctx.Output("Out");
    const int64_t rows = out->dims()[0];
    const int64_t columns = out->dims()[1];
    return [=, device = &ctx.device_context<Device>()] {
      kernels::Fill(*device, Cast<T>(0), out->data<T>(), rows * columns);
      kernels::FillStrided(*device, Cast<T>(1), out->data<T>(),
                           std::min(rows, columns), columns + 1);
    };
  }
};

REGISTER_OP_WITHOUT_GRADIENT(eye, EyeOp, EyeOpMaker);
REGISTER_OP_KERNELS(eye, EyeKernel, kEveryType);

}  // namespace
}  // namespace oarlock
