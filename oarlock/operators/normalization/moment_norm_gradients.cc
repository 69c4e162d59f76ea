// The gradients of the operators that normalise by rows or groups of channels.

#include <numeric>
#include <vector>

#include "oarlock/operators/common/gradients.h"
#include "oarlock/operators/common/image.h"

namespace oarlock {
namespace {

// Sets the gradient of a scale or a bias that is applied in the shape `placed`.
void SetParameterGrad(const GradContext& ctx, const char* slot,
                      const Expr& terms, const Expr& placed) {
  ctx.SetInputGrad(slot, ReshapeLike(SumLike(terms, placed), ctx.Input(slot)));
}

// `to_lanes` rearranges X so that moments are along the last axis, and
// `from_lanes` back. `place` lines a parameter up with X.
template <typename ToLanes, typename FromLanes, typename Placer>
void SetNormGradients(const GradContext& ctx, const ToLanes& to_lanes,
                      const FromLanes& from_lanes, const Placer& place) {
  const Expr x = to_lanes(ctx.Input("X"));
  const Expr grad = ctx.OutputGrad("Y");
  const Standardization lanes(x, SumAlong(x, -1), ctx.Attr<float>("epsilon"));
  const bool is_instance = ctx.Type() == "instance_norm";
  const char* mean_slot = is_instance ? "SavedMean" : "Mean";
  const char* variance_slot = is_instance ? "SavedVariance" : "Variance";
  if (ctx.NeedsGrad("X")) {
    const Expr scaled =
        ctx.HasInput("Scale") ? grad * place(ctx.Input("Scale")) : grad;
    ctx.SetInputGrad("X", from_lanes(lanes.WithMomentGrads(
                              lanes.InputGrad(to_lanes(scaled)), ctx, mean_slot,
                              variance_slot, is_instance)));
  } else {
    // The moments depend on nothing else.
    for (const char* slot : {mean_slot, variance_slot}) {
      if (ctx.HasOutputGrad(slot)) ctx.OutputGrad(slot);
    }
  }
  if (ctx.NeedsGrad("Scale")) {
    SetParameterGrad(ctx, "Scale", grad * from_lanes(lanes.result),
                     place(ctx.Input("Scale")));
  }
  if (ctx.NeedsGrad("Bias")) {
    SetParameterGrad(ctx, "Bias", grad, place(ctx.Input("Bias")));
  }
}

// `parameter`, in the shape of the axes of `x` from `first` on.
Expr AsRow(const Expr& parameter, const Expr& x, int first) {
  const Expr shape =
      Apply("slice", {{"Input", Apply("shape64", {{"Input", x}})}},
            {{"axes", 0}, {"starts", first}, {"ends", x.dims().size()}});
  return Apply("reshape2", {{"X", parameter}, {"Shape", shape}},
               {{"allow_zero", true}});
}

void LayerNormGradient(const GradContext& ctx) {
  const Expr x = ctx.Input("X");
  const int first = x.dims().Axis(ctx.Attr<int>("begin_norm_axis"));
  const bool is_last = first == x.dims().size() - 1;
  SetNormGradients(
      ctx,
      [&](const Expr& whole) {
        return is_last ? whole : AsMatrix(whole, first);
      },
      [&](const Expr& rows) { return is_last ? rows : ReshapeLike(rows, x); },
      [&](const Expr& parameter) { return AsRow(parameter, x, first); });
}

// Moves axis `from` to place `to`.
Expr WithAxisMoved(const Expr& x, int from, int to) {
  if (from == to) return x;
  std::vector<int> order(x.dims().size());
  std::iota(order.begin(), order.end(), 0);
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, from);
  return Apply("transpose2", x, {{"axis", order}});
}

// instance_norm is the form that has a group for each channel.
void GroupNormGradient(const GradContext& ctx) {
  const Expr x = ctx.Input("X");
  const int rank = x.dims().size();
  const int channels = HasChannelsLast(ctx, "data_layout") ? rank - 1 : 1;
  // Both sizes are spelt out, since an empty batch does not imply a -1.
  const Expr means = ctx.Output(ctx.HasAttr("groups") ? "Mean" : "SavedMean");
  const Expr count = Apply("size", {{"Input", means}});
  const Expr length = Apply("size", {{"Input", x}}) /
                      Apply("elementwise_max", count, NumberLike(count, 1));
  const Expr channels_first = WithAxisMoved(x, channels, 1);
  SetNormGradients(
      ctx,
      [&](const Expr& whole) {
        return Apply("reshape2",
                     {{"X", WithAxisMoved(whole, channels, 1)},
                      {"ShapeTensor", count},
                      {"ShapeTensor", length}},
                     {{"allow_zero", true}});
      },
      [&](const Expr& lanes) {
        return WithAxisMoved(ReshapeLike(lanes, channels_first), 1, channels);
      },
      [&](const Expr& parameter) {
        return StartingAt(AsVector(parameter), channels, rank);
      });
}

void RmsNormGradient(const GradContext& ctx) {
  const Expr sum = ctx.Output("residual_out");
  const int first = sum.dims().Axis(ctx.Attr<int>("begin_norm_axis"));
  const auto row = [&](const char* slot) { return AsVector(ctx.Input(slot)); };
  const Expr x = AsMatrix(sum, first);
  const Expr grad = AsMatrix(ctx.OutputGrad("out"), first);
  const Expr squares = SumAlong(x * x, 1);
  const Expr inverse = Apply(
      "rsqrt", (squares / CountRatio(x, squares)) + ctx.Attr<float>("epsilon"));
  const Expr normal = x * inverse;
  const Expr scaled =
      ctx.HasInput("norm_weight") ? grad * row("norm_weight") : grad;
  const Expr sum_grad =
      ((scaled - (normal * MeanLike(scaled * normal, squares))) * inverse) +
      AsMatrix(ctx.OutputGrad("residual_out"), first);
  for (const char* slot : {"x", "residual"}) {
    ctx.SetInputGrad(slot, [&] { return ReshapeLike(sum_grad, sum); });
  }
  if (ctx.NeedsGrad("bias")) {
    SetParameterGrad(ctx, "bias", sum_grad, row("bias"));
  }
  if (ctx.NeedsGrad("norm_bias")) {
    SetParameterGrad(ctx, "norm_bias", grad, row("norm_bias"));
  }
  if (ctx.NeedsGrad("norm_weight")) {
    SetParameterGrad(ctx, "norm_weight", grad * normal, row("norm_weight"));
  }
}

REGISTER_OP_GRADIENT(layer_norm, LayerNormGradient);
REGISTER_OP_GRADIENT(group_norm, GroupNormGradient);
REGISTER_OP_GRADIENT(instance_norm, GroupNormGradient);
REGISTER_OP_GRADIENT(rms_norm, RmsNormGradient);

}  // namespace
}  // namespace oarlock
