// Between floats and the integers that stand for them: x = (q - zero) * scale.

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <vector>

#include "oarlock/autodiff/gradient.h"
#include "oarlock/kernels/cpu/map/map_chain.h"
#include "oarlock/operators/elementwise.h"
#include "oarlock/operators/quantization/quantization.h"
#include "oarlock/operators/shape_rules.h"

namespace oarlock {
namespace {

constexpr DataTypeSet kQuantizedTypes =
    kByteTypes | kFourBitTypes | kTypes<int16_t, uint16_t>;
constexpr DataTypeSet kDequantizedTypes = kQuantizedTypes | kTypes<int32_t>;
constexpr std::array kAffineSlots = {"X", "Scale", "ZeroPoint"};

void AddScaleAndZeroPoint(OpProtoAndCheckerMaker& maker) {
  maker.AddInput("Scale", "The size of one step. It broadcasts.")
      .OfType(DataType::kFloat32);
  maker.AddInput("ZeroPoint", "The value that stands for 0. It broadcasts.")
      .OfType(DataType::kFloat32)
      .NoGradient();
}

class AffineQuantizeMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kTypes<float>);
    AddTypeVar("Q", kQuantizedTypes);
    AddInput("X", "The numbers.").OfType("T");
    AddScaleAndZeroPoint(*this);
    AddOutput("Out", "The integers.").OfType("Q");
    AddDtypeAttr("dtype", "Q", "The dtype of Out.")
        .SetDefault(DataType::kUInt8);
    AddClampAttrs(*this);
    AddComment(
        "round(X / Scale) + ZeroPoint, with ties to even. It saturates, and "
        "NaN gives the least value.");
  }
};

class AffineDequantizeMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("Q", kDequantizedTypes);
    RefuseTypes(kTypes<int64_t, uint32_t, uint64_t>,
                "No format quantises to them.");
    AddInput("X", "The integers.").OfType("Q");
    AddScaleAndZeroPoint(*this);
    AddOutput("Out", "The numbers.").OfType(DataType::kFloat32);
    AddComment("(X - ZeroPoint) * Scale.");
  }
};

class AffineOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const DDim x = ctx->GetInputDim("X");
    const DDim out =
        BroadcastDims(x, BroadcastDims(ctx->GetInputDim("Scale"),
                                       ctx->GetInputDim("ZeroPoint")));
    ctx->SetOutputDim("Out", out);
    if (x.size() == out.size()) ctx->ShareLoD("X", "Out");
  }
};

// Its operands differ in size, so it runs as a chain of one step.
class AffineKernelBase : public internal::MapKernel<> {
 public:
  static constexpr DataLayout kLayout = DataLayout::kAnyLayout;

  Launch Prepare(const ExecutionContext& ctx) const final {
    const Tensor* out = ctx.Output("Out");
    std::vector<const Tensor*> tensors;
    std::vector<Strides> strides;
    for (const char* slot : kAffineSlots) {
      const Tensor& input = *tensors.emplace_back(ctx.Input(slot));
      strides.push_back(
          internal::LinedUp(input, out->dims().size() - input.dims().size())
              .strides);
    }
    tensors.push_back(out);
    strides.push_back(out->strides());
    std::vector<kernels::ChainOperand> operands;
    for (const kernels::StridedSpace& space :
         kernels::MapChain::SpacesOf(out->dims(), out->strides(), strides)) {
      operands.push_back(
          {space, static_cast<int>(SizeOf(tensors[operands.size()]->dtype()))});
    }
    const BoundLoop loop = Loop(ctx);
    const kernels::MapChain chain(3, {{loop.run,
                                       loop.functor.get(),
                                       {0, 1, 2},
                                       operands.back().element_size}});
    return [loop, chain, tensors, operands,
            cpu = &ctx.device_context<CPUDeviceContext>()]() mutable {
      for (size_t i = 0; i < tensors.size(); ++i) {
        operands[i].data = tensors[i]->raw_data();
      }
      chain.Run(*cpu, operands);
    };
  }
};

const float* FloatsOf(const void* data) {
  return static_cast<const float*>(data);
}

template <typename Q>
void QuantizeRun(const void* erased, const kernels::MapInputs& in, void* out,
                 int64_t count) {
  const auto& range = *static_cast<const kernels::ByteRange*>(erased);
  if constexpr (kByteTypes.contains(kDataTypeOf<Q>)) {
    kernels::QuantizeEach(FloatsOf(in[0]), FloatsOf(in[1]), FloatsOf(in[2]),
                          range.low, range.high, out, count);
  } else {
    const auto quantize = [low = static_cast<float>(range.low),
                           high = static_cast<float>(range.high)](
                              float x, float scale, float zero) {
      // Adding this rounds to a whole number, in a way that vectorises.
      constexpr float kShift = 0x1.8p23F;
      const auto round = [](float value) { return (value + kShift) - kShift; };
      const float q = round(round(x / scale) + zero);
      return static_cast<int>(std::min(q > low ? q : low, high));
    };
    // Four bits are stored in a byte, sign-extended.
    using Stored = std::conditional_t<sizeof(Q) == 1, int8_t, Q>;
    kernels::MapDense(quantize, static_cast<Stored*>(out), count,
                      FloatsOf(in[0]), FloatsOf(in[1]), FloatsOf(in[2]));
  }
}

class AffineQuantizeKernel : public AffineKernelBase {
 public:
  BoundLoop Loop(const ExecutionContext& ctx) const override {
    const DataType dtype = ctx.Output("Out")->dtype();
    BoundLoop loop = {nullptr, std::make_shared<kernels::ByteRange>(
                                   ClampedRangeOf(ctx, dtype))};
    ForEachDataType<kQuantizedTypes.bits>([&]<typename Q>() {
      if (dtype == kDataTypeOf<Q>) loop.run = &QuantizeRun<Q>;
    });
    return loop;
  }
};

template <typename Q>
class AffineDequantizeKernel : public AffineKernelBase {
 public:
  BoundLoop Loop(const ExecutionContext& /*ctx*/) const override {
    return {&Run, nullptr};
  }

 private:
  static void Run(const void* /*functor*/, const kernels::MapInputs& in,
                  void* out, int64_t count) {
    if constexpr (kByteTypes.contains(kDataTypeOf<Q>)) {
      kernels::DequantizeEach(in[0], std::is_signed_v<Q>, FloatsOf(in[1]),
                              FloatsOf(in[2]), static_cast<float*>(out), count);
    } else {
      kernels::MapDense(
          [](auto q, float scale, float zero) {
            return (Cast<float>(q) - zero) * scale;
          },
          static_cast<float*>(out), count, static_cast<const Q*>(in[0]),
          FloatsOf(in[1]), FloatsOf(in[2]));
    }
  }
};

REGISTER_OP_WITHOUT_GRADIENT(affine_quantize, AffineOp, AffineQuantizeMaker);
REGISTER_OP_KERNELS(affine_quantize, AffineQuantizeKernel, float);
REGISTER_OP_SOURCE(cuda, affine_quantize, [](SourceContext& ctx) {
  const kernels::ByteRange range =
      ClampedRangeOf(ctx, ctx.Output("Out")->dtype());
  return "fmin(fmax(rint(rint(x / y) + z), " + ctx.Constant(range.low) + "), " +
         ctx.Constant(range.high) + ")";
});

REGISTER_OPERATOR(affine_dequantize, AffineOp, AffineDequantizeMaker);
REGISTER_OP_KERNELS(affine_dequantize, AffineDequantizeKernel,
                    kDequantizedTypes);
REGISTER_OP_SOURCE(cuda, affine_dequantize, "(x - z) * y");
REGISTER_OP_GRADIENT(affine_dequantize, [](const GradContext& ctx) {
  const Expr steps =
      Apply("cast", ctx.Input("X"), {{"out_dtype", DataType::kFloat32}}) -
      ctx.Input("ZeroPoint");
  ctx.SetInputGrad("Scale",
                   SumLike(ctx.OutputGrad("Out") * steps, ctx.Input("Scale")));
});

class DynamicQuantizeMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kTypes<float>);
    AddInput("X", "The numbers.").OfType("T");
    AddOutput("Out", "The integers.").OfType(DataType::kUInt8);
    AddOutput("Scale", "The size of one step, 0-D.").OfType(DataType::kFloat32);
    AddOutput("ZeroPoint", "The value that stands for 0, 0-D.")
        .OfType(DataType::kUInt8);
    AddComment(
        "Quantises to the range of X, widened to hold 0. The scale is 1 if all "
        "are 0.");
  }
};

class DynamicQuantizeOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    ctx->ShareDim("X", "Out");
    ctx->ShareLoD("X", "Out");
    ctx->SetOutputDim("Scale", {});
    ctx->SetOutputDim("ZeroPoint", {});
  }
};

class DynamicQuantizeKernel : public PreparedKernel<float> {
 public:
  static constexpr DataLayout kLayout = DataLayout::kAnyLayout;

  Launch Prepare(const ExecutionContext& ctx) const override {
    using Range = std::array<float, 2>;
    constexpr int64_t kPart = 1 << 13;
    const int64_t count = ctx.Input("X")->numel();
    const int64_t parts = kernels::CeilDiv(count, kPart);
    return [=, x = ctx.Input("X"), out = ctx.Output("Out"),
            scale = ctx.Output("Scale"), zero = ctx.Output("ZeroPoint"),
            cpu = &ctx.device_context<CPUDeviceContext>(),
            workspace = ctx.Workspace(parts * sizeof(Range))] {
      const auto size_of = [&](int64_t part) {
        return std::min(kPart, count - (part * kPart));
      };
      auto* ranges = static_cast<Range*>(workspace->raw_data());
      cpu->ParallelFor(parts, kPart / 2, [&](int64_t part, int64_t end) {
        for (; part < end; ++part) {
          ranges[part] = kernels::RangeWithZero(
              x->data<float>() + (part * kPart), size_of(part));
        }
      });
      float least = 0;
      float most = 0;
      for (const Range& range : std::span(ranges, parts)) {
        least = std::min(least, range[0]);
        most = std::max(most, range[1]);
      }
      const float step = most == least ? 1 : (most - least) / 255;
      const auto origin = Cast<uint8_t>(std::nearbyint(-least / step));
      *scale->data<float>() = step;
      *zero->data<uint8_t>() = origin;
      cpu->ParallelFor(parts, kPart, [&](int64_t part, int64_t end) {
        for (; part < end; ++part) {
          kernels::QuantizeAll(
              x->data<float>() + (part * kPart), step, {origin, 0, 255},
              out->data<uint8_t>() + (part * kPart), size_of(part));
        }
      });
    };
  }
};

REGISTER_OP_WITHOUT_GRADIENT(dynamic_quantize, DynamicQuantizeOp,
                             DynamicQuantizeMaker);
REGISTER_OP_CPU_KERNEL(dynamic_quantize, DynamicQuantizeKernel);

}  // namespace
}  // namespace oarlock
