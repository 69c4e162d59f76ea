#include <optional>
#include <string>

#include "oarlock/kernels/cpu/map.h"
#include "oarlock/kernels/random.h"
#include "oarlock/operators/common/gradients.h"
#include "oarlock/operators/gpu/gpu_map.h"
#include "oarlock/operators/shape_rules.h"
#include "oarlock/platform/random_stream.h"

namespace oarlock {
namespace {

class DropoutMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    MarkRandom();
    AddTypeVar("T", kFloatTypes);
    AddInput("X", "The operand.").OfType("T");
    AddInput("Seed", "One element. It and `seed` then decide what is dropped.")
        .OfType(kIndexTypes)
        .OnHost()
        .AsDispensable();
    AddOutput("Out", "The result for each element.").OfType("T");
    AddOutput("Mask", "1 where an element is kept. Empty if `is_test`.")
        .OfType(kTypes<uint8_t>)
        .AsDispensable();
    AddAttr<float>("dropout_prob", "The share that training drops.")
        .SetDefault(0.5F)
        .AddCustomChecker([](float share) {
          OARLOCK_ENFORCE(
              share >= 0 && share <= 1,
              errors::InvalidArgument("must be from 0 to 1, got %s", share));
        });
    AddAttr<std::string>("dropout_implementation",
                         "downgrade_in_infer multiplies by 1 - dropout_prob in "
                         "tests; upscale_in_train divides by it in training.")
        .SetDefault("downgrade_in_infer")
        .InEnum({"downgrade_in_infer", "upscale_in_train"});
    AddAttr<bool>("is_test", "Whether nothing is dropped.").SetDefault(false);
    AddAttr<bool>(
        "fix_seed",
        "Whether `seed` decides what is dropped, along with the pass of a loop "
        "and the step of a trainer.")
        .SetDefault(false);
    AddAttr<int64_t>("seed", "Counts with Seed or `fix_seed`.").SetDefault(0);
    AddSample({{"X", {4, 5}}}, {{"fix_seed", true}});
    AddComment("Sets elements to zero at random.");
  }
};

class DropoutOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    CheckOneElement(*ctx, "Seed");
    ctx->ShareDim("X", "Out");
    ctx->ShareLoD("X", "Out");
    ctx->SetOutputDim(
        "Mask", ctx->Attr<bool>("is_test") ? DDim{0} : ctx->GetInputDim("X"));
  }

  // What a seed drops must not depend on the layout.
  OpKernelType GetExpectedKernelType(
      const ExecutionContext& ctx) const override {
    OpKernelType type = OperatorWithKernel::GetExpectedKernelType(ctx);
    if (!ctx.Attr<bool>("is_test")) type.data_layout_ = DataLayout::kNCHW;
    return type;
  }
};

// The factor for the elements that are kept.
double DropoutFactor(const OpContext& ctx) {
  const double kept = 1.0 - ctx.Attr<float>("dropout_prob");
  const bool upscales =
      ctx.Attr<std::string>("dropout_implementation") == "upscale_in_train";
  if (ctx.Attr<bool>("is_test")) return upscales ? 1 : kept;
  return upscales && kept > 0 ? 1 / kept : 1;
}

template <typename T>
class DropoutKernel : public PreparedKernel<T> {
 public:
  static constexpr DataLayout kLayout = DataLayout::kAnyLayout;

  Launch Prepare(const ExecutionContext& ctx) const override {
    const Tensor* x = ctx.Input("X");
    Tensor* out = ctx.Output("Out");
    const auto* cpu = &ctx.device_context<CPUDeviceContext>();
    const auto scale = [factor =
                            static_cast<ComputeType<T>>(DropoutFactor(ctx))](
                           ComputeType<T> value) { return value * factor; };
    if (ctx.Attr<bool>("is_test")) {
      return [=] {
        kernels::MapDense(scale, out->data<T>(), x->numel(), x->data<T>());
      };
    }
    const Tensor* counter = ctx.Input("Seed");
    return [=, mask = ctx.Output("Mask"), count = x->numel(),
            is_seeded = ctx.Attr<bool>("fix_seed"),
            seed = static_cast<uint64_t>(ctx.Attr<int64_t>("seed")),
            least = static_cast<uint64_t>(ctx.Attr<float>("dropout_prob") *
                                          0x1p32)] {
      const uint64_t key =
          counter != nullptr
              ? seed
              : KeyOfDraw(is_seeded ? std::optional(seed) : std::nullopt);
      const int64_t run = counter == nullptr ? 0 : counter->at(0).To<int64_t>();
      const T* from = x->data<T>();
      T* to = out->data<T>();
      uint8_t* flags = mask == nullptr ? nullptr : mask->data<uint8_t>();
      // One draw serves four elements.
      cpu->ParallelFor((count + 3) / 4, 32, [&](int64_t begin, int64_t end) {
        for (int64_t draw = begin; draw < end; ++draw) {
          const auto words = kernels::Philox(
              key,
              {static_cast<uint32_t>(draw), static_cast<uint32_t>(draw >> 32),
               static_cast<uint32_t>(run), static_cast<uint32_t>(run >> 32)});
          for (int64_t i = 4 * draw; i < std::min(4 * (draw + 1), count); ++i) {
            const bool is_kept = words[i % 4] >= least;
            to[i] = static_cast<T>(
                is_kept ? scale(static_cast<ComputeType<T>>(from[i])) : 0);
            if (flags != nullptr) flags[i] = is_kept ? 1 : 0;
          }
        }
      });
    };
  }
};

class GpuDropoutKernel : public PreparedKernel<> {
 public:
  static constexpr DataLayout kLayout = DataLayout::kAnyLayout;
  static std::string_view Unsupported(const ExecutionContext& ctx) {
    return ctx.Attr<bool>("is_test") ? "" : "training";
  }

  Launch Prepare(const ExecutionContext& ctx) const override {
    const Tensor& x = *ctx.Input("X");
    GpuMap map;
    const std::string element = map.Read(GpuView::Of(x));
    const std::string factor = map.Constant(DropoutFactor(ctx), x.dtype());
    return map.Write(ctx, element + " * " + factor, x.dims(),
                     GpuView::Of(*ctx.Output("Out")));
  }
};

class DropoutGrad : public GradOpMaker {
 public:
  void Make(const GradContext& ctx) const override {
    const Expr grad = ctx.OutputGrad("Out") * DropoutFactor(ctx);
    ctx.SetInputGrad(
        "X",
        ctx.Attr<bool>("is_test")
            ? grad
            : WherePositive(CastTo(ctx.Output("Mask"), grad.dtype()), grad));
  }
};

REGISTER_OPERATOR(dropout, DropoutOp, DropoutMaker, DropoutGrad);
REGISTER_OP_KERNELS(dropout, DropoutKernel, kFloatTypes);
REGISTER_GPU_KERNELS(dropout, GpuDropoutKernel, kFloatTypes);

}  // namespace
}  // namespace oarlock
