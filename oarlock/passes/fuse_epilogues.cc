// Fuses a residual sum and a piecewise activation into the convolution or
// matmul before them, and a squeeze-and-excite gate into the 1x1 convolution
// after it.

#include "oarlock/operators/common/piecewise.h"
#include "oarlock/passes/linear_layers.h"
#include "oarlock/passes/sensitive_values.h"

namespace oarlock {
namespace {

// Unknown sizes may yet turn out to broadcast, which the kernels allow for.
bool LookAlike(const DDim& a, const DDim& b) {
  return a.has_rank() && b.has_rank() &&
         std::ranges::equal(a, b,
                            [](Dim x, Dim y) { return (x == 1) == (y == 1); });
}

void FuseResidual(Rewriter& rewriter, Place place, OpDesc* sum) {
  if (!LookAlike(rewriter.Dims(In(*sum)), rewriter.Dims(In(*sum, "Y"))) ||
      rewriter.Var(Out(*sum)).lod_level > 0) {
    return;
  }
  for (const auto& [one, other] : kEitherWay) {
    auto layer = LinearLayer::Producing(rewriter, In(*sum, one), place);
    if (!layer || layer->has_residual() || layer->has_activation() ||
        rewriter.Var(layer->result()).lod_level > 0) {
      continue;
    }
    layer->Activate();
    layer->op.inputs["Residual"] = {In(*sum, other)};
    return std::move(*layer).Replace(rewriter, sum, Out(*sum));
  }
}

// Whether `gate` has, in every run, one pixel for each image of `x`.
bool IsGateOf(const Rewriter& rewriter, std::string gate, const std::string& x,
              int axis, Place place) {
  constexpr int kMostSteps = 8;
  const DDim& dims = rewriter.Dims(gate);
  if (dims.size() != 4 || !dims[axis].is_known() ||
      dims[axis] != rewriter.Dims(x)[axis] ||
      dims.Slice(1, 4).numel() != dims[axis]) {
    return false;
  }
  for (int step = 0; step < kMostSteps && gate != x; ++step) {
    const OpDesc* op = rewriter.Producer(gate);
    if (op == nullptr) return false;
    const auto conv = LinearLayer::Of(rewriter, *op, place);
    if (conv && !conv->is_matmul() && !conv->has_residual()) {
      gate = In(*op, "Input");
    } else if (rewriter.Is(*op,
                           {"pool2d", "sigmoid", "swish", "silu", "gelu"}) ||
               (rewriter.Is(*op, {"reduce_mean"}) &&
                AttrOf<bool>(*op, "keep_dim") &&
                rewriter.Dims(Out(*op))[0] == rewriter.Dims(In(*op))[0])) {
      gate = In(*op);
    } else {
      return false;
    }
  }
  return gate == x;
}

void FuseGate(Rewriter& rewriter, Place place, LinearLayer conv, OpDesc* op) {
  const OpDesc* gating =
      rewriter.FusibleProducer(In(conv.op, "Input"), {"elementwise_mul"});
  if (gating == nullptr || conv.op.inputs.contains("Gate")) return;
  for (const auto& [one, other] : kEitherWay) {
    const std::string& x = In(*gating, one);
    if (rewriter.Dims(x).size() != 4 ||
        !IsGateOf(rewriter, In(*gating, other), x, conv.axis, place)) {
      continue;
    }
    conv.Activate();
    conv.op.inputs["Input"] = {x};
    conv.op.inputs["Gate"] = {In(*gating, other)};
    return rewriter.Replace(op, std::move(conv.op));
  }
}

bool FuseEpilogues(Program* program, Place place) {
  Rewriter rewriter(program);
  const auto sensitive = FindSensitiveValues(rewriter, *program);
  return rewriter.Run([&](OpDesc& op) {
    if (rewriter.Is(op, {"elementwise_add"})) {
      return FuseResidual(rewriter, place, &op);
    }
    if (const auto activation = ActivationOf(rewriter, op)) {
      auto layer = LinearLayer::Producing(rewriter, In(op), place);
      if (!layer || layer->has_activation()) return;
      layer->Activate();
      layer->op.attrs["activation"] = ToAttribute(*activation);
      return std::move(*layer).Replace(rewriter, &op, Out(op));
    }
    auto layer = LinearLayer::Of(rewriter, op, place);
    // The gate goes into the weights, which rounds differently.
    if (layer && IsPointwise(rewriter, *layer) &&
        !sensitive.contains(layer->result())) {
      FuseGate(rewriter, place, *std::move(layer), &op);
    }
  });
}

REGISTER_PASS(fuse_epilogues, 500, FuseEpilogues);

}  // namespace
}  // namespace oarlock
