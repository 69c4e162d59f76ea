// Convolutions, pooling, matmuls, normalisations, sampling and recurrence.

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "oarlock/formats/pir/rules.h"

namespace oarlock::formats::pir {
namespace {

constexpr std::pair kLayout = {"data_format", "data_layout"};
constexpr std::pair kKsize = {"kernel_size", "ksize"};

Mapping Convolution(const char* name) {
  return {name, name, {"Input", "Filter"}};
}
Mapping Interpolation(const char* type) {
  return {type, type, {"X", "OutSize", "SizeTensor", "Scale"}, {kLayout}};
}

PIR_MAPPINGS(
    Convolution("conv2d"), Convolution("depthwise_conv2d"),
    Convolution("conv3d"), Convolution("conv3d_transpose"),
    {"conv2d_transpose_bias",
     "conv2d_transpose",
     {"Input", "Filter", "Bias", "output_size"}},
    {"depthwise_conv2d_bias", "depthwise_conv2d", {"Input", "Filter", "Bias"}},
    {"depthwise_conv3d_bias", "conv3d", {"Input", "Filter", "Bias"}},
    {"deformable_conv",
     "deformable_conv",
     {"Input", "Offset", "Filter", "Mask"},
     {{"im2col_step", ""}}},
    {"pool2d", "pool2d", {"X", "ksize|KsizeTensor"}},
    {"pool3d", "pool3d", {"X"}, {kKsize}},
    {"lp_pool2d",
     "lp_pool2d",
     {"X", "ksize|KsizeTensor"},
     {kKsize, {"exclusive", ""}, {"pooling_type", ""}}},
    {"max_pool2d_with_index", "max_pool2d_with_index", {"X"}, {kKsize}},
    {"max_pool3d_with_index", "max_pool3d_with_index", {"X"}, {kKsize}},
    {"fractional_max_pool2d",
     "fractional_max_pool2d",
     {"x"},
     {{"return_mask", ""}}},
    {"fractional_max_pool3d",
     "fractional_max_pool3d",
     {"x"},
     {{"return_mask", ""}}},
    {"gru_unit", "gru_unit", {"Input", "HiddenPrev", "Weight", "Bias"}},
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
    {"legacy_matmul",
     "matmul",
     {"X", "Y"},
     {{"transpose_x", "transpose_X"}, {"transpose_y", "transpose_Y"}}},
    {"matmul_with_flatten", "mul", {"X", "Y"}}, {"bmm", "bmm", {"X", "Y"}},
    {"mv", "mv", {"X", "Vec"}}, {"dot", "dot", {"X", "Y"}},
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
    {"bilinear", "bilinear_tensor_product", {"X", "Y", "Weight", "Bias"}},
    {"spectral_norm", "spectral_norm", {"Weight", "U", "V"}});

bool AreFloats(const std::vector<double>& values) {
  return std::ranges::all_of(
      values, [](double value) { return Cast<float>(value) == value; });
}

// Files before version 4 have float scales, which Paddle applied in float.
void Interpolate(Translation& op, const char* type) {
  const auto scale = op.Attr<std::vector<double>>("scale");
  AttributeMap attrs = {{"scale", scale}};
  if (!AreFloats(scale)) attrs["double_scale"] = scale;
  op.Map(Interpolation(type), attrs);
}

void MapTransposedConvolution(Translation& op, const char* type) {
  if (op.List(2).empty() || op.Constants(2)) {
    op.Map({"", type, {"Input", "Filter", "output_size"}});
    return;
  }
  // Only the run knows the size, so it is cut from the largest that is
  // possible.
  const auto strides = op.Attr<Int64s>("strides");
  Int64s extra = strides;
  for (int64_t& lines : extra) --lines;
  op.Ignore("output_padding");
  const auto layout = op.Attr<std::string>("data_format");
  const Expr largest =
      op.Map({"", type, {"Input", "Filter", ""}}, {{"strides", strides},
                                                   {"output_padding", extra},
                                                   {"data_format", layout}});
  op.Set(Apply("slice", {{"Input", largest}, {"EndsTensor", op.Ints(2)}},
               {{"axes", layout == "NHWC" ? Int64s{1, 2} : Int64s{2, 3}},
                {"starts", Int64s{0, 0}}}));
}

PIR_RULE(conv2d_transpose) { MapTransposedConvolution(op, "conv2d_transpose"); }
PIR_RULE(depthwise_conv2d_transpose) {
  MapTransposedConvolution(op, "depthwise_conv2d_transpose");
}

PIR_RULE(nearest_interp) { Interpolate(op, "nearest_interp_v2"); }
PIR_RULE(linear_interp) { Interpolate(op, "linear_interp_v2"); }
PIR_RULE(bilinear_interp) { Interpolate(op, "bilinear_interp_v2"); }
PIR_RULE(trilinear_interp) { Interpolate(op, "trilinear_interp_v2"); }
PIR_RULE(bicubic_interp) { Interpolate(op, "bicubic_interp_v2"); }
PIR_RULE(legacy_nearest_interp) { op.Map(Interpolation("nearest_interp")); }
PIR_RULE(legacy_bilinear_interp) { op.Map(Interpolation("bilinear_interp")); }

PIR_RULE(interp_antialias) {
  for (const char* name : {"out_d", "align_mode"}) op.Ignore(name);
  const bool is_cubic = op.Attr<std::string>("interp_method") == "bicubic";
  const bool channels_last = op.Attr<std::string>("data_format") == "NHWC";
  const Int64s size = {op.Attr<int>("out_h"), op.Attr<int>("out_w")};
  const auto scale = op.Attr<std::vector<double>>("scale");
  if (op.Attr<bool>("align_corners")) Translation::Refuse("align_corners");
  if (op.Optional(3)) Translation::Refuse("a scale that is computed in a run");
  if (!AreFloats(scale)) Translation::Refuse("a scale that is no float");
  ExprInputs inputs = {{"X", op.In(0)}};
  if (!op.List(2).empty() || op.Optional(1)) {
    inputs.emplace_back("Sizes", op.Ints(op.List(2).empty() ? 1 : 2));
  } else if (scale.empty()) {
    inputs.emplace_back("Sizes", IntList(size));
  } else {
    inputs.emplace_back("Scales",
                        Expr(Tensor::FromVector({scale.size()}, scale)));
  }
  op.Set(Apply("resize", inputs,
               {{"axes", channels_last ? Int64s{1, 2} : Int64s{2, 3}},
                {"mode", is_cubic ? "cubic" : "linear"},
                {"cubic_coeff_a", -0.5},
                {"antialias", true},
                {"exclude_outside", true}}));
}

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
  const bool is_transposed = op.Attr<bool>("transpose_weight", false);
  const Expr& x = op.In(0);
  const Expr& weights = op.In(1);
  const Expr& bias = op.In(2);
  // One operator rounds the narrow floats once, and keeps a GPU's kernels.
  if (kTypes<float16, bfloat16>.contains(x.dtype()) && x.dims().size() > 1 &&
      weights.dims().size() == 2 && bias.dims().is_known() &&
      bias.dims() == DDim{weights.dims()[is_transposed ? 0 : 1]}) {
    op.Set(Apply("fc",
                 {{"Input", x},
                  {"W", is_transposed ? Transpose(weights, {1, 0}) : weights},
                  {"Bias", bias}},
                 {{"in_num_col_dims", Rank(x) - 1}}));
    return;
  }
  op.Set(CastTo(Apply("matmul_v2", Widened(x), Widened(weights),
                      {{"trans_y", is_transposed}}) +
                    Widened(bias),
                x.dtype()));
}

PIR_RULE(baddbmm) {
  const Expr product = Apply("bmm", Widened(op.In(1)), Widened(op.In(2)));
  op.Set(CastTo((product * op.Attr<float>("alpha")) +
                    (Widened(op.In(0)) * op.Attr<float>("beta")),
                op.In(0).dtype()));
}

// A half-precision X may come with float32 parameters.
void Normalize(Translation& op, const char* type,
               const std::vector<const char*>& parameters) {
  const Expr x = Widened(op.In(0));
  ExprInputs inputs = {{"X", x}};
  for (const char* slot : parameters) {
    inputs.emplace_back(slot, CastTo(op.Optional(inputs.size()), x.dtype()));
  }
  const Expr y = op.Map(
      {type, type, std::vector<const char*>(inputs.size(), ""), {kLayout}}, {},
      inputs);
  op.Set(CastTo(y, op.In(0).dtype()));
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
  const Expr x = Widened(op.In(0));
  const Expr y = Apply(
      "rms_norm",
      {{"x", x}, {"norm_weight", CastTo(op.Optional(1), x.dtype())}},
      {{"epsilon", op.Attr<float>("epsilon")}, {"begin_norm_axis", -count}});
  op.Set(CastTo(y, op.In(0).dtype()));
}

// rms_norm named a fused operator in earlier files, and a plain one now.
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
  if (!op.Attr<bool>("is_test")) op.Refuse("is_test=false");
  // Early files have `p` as an attribute.
  op.Map({"dropout",
          "dropout",
          {"X", "", "dropout_prob"},
          {{"p", "dropout_prob"},
           {"mode", "dropout_implementation"},
           {"seed", ""},
           {"fix_seed", ""}},
          {"Out"}},
         {{"is_test", true}});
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
