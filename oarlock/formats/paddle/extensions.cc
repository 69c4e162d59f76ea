#include "oarlock/formats/paddle/extensions.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/str_split.h"
#include "oarlock/framework/registry/registry.h"

namespace oarlock::formats {

namespace {

// Pairs of a part of an operator's name, and what ours has beyond Paddle's.
constexpr auto kExtensions =
    std::to_array<std::pair<const char*, const char*>>({
        {"_interp", "double_scale"},
        {"_with_index", "ceil_mode padding_algorithm"},
        {"adam", "Moment2Max amsgrad"},
        {"arg_m", "AxisTensor select_last_index"},
        {"bernoulli", "seed"},
        {"conv2d", "Bias"},
        {"conv3d", "Bias"},
        {"cumprod", "AxisTensor exclusive flatten reverse"},
        {"cumsum", "AxisTensor"},
        {"deformable_conv", "padding_algorithm"},
        {"fold", "KernelSizes OutputSizes"},
        {"frobenius_norm", "AxisTensor AxisTensorList"},
        {"gather", "batch_dims keep_index_shape"},
        {"kldiv_loss", "log_target"},
        {"logsumexp", "AxisTensor AxisTensorList"},
        {"pad", "AxesTensor PadValue axes befores_first"},
        {"pool", "KsizeTensor OutputSize dilations exact_padding indexing"},
        {"quantize_linear", "qmax"},
        {"range_abs_max", "InScales"},
        {"reduce_", "AxisTensor AxisTensorList"},
        {"relu6", "threshold"},
        {"reshape", "allow_zero"},
        {"rnn",
         "Peepholes activation_alpha activation_beta activations clip "
         "input_forget is_reverse linear_before_reset"},
        {"roi_align", "BatchIndices mode"},
        {"roll", "dims"},
        {"round", "decimals half_to_even"},
        {"scatter_nd_add", "reduce"},
        {"set_value",
         "AxesTensor EndsTensor StartsTensor StepsTensor clamps_start "
         "minus_one_is_open"},
        {"shuffle_channel", "data_format"},
        {"split", "SectionsTensor uneven"},
        {"strided_slice", "AxesTensor clamps_start minus_one_is_open"},
        {"swish", "beta"},
        {"thresholded_relu", "value"},
        {"tril_triu", "DiagonalTensor"},
        {"unpool", "padding_algorithm"},
        {"unsqueeze2", "all_at_once"},
    });

bool Uses(const OpDesc& op, std::string_view name) {
  const AttrSchema* attr = GetOp(op.type)->schema->FindAttr(name);
  return attr == nullptr ? op.inputs.contains(name)
                         : !(op.attrs.at(attr->name) == attr->model);
}

}  // namespace

bool IsOursAlone(std::string_view type) {
  static constexpr auto kOwnTypes =
      std::to_array<std::string_view>({"activated_conv2d",
                                       "activated_conv2d_transpose",
                                       "activated_matmul",
                                       "array_erase",
                                       "array_length",
                                       "array_of",
                                       "array_read",
                                       "array_to_tensor",
                                       "array_write",
                                       "batched_nms",
                                       "bitcast",
                                       "constant_of_shape",
                                       "conv2d_filter_grad",
                                       "conv2d_input_grad",
                                       "conv3d_filter_grad",
                                       "conv3d_input_grad",
                                       "count_ngrams",
                                       "dequantize_packed",
                                       "dft",
                                       "elementwise_chain",
                                       "elementwise_fmod",
                                       "ensure",
                                       "ensure_rank",
                                       "if",
                                       "interp_grad",
                                       "interp_v2_grad",
                                       "lp_pool3d",
                                       "pack_codes",
                                       "resize",
                                       "rotary_embedding",
                                       "resize_grad",
                                       "separable_conv2d",
                                       "sum_like",
                                       "tiled_attention",
                                       "unpack_codes",
                                       "update_cache",
                                       "warpctc_logits_grad",
                                       "where_positive"});
  return std::ranges::count(kOwnTypes, type) > 0;
}

bool GoesBeyondPaddle(const OpDesc& op) {
  for (const auto& [family, names] : kExtensions) {
    if (op.type.find(family) == std::string::npos) continue;
    for (const absl::string_view name : absl::StrSplit(names, ' ')) {
      if (Uses(op, std::string(name))) return true;
    }
  }
  // Our reader refuses a training dropout under Paddle's own name.
  if (op.type == "dropout" && op.attrs.at("is_test") == false) return true;
  // Under Paddle's own name, our reader takes pos_weight as Paddle 2 does.
  if (op.type == "sigmoid_cross_entropy_with_logits" &&
      Uses(op, "pos_weight") && !Uses(op, "weighs_tail_only")) {
    return true;
  }
  // Paddle has these arguments too, but only on related operators.
  if (op.type == "pad" && (Uses(op, "mode") || Uses(op, "Paddings"))) {
    return true;
  }
  if (op.type == "squeeze2" && (Uses(op, "AxesTensor") || Uses(op, "strict"))) {
    return true;
  }
  return std::ranges::any_of(op.attrs, [](const auto& attr) {
    return attr.second == "SAME_UPPER" || attr.second == "SAME_LOWER" ||
           attr.second == "nearest_even";
  });
}

}  // namespace oarlock::formats
