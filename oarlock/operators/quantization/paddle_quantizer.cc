#include "oarlock/operators/quantization/paddle_quantizer.h"

namespace oarlock {

PaddleQuantizer PaddleQuantizer::Of(
    std::string_view type,
    absl::FunctionRef<const Attribute*(std::string_view)> find) {
  const auto get = [&]<typename T>(std::string_view name, T fallback) {
    const Attribute* value = find(name);
    return value == nullptr ? fallback : value->Get<T>();
  };
  const bool is_linear = type.ends_with("_linear");
  const bool only_observes =
      type == "moving_average_abs_max_scale" || get("only_observer", false);
  const int axis = get("quant_axis", -1);
  const int qmax = get("qmax", 0);

  Scale scale = Scale::kAbsMax;
  if (find("window_size") != nullptr) scale = Scale::kWindow;
  if (find("moving_rate") != nullptr && axis < 0) scale = Scale::kMovingAverage;
  if (type == "dequantize_linear" ||
      (get("is_test", false) && (is_linear || scale != Scale::kAbsMax))) {
    scale = Scale::kGiven;
  }
  return {.scale_slot = is_linear ? "Scale" : "InScale",
          .out_slot = is_linear ? "Y" : "Out",
          .scale = scale,
          .axis = axis,
          .qmax = qmax > 0 ? qmax : QmaxOf(get("bit_length", 8)),
          .ties_to_even = get("round_type", 0) == 0,
          .quantizes = !only_observes && type != "dequantize_linear",
          .dequantizes = !only_observes &&
                         type.find("dequantize") != std::string_view::npos};
}

PaddleDequantizer PaddleDequantizer::Of(
    size_t scale_count,
    absl::FunctionRef<const Attribute*(std::string_view)> find) {
  if (const Attribute* range = find("max_range")) {
    return {-1, range->Get<float>()};
  }
  const auto& bits = find("quant_bits")->Get<std::vector<int>>();
  OARLOCK_ENFORCE(
      (scale_count == 1 || scale_count == 2) && bits.size() >= scale_count,
      errors::InvalidArgument("it takes one or two Scales, each with its "
                              "quant_bits, but has %d with %d",
                              scale_count, bits.size()));
  if (scale_count == 1) {
    return {find("quant_axis")->Get<int>(),
            static_cast<double>(QmaxOf(bits[0]))};
  }
  return {find("x_num_col_dims")->Get<int>(),
          static_cast<double>(QmaxOf(bits[0])) * QmaxOf(bits[1])};
}

}  // namespace oarlock
