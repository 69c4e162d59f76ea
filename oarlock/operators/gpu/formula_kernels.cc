// Elementwise operators whose slots or attributes are too irregular for
// REGISTER_OP_SOURCE.

#include <string>
#include <vector>

#include "absl/strings/substitute.h"
#include "oarlock/operators/gpu/gpu_map.h"

namespace oarlock {
namespace {

// Writes outputs, each by an expression of inputs that it knows as x, y and z.
class Formulas {
 public:
  Formulas(const ExecutionContext& ctx, const std::vector<const char*>& slots)
      : ctx_(ctx) {
    for (const char* slot : slots) {
      if (!ctx.HasInput(slot)) continue;
      AddOperand(GpuView::Of(*ctx.Input(slot)));
      dtype_ = ctx.Input(slot)->dtype();
    }
  }

  void AddOperand(const GpuView& view) { operands_.push_back(map_.Read(view)); }
  std::string Number(const Scalar& value) {
    return map_.Constant(value, dtype_);
  }
  std::string Attr(const char* name) { return Number(ctx_.Attr<float>(name)); }

  Launch Write(const char* slot, std::string_view expression) const {
    const Tensor* out = ctx_.Output(slot);
    if (out == nullptr) return [] {};
    GpuMap map = map_;
    const std::string value = map.Step(expression, operands_, dtype_);
    return map.Write(ctx_, value, out->dims(), GpuView::Of(*out));
  }

 private:
  const ExecutionContext& ctx_;
  GpuMap map_;
  std::vector<std::string> operands_;
  DataType dtype_ = DataType::kUndefined;
};

struct GpuRrelu : PreparedKernel<> {
  Launch Prepare(const ExecutionContext& ctx) const override {
    Formulas of(ctx, {"X"});
    const std::string slope = absl::Substitute(
        "(x < 0 ? $0 : T(1))",
        of.Number((ctx.Attr<float>("lower") + ctx.Attr<float>("upper")) / 2));
    return InOrder({of.Write("Noise", slope), of.Write("Out", "x * " + slope)});
  }
};

struct GpuBceLoss : PreparedKernel<> {
  Launch Prepare(const ExecutionContext& ctx) const override {
    return Formulas(ctx, {"X", "Label"})
        .Write("Out",
               "(y - 1) * Greatest<T>(log1p(-args.CheckedProbability(x)), "
               "-100) - y * Greatest<T>(log(x), -100)");
  }
};

struct GpuLogLoss : PreparedKernel<> {
  Launch Prepare(const ExecutionContext& ctx) const override {
    Formulas of(ctx, {"Predicted", "Labels"});
    return of.Write(
        "Loss", absl::Substitute("(y - 1) * log(1 - x + $0) - y * log(x + $0)",
                                 of.Attr("epsilon")));
  }
};

struct GpuHuberLoss : PreparedKernel<> {
  Launch Prepare(const ExecutionContext& ctx) const override {
    Formulas of(ctx, {"X", "Y"});
    const std::string loss =
        absl::Substitute("$0 <= $1 ? $0 * $0 / 2 : $1 * ($0 - $1 / 2)",
                         "Magnitude(y - x)", of.Attr("delta"));
    return InOrder({of.Write("Residual", "y - x"), of.Write("Out", loss)});
  }
};

struct GpuKlDivLoss : PreparedKernel<> {
  static std::string_view Unsupported(const ExecutionContext& ctx) {
    return ctx.Attr<std::string>("reduction") == "none" ? "" : "reductions";
  }
  Launch Prepare(const ExecutionContext& ctx) const override {
    return Formulas(ctx, {"X", "Target"})
        .Write("Loss", ctx.Attr<bool>("log_target")
                           ? "exp(y) * (y - x)"
                           : "y <= 0 ? T(0) : y * (log(y) - x)");
  }
};

struct GpuSigmoidCrossEntropy : PreparedKernel<> {
  static std::string_view Unsupported(const ExecutionContext& ctx) {
    return ctx.Attr<bool>("normalize") ? "normalize" : "";
  }
  Launch Prepare(const ExecutionContext& ctx) const override {
    Formulas of(ctx, {"X", "Label", "pos_weight"});
    const char* weight = ctx.HasInput("pos_weight") ? "z" : "1";
    return of.Write(
        "Out", absl::Substitute(
                   "trunc(y) == $0 ? T(0) : (x < 0 ? (1 - $1) - y : 1 - y) * x "
                   "+ $2 * log1p(exp(-Magnitude(x)))",
                   of.Number(ctx.Attr<int>("ignore_index")),
                   ctx.Attr<bool>("weighs_tail_only") ? "1" : weight, weight));
  }
};

struct GpuLabelSmooth : PreparedKernel<> {
  Launch Prepare(const ExecutionContext& ctx) const override {
    const DDim& dims = ctx.Input("X")->dims();
    Formulas of(ctx, {"X"});
    std::string prior = "y";
    if (ctx.HasInput("PriorDist")) {
      GpuView along_classes = {
          ctx.Input("PriorDist"), ctx.Input("X")->dtype(), {}};
      along_classes.strides[dims.size() - 1] = 1;
      of.AddOperand(along_classes);
    } else {
      prior = of.Number(1 / static_cast<double>(dims[dims.size() - 1]));
    }
    return of.Write("Out", absl::Substitute("(1 - $0) * x + $0 * $1",
                                            of.Attr("epsilon"), prior));
  }
};

REGISTER_GPU_KERNELS(rrelu, GpuRrelu, kWideFloatTypes);
REGISTER_GPU_KERNELS(bce_loss, GpuBceLoss, kWideFloatTypes);
REGISTER_GPU_KERNELS(log_loss, GpuLogLoss, kWideFloatTypes);
REGISTER_GPU_KERNELS(huber_loss, GpuHuberLoss, kWideFloatTypes);
REGISTER_GPU_KERNELS(kldiv_loss, GpuKlDivLoss, kWideFloatTypes);
REGISTER_GPU_KERNELS(sigmoid_cross_entropy_with_logits, GpuSigmoidCrossEntropy,
                     kWideFloatTypes);
REGISTER_GPU_KERNELS(label_smooth, GpuLabelSmooth, kWideFloatTypes);

}  // namespace
}  // namespace oarlock
