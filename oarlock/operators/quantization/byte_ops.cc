// Elementwise operators from quantised bytes to quantised bytes.

#include "oarlock/operators/elementwise.h"
#include "oarlock/operators/quantization/quantization.h"
#include "oarlock/operators/shape_rules.h"

namespace oarlock {
namespace {

template <bool kMultiplies>
class QuantizedArithmeticMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kByteTypes);
    AddTypeVar("U", kByteTypes);
    AddTypeVar("Q", kByteTypes);
    AddInput("X", "An operand; they broadcast together.").OfType("T");
    AddInput("Y", "An operand; they broadcast together.").OfType("U");
    AddOutput("Out", "The result for each element.").OfType("Q");
    AddDtypeAttr("dtype", "Q", "The dtype of Out.").InheritsFrom("X");
    for (const char* prefix : {"x", "y", "out"}) {
      AddQuantizationAttrs(*this, prefix);
    }
    AddClampAttrs(*this);
    AddComment(std::string("Dequantises X and Y, ") +
               (kMultiplies ? "multiplies" : "adds") +
               " them in float32, and quantises the result.");
  }
};

template <bool kMultiplies>
class QuantizedArithmeticKernel : public internal::MapKernel<> {
 public:
  static constexpr DataLayout kLayout = DataLayout::kAnyLayout;

  explicit QuantizedArithmeticKernel(const ExecutionContext& ctx) {
    const DataType dtype = ctx.Output("Out")->dtype();
    const kernels::ByteFormat out = FormatOf(ctx, "out", dtype);
    arithmetic_ = {kMultiplies, FormatOf(ctx, "x", ctx.GetInputDataType("X")),
                   FormatOf(ctx, "y", ctx.GetInputDataType("Y")), out.scale,
                   ClampedRangeOf(ctx, dtype)};
    arithmetic_.out.zero = out.zero;
  }

  Launch Prepare(const ExecutionContext& ctx) const override {
    return internal::PrepareMap(ctx.device_context<CPUDeviceContext>(),
                                internal::BroadcastOperands(ctx),
                                ctx.Output("Out"), {&Run, 1, 1}, &arithmetic_);
  }

  BoundLoop Loop(const ExecutionContext& /*ctx*/) const override {
    return {&Run, {std::shared_ptr<void>(), &arithmetic_}};
  }

 private:
  static void Run(const void* erased, const kernels::MapInputs& in, void* out,
                  int64_t count) {
    kernels::CombineBytes(
        *static_cast<const kernels::QuantizedArithmetic*>(erased), in[0], in[1],
        out, count);
  }

  kernels::QuantizedArithmetic arithmetic_ = {};
};

REGISTER_OP_WITHOUT_GRADIENT(quantized_add, BroadcastOp,
                             QuantizedArithmeticMaker<false>);
REGISTER_OP_KERNELS(quantized_add, QuantizedArithmeticKernel<false>,
                    kByteTypes);
REGISTER_OP_WITHOUT_GRADIENT(quantized_mul, BroadcastOp,
                             QuantizedArithmeticMaker<true>);
REGISTER_OP_KERNELS(quantized_mul, QuantizedArithmeticKernel<true>, kByteTypes);

class LookupBytesMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kByteTypes);
    AddTypeVar("Q", kByteTypes);
    AddInput("X", "The bytes.").OfType("T");
    AddInput("Table", "256 entries. A negative X counts from the end.")
        .OfType("Q");
    AddOutput("Out", "The entry for each byte.").OfType("Q");
    AddSample({{"X", {3, 70}}, {"Table", {256}}});
    AddComment("Any function of one quantised byte, such as an activation.");
  }
};

class LookupBytesOp : public UnchangedShapeOp {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    MatchInputDim(*ctx, "Table", {256});
    UnchangedShapeOp::InferShape(ctx);
  }
};

class LookupBytesKernel : public PreparedKernel<> {
 public:
  static constexpr DataLayout kLayout = DataLayout::kAnyLayout;

  Launch Prepare(const ExecutionContext& ctx) const override {
    return [x = ctx.Input("X"), table = ctx.Input("Table"),
            out = ctx.Output("Out"),
            cpu = &ctx.device_context<CPUDeviceContext>()] {
      cpu->ParallelFor(x->numel(), 1, [&](int64_t begin, int64_t end) {
        kernels::LookUpBytes(static_cast<const uint8_t*>(table->raw_data()),
                             static_cast<const uint8_t*>(x->raw_data()) + begin,
                             static_cast<uint8_t*>(out->raw_data()) + begin,
                             end - begin);
      });
    };
  }

  bool MayOverwrite(std::string_view slot) const override {
    return slot == "X";
  }
};

REGISTER_OP_WITHOUT_GRADIENT(lookup_bytes, LookupBytesOp, LookupBytesMaker);
REGISTER_OP_KERNELS(lookup_bytes, LookupBytesKernel, kByteTypes);

}  // namespace
}  // namespace oarlock
