#include <algorithm>
#include <cstring>

#include "oarlock/framework/op_registry.h"
#include "oarlock/operators/shape_rules.h"

namespace oarlock {
namespace {

constexpr DataTypeSet kWholeByteTypes = kEveryType - kTypes<int4, uint4>;

class BitcastMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kWholeByteTypes);
    AddInput("X", "Any tensor.").OfType("T");
    AddOutput("Out", "Its bits.").OfType(kWholeByteTypes);
    AddAttr<int>("dtype", "One of the same size, or -1 for that of X.")
        .SetDefault(-1);
    AddComment(
        "Takes each element's bits for another dtype's. A bool is true if any "
        "is set.");
  }
};

struct BitcastType : VarTypeInference {
  void operator()(InferVarTypeContext* ctx) const override {
    const DataType from = ctx->GetInputDataType("X");
    const int code = ctx->Attr<int>("dtype");
    const DataType to = code == -1 ? from : DataTypeFromCode(code);
    OARLOCK_ENFORCE(
        kWholeByteTypes.contains(to) && SizeOf(from) == SizeOf(to),
        errors::InvalidArgument("%s and %s differ in size", from, to));
    ctx->SetOutputDataType("Out", to);
  }
};

class BitcastKernel : public OpKernel<void> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    const Tensor& x = *ctx.Input("X");
    Tensor* out = ctx.Output("Out");
    const auto* bytes = static_cast<const uint8_t*>(x.raw_data());
    if (out->dtype() == DataType::kBool) {
      std::transform(bytes, bytes + x.numel(), out->data<bool>(),
                     [](uint8_t byte) { return byte != 0; });
    } else {
      std::copy_n(bytes, x.byte_size(), static_cast<uint8_t*>(out->raw_data()));
    }
  }
};

REGISTER_OP_WITHOUT_GRADIENT(bitcast, UnchangedShapeOp, BitcastMaker,
                             BitcastType);
REGISTER_OP_KERNELS(bitcast, BitcastKernel, kWholeByteTypes);

}  // namespace
}  // namespace oarlock
