// Convolutions, pooling, products, normalisations, sampling and recurrence.

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "oarlock/formats/import/widened.h"
#include "oarlock/formats/pir/rules.h"

namespace oarlock::formats::pir {
namespace {

constexpr std::pair kLayout = {"data_format", "data_layout"};
constexpr std::pair kKsize = {"kernel_size", "ksize"};

Mapping Convolution(const char* name) {
  return {name, name, {"Input", "Filter"}};
}
Mapping TransposedConvolution(const char* name) {
  return {name, name, {"Input", "Filter", "output_size"}};
}
Mapping Interpolation(const char* name, const char* type) {
  return {name, type, {"X", "OutSize", "SizeTensor", "Scale"}, {kLayout}};
}

PIR_MAPPINGS(
    Convolution("conv2d"), Convolution("depthwise_conv2d"),
    Convolution("conv3d"), Convolution("conv3d_transpose"),
    TransposedConvolution("conv2d_transpose"),
    TransposedConvolution("depthwise_conv2d_transpose"),
    {"conv2d_transpose_bias",
     "conv2d_transpose",
     {"Input", "Filter", "Bias", "output_size"}},
    {"depthwise_conv2d_bias", "depthwise_conv2d", {"Input", "Filter", "Bias"}},
    {"depthwise_conv3d_bias", "conv3d", {"Input", "Filter", "Bias"}},
    {"deformable_conv",
     "deformable_conv",
     {"Input", "Offset", "Filter", "Mask"},
     {{"im2col_step", ""}}},
    {"pool2d", "pool2d", {"X", "ksize"}}, {"pool3d", "pool3d", {"X"}, {kKsize}},
    {"lp_pool2d",
     "lp_pool2d",
     {"X", "ksize"},
     {kKsize, {"exclusive", ""}, {"pooling_type", ""}}},
    {"max_pool2d_with_index", "max_pool2d_with_index", {"X"}, {kKsize}},
    {"max_pool3d_with_index", "max_pool3d_with_index", {"X"}, {kKsize}},
    {"unpool",
     "unpool",
     {"X", "Indices", "output_size|OutputSize"},
     {{"padding", "paddings"}}},
    {"unpool3d", "unpool3d", {"X", "Indices"}}, {"unfold", "unfold", {"X"}},
    {"fold", "fold", {"X"}}, {"pixel_shuffle", "pixel_shuffle", {"X"}},
    {"pixel_unshuffle", "pixel_unshuffle", {"X"}},
    {"shuffle_channel", "shuffle_channel", {"X"}},
    {"channel_shuffle", "channel_shuffle", {"X"}},
    {"temporal_shift", "temporal_shift", {"X"}},
    {"matmul",
     "matmul_v2",
     {"X", "Y"},
     {{"transpose_x", "trans_x"}, {"transpose_y", "trans_y"}}},
    {"bmm", "bmm", {"X", "Y"}}, {"mv", "mv", {"X", "Vec"}},
    {"dot", "dot", {"X", "Y"}},
    {"addmm",
     "addmm",
     {"Input", "X", "Y"},
     {{"alpha", "Alpha"}, {"beta", "Beta"}}},
    {"fc", "fc", {"Input", "W", "Bias"}},
    {"embedding", "lookup_table_v2", {"Ids", "W"}, {{"sparse", ""}}},
    {"embedding_with_scaled_gradient", "lookup_table_v2", {"Ids", "W"}},
    {"softmax", "softmax", {"X"}}, {"log_softmax", "log_softmax", {"X"}},
    {"prelu", "prelu", {"X", "Alpha"}}, {"maxout", "maxout", {"X"}},
    {"lrn", "lrn", {"X"}},
    {"affine_channel", "affine_channel", {"X", "Scale", "Bias"}},
    Interpolation("nearest_interp", "nearest_interp_v2"),
    Interpolation("linear_interp", "linear_interp_v2"),
    Interpolation("bilinear_interp", "bilinear_interp_v2"),
    Interpolation("trilinear_interp", "trilinear_interp_v2"),
    Interpolation("bicubic_interp", "bicubic_interp_v2"),
    Interpolation("legacy_nearest_interp", "nearest_interp"),
    Interpolation("legacy_bilinear_interp", "bilinear_interp"));

// Paddle 2 breaks ties away from zero, and Paddle 3 toward the even pixel.
PIR_RULE(grid_sample) {
  const auto mode = op.Attr<std::string>("mode");
  op.Map({"grid_sample", "grid_sampler", {"X", "Grid"}},
         {{"mode", mode == "nearest" ? "nearest_even" : mode}});
}

PIR_RULE(affine_grid) {
  op.Map({"affine_grid", "affine_grid", {"Theta", ""}}, {},
         {{"OutputShape", op.Ints(1)}});
}

PIR_RULE(linear_v2) {
  op.Set(Binary("matmul_v2", op.In(0), op.In(1),
                {{"trans_y", op.Attr<bool>("transpose_weight", false)}}) +
         op.In(2));
}

PIR_RULE(baddbmm) {
  op.Set((Binary("bmm", op.In(1), op.In(2)) * op.Attr<float>("alpha")) +
         (op.In(0) * op.Attr<float>("beta")));
}

// x * weight[k] * y, for each k.
PIR_RULE(bilinear) {
  const Operand left = Binary("matmul_v2", op.In(0), op.In(2));
  const Operand sums =
      Transpose(Unary("reduce_sum", left * op.In(1), {{"dim", 2}}), {1, 0});
  op.Set(op.Optional(3) ? sums + op.In(3) : sums);
}

// A half-precision X may come with float32 parameters.
void Normalize(Translation& op, const char* type,
               const std::vector<const char*>& parameters) {
  const Operand x = Widened(op.In(0));
  SlotInputs inputs = {{"X", x}};
  for (const char* slot : parameters)
    inputs.emplace_back(slot, CastTo(op.Optional(inputs.size()), x.dtype));
  const Operand y = op.Map(
      {type, type, std::vector<const char*>(inputs.size(), ""), {kLayout}}, {},
      inputs);
  op.Set(CastTo(y, op.In(0).dtype));
}

PIR_RULE(batch_norm) {
  Normalize(op, "batch_norm", {"Mean", "Variance", "Scale", "Bias"});
}
PIR_RULE(sync_batch_norm) { Translate_batch_norm(op); }
PIR_RULE(layer_norm) { Normalize(op, "layer_norm", {"Scale", "Bias"}); }
PIR_RULE(group_norm) { Normalize(op, "group_norm", {"Scale", "Bias"}); }
PIR_RULE(instance_norm) { Normalize(op, "instance_norm", {"Scale", "Bias"}); }

PIR_RULE(fused_rms_norm_quant) {
  op.Map({"fused_rms_norm_quant",
          "rms_norm",
          {"x", "bias", "residual", "norm_weight", "norm_bias"},
          {{"quant_round_type", ""},
           {"quant_max_bound", ""},
           {"quant_min_bound", ""}}});
}

void NormalizeLastAxes(Translation& op, int64_t count) {
  const Operand x = Widened(op.In(0));
  const Operand y = Op(
      "rms_norm", {{"x", x}, {"norm_weight", CastTo(op.Optional(1), x.dtype)}},
      {{"epsilon", op.Attr<float>("epsilon")}, {"begin_norm_axis", -count}});
  op.Set(CastTo(y, op.In(0).dtype));
}

// The name has passed from the fused form to a plain one.
PIR_RULE(rms_norm) {
  if (op.Has("begin_norm_axis")) {
    Translate_fused_rms_norm_quant(op);
  } else {
    NormalizeLastAxes(
        op,
        std::max<int64_t>(std::ssize(op.Attr<Int64s>("normalized_shape")), 1));
  }
}

PIR_RULE(dropout) {
  // Early files have `p` as an attribute.
  op.Map({"dropout",
          "dropout",
          {"X", "", "dropout_prob"},
          {{"p", "dropout_prob"},
           {"mode", "dropout_implementation"},
           {"seed", ""},
           {"fix_seed", ""}},
          {"Out"}});
}

PIR_RULE(rnn) {
  op.Map({"rnn",
          "rnn",
          {"Input", "PreState", "WeightList", "SequenceLength", ""},
          {{"input_size", ""}, {"seed", ""}},
          {"Out", "DropoutState", "State"}});
}

}  // namespace
}  // namespace oarlock::formats::pir
