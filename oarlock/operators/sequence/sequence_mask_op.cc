#include <algorithm>
#include <cmath>

#include "oarlock/operators/common/integer_arguments.h"

namespace oarlock {
namespace {

constexpr DataTypeSet kLengthTypes =
    kIndexTypes | kWideFloatTypes | kTypes<uint64_t>;

class SequenceMaskMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kLengthTypes);
    AddTypeVar("U", kEveryType);
    AddInput("X", "Lengths.").OfType("T");
    DeclareIntInput(this, "MaxLenTensor", "maxlen");
    AddOutput("Y", "The shape of X, and then the positions.").OfType("U");
    AddAttr<int>(
        "maxlen",
        "How many positions there are. If negative, the greatest of X.")
        .SetDefault(-1);
    AddDtypeAttr("out_dtype", "U", "The dtype of Y.")
        .SetDefault(DataType::kInt64);
    AddSample({{"X", {2, 2}, {1, 3, 0, 2}}}, {{"maxlen", 4}});
    AddComment("1 at each position below a length, and 0 at the others.");
  }
};

class SequenceMaskOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    DDim dims = ctx->GetInputDim("X");
    dims.push_back(IntArgument(*ctx, "MaxLenTensor", "maxlen").dim());
    ctx->SetOutputDim("Y", dims);
  }
};

class SequenceMaskKernel : public OpKernel<void> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    const Tensor& x = *ctx.Input("X");
    Tensor& mask = *ctx.Output("Y");
    const int64_t rows = x.numel();
    const auto length = [&](int64_t row) { return x.at(row).To<double>(); };
    int64_t width = IntArgument(ctx, "MaxLenTensor", "maxlen");
    if (width < 0) {
      width = 0;
      for (int64_t row = 0; row < rows; ++row) {
        width = std::max(width, Cast<int64_t>(length(row)));
      }
    }
    DDim dims = x.dims();
    dims.push_back(width);
    VisitDataType(mask.dtype(), [&]<typename U>() {
      U* out = mask.mutable_data<U>(dims, CPUPlace());
      for (int64_t row = 0; row < rows; ++row, out += width) {
        const int64_t ones = std::clamp<int64_t>(
            Cast<int64_t>(std::ceil(length(row))), 0, width);
        std::fill_n(std::fill_n(out, ones, Cast<U>(1)), width - ones,
                    Cast<U>(0));
      }
    });
  }
};

REGISTER_OP_WITHOUT_GRADIENT(sequence_mask, SequenceMaskOp, SequenceMaskMaker);
REGISTER_OP_KERNELS(sequence_mask, SequenceMaskKernel, kLengthTypes);

}  // namespace
}  // namespace oarlock
