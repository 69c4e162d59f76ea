#include <algorithm>
#include <string>
#include <vector>

#include "oarlock/framework/op_registry.h"
#include "oarlock/operators/quantization/gguf_blocks.h"
#include "oarlock/operators/shape_rules.h"

namespace oarlock {
namespace {

class DequantizePackedMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kTypes<uint8_t>);
    AddInput("X", "The bytes of the blocks, as a list.").OfType("T");
    AddOutput("Out", "Their elements.").OfType(kTypes<float>);
    std::vector<std::string> names;
    for (const BlockFormat& format : GgufFormats()) {
      names.emplace_back(format.name);
    }
    AddAttr<std::string>("format", "How a block is encoded.").InEnum(names);
    AddAttr<std::vector<int64_t>>("shape",
                                  "That of Out, whose rows are whole blocks.")
        .EqualGreaterThan(0);
    AddSample({{"X", {36}}}, {{"format", "gguf:q4_0"}, {"shape", {2, 32}}});
    AddComment("Decodes quantised blocks. Paddle lacks it.");
  }
};

const BlockFormat& BlockFormatOf(const OpContext& ctx) {
  return *std::ranges::find(GgufFormats(), ctx.Attr<std::string>("format"),
                            &BlockFormat::name);
}

class DequantizePackedOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const BlockFormat& format = BlockFormatOf(*ctx);
    const DDim dims(ctx->Attr<std::vector<int64_t>>("shape"));
    OARLOCK_ENFORCE(
        !dims.empty() && dims[dims.size() - 1] % format.elements == 0,
        errors::InvalidArgument("shape %s must end in a multiple of %d", dims,
                                format.elements));
    Dim bytes = dims.numel() / format.elements;
    MatchInputDim(*ctx, "X", {bytes *= format.bytes});
    ctx->SetOutputDim("Out", dims);
  }
};

class DequantizePackedKernel : public PreparedKernel<uint8_t> {
 public:
  Launch Prepare(const ExecutionContext& ctx) const override {
    return [format = BlockFormatOf(ctx), x = ctx.Input("X"),
            out = ctx.Output("Out"),
            cpu = &ctx.device_context<CPUDeviceContext>()] {
      const auto* from = x->data<uint8_t>();
      auto* to = out->data<float>();
      cpu->ParallelFor(x->numel() / format.bytes, format.elements,
                       [&](int64_t begin, int64_t end) {
                         for (int64_t i = begin; i < end; ++i) {
                           format.decode(from + (i * format.bytes),
                                         to + (i * format.elements));
                         }
                       });
    };
  }
};

REGISTER_OP_WITHOUT_GRADIENT(dequantize_packed, DequantizePackedOp,
                             DequantizePackedMaker);
REGISTER_OP_CPU_KERNEL(dequantize_packed, DequantizePackedKernel);

}  // namespace
}  // namespace oarlock
