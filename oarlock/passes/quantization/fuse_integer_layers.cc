// Turns convolutions and matmuls of dequantised bytes into integer ones, and
// gives integer ones the scaling, the bias and the quantising that follow them.

#include <algorithm>
#include <cmath>

#include "oarlock/passes/linear_layers.h"
#include "oarlock/passes/quantization/quantized_values.h"
#include "oarlock/passes/sensitive_values.h"

namespace oarlock {
namespace {

// A sum of this many products of bytes always fits an int32.
constexpr int64_t kMostTerms = INT32_MAX / (255 * 255);

// A list of one element holds for every channel.
float AtChannel(std::span<const float> list, size_t channel) {
  return list[list.size() == 1 ? 0 : channel];
}

std::string AddList(Rewriter& rewriter, const std::string& hint,
                    const std::vector<float>& list) {
  return rewriter.AddConstant(hint, Tensor::FromVector({list.size()}, list));
}

// Replaces `op` by an integer layer, and returns "", or returns why it cannot.
std::string MakeIntegerLayer(Rewriter& rewriter, Place place, OpDesc* op) {
  if (!place.is_cpu()) return "this device has no integer kernels";
  std::optional<LinearLayer> layer = LinearLayer::Of(rewriter, *op, place);
  if (!layer || layer->is_transposed() || layer->has_residual() ||
      layer->op.inputs.contains("Gate")) {
    return "only 2-D convolutions and matmuls by one matrix are made integer";
  }
  const char* input_slot = layer->is_matmul() ? "X" : "Input";
  const std::string& input = In(layer->op, input_slot);
  if (rewriter.Producer(input, {"affine_dequantize"}) == nullptr) {
    return "its input is not quantised";
  }
  const auto x = QuantizedTensor::Behind(rewriter, input);
  if (!x) return "its input is not 8-bit with one constant, positive scale";
  const OpDesc* dequantize = rewriter.Producer(
      In(layer->op, layer->weights_slot()), {"affine_dequantize"});
  if (dequantize == nullptr) return "its weights are not quantised";
  const Tensor& weights = rewriter.Var(In(*dequantize)).value;
  if (!weights.IsInitialized() || !kByteTypes.contains(weights.dtype())) {
    return "its weights are not 8-bit constants";
  }
  const int axis =
      layer->is_matmul() && !AttrOf<bool>(layer->op, "trans_y") ? 1 : 0;
  const Tensor* scales = rewriter.Floats(In(*dequantize, "Scale"));
  const Tensor* zeros = rewriter.Floats(In(*dequantize, "ZeroPoint"));
  if (!IsPerChannel(scales, weights.dims(), axis) ||
      !IsPerChannel(zeros, weights.dims(), axis) ||
      !std::ranges::all_of(ElementsOf(*zeros), [&](float zero) {
        return zero == std::trunc(zero) && Scalar(zero).FitsIn(weights.dtype());
      })) {
    return "its weights are not quantised per tensor or per output channel";
  }
  if (weights.numel() > kMostTerms * weights.dims()[axis]) {
    return "its sums might not fit an int32";
  }

  OpDesc with = std::move(layer->op);
  const std::string result = with.outputs.begin()->second[0];
  with.type =
      with.outputs.contains("Out") ? "quantized_matmul" : "quantized_conv2d";
  with.attrs.erase("sums_directly");
  with.attrs["dtype"] = DataType::kFloat32;
  with.inputs[input_slot] = {x->name};
  with.inputs[with.outputs.contains("Out") ? "Y" : "Filter"] = {
      In(*dequantize)};
  with.inputs["InputZeroPoint"] = {rewriter.AddConstant(
      result + "@InputZero", Tensor::FromValues(x->dtype, {}, {x->zero}))};
  with.inputs["WeightZeroPoint"] = {rewriter.AddConstant(
      result + "@WeightZero",
      Tensor::FromValues(
          weights.dtype(), {zeros->numel()},
          {ElementsOf(*zeros).begin(), ElementsOf(*zeros).end()}))};
  std::vector<float> factors = scales->ToVector<float>();
  for (float& factor : factors) factor *= x->scale;
  with.inputs["Scale"] = {AddList(rewriter, result + "@Scale", factors)};
  rewriter.Replace(op, std::move(with));
  return "";
}

bool IsLayerOfQuantizedValues(const Rewriter& rewriter, const OpDesc& op) {
  return rewriter.Is(op, {"conv2d", "depthwise_conv2d", "conv2d_transpose",
                          "depthwise_conv2d_transpose", "conv3d", "matmul_v2",
                          "matmul", "mul", "fc", "addmm", "bmm"}) &&
         std::ranges::any_of(op.inputs, [&](const auto& slot) {
           return rewriter.Producer(slot.second[0], {"affine_dequantize"}) !=
                  nullptr;
         });
}

// An integer layer whose result one operator reads, and which can take that
// operator into its epilogue.
class IntegerLayer {
 public:
  static std::optional<IntegerLayer> Producing(Rewriter& rewriter,
                                               const std::string& name,
                                               DataType dtype) {
    const OpDesc* op = rewriter.FusibleProducer(
        name, {"quantized_conv2d", "quantized_matmul"});
    const VarDesc& result = rewriter.Var(name);
    if (op == nullptr || result.dtype != dtype || !result.dims.has_rank()) {
      return std::nullopt;
    }
    const LinearLayer layer = {*op, ChannelAxisOf(rewriter, *op)};
    if (layer.has_residual() || layer.has_activation() ||
        !result.dims[layer.axis].is_known()) {
      return std::nullopt;
    }
    return IntegerLayer(&rewriter, layer, result.dims);
  }

  // These return false, and change nothing, if it cannot take that operator.

  bool TakeCast(OpDesc* cast) {
    Set("Scale", {1});
    layer_.op.attrs["dtype"] = DataType::kFloat32;
    return Absorb(cast, Out(*cast));
  }

  bool TakeIntegerBias(OpDesc* sum, const char* slot) {
    Tensor bias = rewriter_.Var(In(*sum, slot)).value;
    if (Has("IntegerBias") || !bias.IsInitialized() ||
        bias.numel() != channels() || !IsList(*sum, slot)) {
      return false;
    }
    layer_.op.inputs["IntegerBias"] = {
        rewriter_.AddConstant(In(*sum, slot), bias.Resize({channels()}))};
    return Absorb(sum, Out(*sum));
  }

  // For a scale that only a run knows, as in dynamic quantisation.
  bool TakeScale(OpDesc* product, const char* slot) {
    if (!IsUnscaled() || rewriter_.Dims(In(*product, slot)).size() > 1 ||
        !IsList(*product, slot)) {
      return false;
    }
    layer_.op.inputs["Scale"] = {In(*product, slot)};
    return Absorb(product, Out(*product));
  }

  bool TakeAffine(OpDesc* op, const Affine& affine, bool is_sensitive) {
    const bool scales =
        std::ranges::any_of(affine.factors, [](double x) { return x != 1; });
    // A first factor and a first addend are applied just as they are written.
    const bool is_exact =
        scales ? IsUnscaled() && op->type == "elementwise_mul" : !Has("Bias");
    const std::span<const float> old_scales = Constant("Scale");
    const std::span<const float> old_biases = Constant("Bias");
    if ((!affine.is_scalar() && affine.axis != layer_.axis) ||
        (is_sensitive && !is_exact) || (scales && old_scales.empty()) ||
        (Has("Bias") && old_biases.empty())) {
      return false;
    }
    std::vector<float> factors(channels());
    std::vector<float> biases(channels());
    for (size_t c = 0; c < factors.size(); ++c) {
      const double factor =
          scales ? AtChannel(old_scales, c) * affine.factor(c) : 0;
      const double bias = (Has("Bias") ? old_biases[c] * affine.factor(c) : 0) +
                          affine.shift(c);
      if (!FitsFloat(factor) || !FitsFloat(bias)) return false;
      factors[c] = static_cast<float>(factor);
      biases[c] = static_cast<float>(bias);
    }
    if (scales) Set("Scale", factors);
    if (Has("Bias") || affine.shifts_anything()) Set("Bias", biases);
    return Absorb(op, AffineResult(*op));
  }

  bool TakeQuantize(OpDesc* quantize, const QuantizedTensor& out) {
    const std::span<const float> scales = Constant("Scale");
    const std::span<const float> biases = Constant("Bias");
    if (scales.empty() || (Has("Bias") && biases.empty())) return false;
    const auto in_steps = [&](std::span<const float> list) {
      std::vector<float> steps(list.begin(), list.end());
      for (float& value : steps) value /= out.scale;
      return steps;
    };
    if (Has("Bias") && !MakeBiasInteger(scales, biases)) {
      Set("Bias", in_steps(biases));
    }
    Set("Scale", in_steps(scales));
    layer_.op.attrs["zero_point"] = out.zero;
    for (const char* attr : {"dtype", "min", "max"}) {
      layer_.op.attrs[attr] = quantize->attrs.at(attr);
    }
    return Absorb(quantize, out.name);
  }

 private:
  IntegerLayer(Rewriter* rewriter, LinearLayer layer, const DDim& dims)
      : rewriter_(*rewriter), layer_(std::move(layer)), dims_(dims) {}

  int64_t channels() const { return dims_[layer_.axis]; }
  bool Has(const char* slot) const { return layer_.op.inputs.contains(slot); }

  // Empty unless that input is a constant.
  std::span<const float> Constant(const char* slot) const {
    const Tensor* list =
        Has(slot) ? rewriter_.Floats(In(layer_.op, slot)) : nullptr;
    return list == nullptr ? std::span<const float>() : ElementsOf(*list);
  }

  void Set(const std::string& slot, const std::vector<float>& list) {
    layer_.op.inputs[slot] = {
        AddList(rewriter_, layer_.result() + "@" + slot, list)};
  }

  bool IsUnscaled() const {
    return !Has("Bias") &&
           std::ranges::equal(Constant("Scale"), std::array{1.0F});
  }

  // Whether that operand of `op` has one element, or one for each channel.
  bool IsList(const OpDesc& op, const char* slot) const {
    const DDim& dims = rewriter_.Dims(In(op, slot));
    if (!dims.is_known() || dims.size() > dims_.size()) return false;
    const int axis = layer_.axis - FirstAxisOf(rewriter_, op, slot);
    return dims.numel() == 1 ||
           (axis >= 0 && axis < dims.size() && dims[axis] == channels() &&
            dims.numel() == channels());
  }

  // A bias that was dequantised with the sums' scale goes back to being a whole
  // number of their steps, as in the integer form of the same model.
  bool MakeBiasInteger(std::span<const float> scales,
                       std::span<const float> biases) {
    const int64_t weights =
        rewriter_.Dims(In(layer_.op, layer_.weights_slot())).numel();
    if (Has("IntegerBias") || weights <= 0) return false;
    const int64_t room =
        INT32_MAX - (std::min(weights / channels(), kMostTerms) * 255 * 255);
    std::vector<int32_t> whole;
    for (size_t c = 0; c < biases.size(); ++c) {
      const double steps = double{biases[c]} / AtChannel(scales, c);
      const bool is_whole =
          std::abs(steps - std::round(steps)) <= std::abs(steps) * 0x1p-22;
      if (!is_whole || std::abs(steps) >= static_cast<double>(room)) {
        return false;
      }
      whole.push_back(static_cast<int32_t>(std::round(steps)));
    }
    layer_.op.inputs["IntegerBias"] = {rewriter_.AddConstant(
        In(layer_.op, "Bias"), Tensor::FromVector({whole.size()}, whole))};
    layer_.op.inputs.erase("Bias");
    return true;
  }

  bool Absorb(OpDesc* op, const std::string& output) {
    std::move(layer_).Replace(rewriter_, op, output);
    return true;
  }

  Rewriter& rewriter_;
  LinearLayer layer_;
  DDim dims_;
};

// A factor and a bias for each channel of a quantised image, such as a batch
// norm before a convolution, are the epilogue of a depthwise filter of ones.
void ScaleChannelsAsBytes(Rewriter& rewriter, const QuantizedTensor& out,
                          OpDesc* quantize) {
  const OpDesc* op = rewriter.FusibleProducer(
      In(*quantize), {"batch_norm", "elementwise_add", "elementwise_mul"});
  const auto affine = op == nullptr ? std::nullopt : AsAffine(rewriter, *op);
  const auto x =
      affine ? QuantizedTensor::Behind(rewriter, affine->source) : std::nullopt;
  if (!x || rewriter.Dims(x->name).size() != 4 ||
      (affine->axis != 1 && affine->axis != 3)) {
    return;
  }
  const int64_t channels = rewriter.Dims(x->name)[affine->axis];
  std::vector<float> scales;
  std::vector<float> biases;
  for (int64_t c = 0; c < channels; ++c) {
    scales.push_back(Cast<float>(x->scale * affine->factor(c) / out.scale));
    biases.push_back(Cast<float>(affine->shift(c) / out.scale));
  }
  const auto constant = [&](const char* role, const Tensor& value) {
    return std::vector{rewriter.AddConstant(out.name + role, value)};
  };
  OpDesc with = {
      "quantized_conv2d",
      {{"Input", {x->name}},
       {"Filter", constant("@Ones", Tensor::FromVector(
                                        {channels, 1, 1, 1},
                                        std::vector<int8_t>(channels, 1)))},
       {"InputZeroPoint",
        constant("@InputZero", Tensor::FromValues(x->dtype, {}, {x->zero}))},
       {"Scale", constant("@Scale", Tensor::FromVector({channels}, scales))},
       {"Bias", constant("@Bias", Tensor::FromVector({channels}, biases))}},
      {{"Output", {out.name}}},
      quantize->attrs,
      op->origin};
  with.attrs.insert({{"zero_point", out.zero},
                     {"groups", channels},
                     {"data_format", affine->axis == 1 ? "NCHW" : "NHWC"}});
  rewriter.Replace(quantize, std::move(with));
}

void ExtendEpilogue(Rewriter& rewriter, Place place,
                    const absl::flat_hash_set<std::string>& sensitive,
                    OpDesc* op) {
  using enum DataType;
  const auto layer_of = [&](const std::string& name, DataType dtype) {
    return IntegerLayer::Producing(rewriter, name, dtype);
  };
  if (rewriter.Is(*op, {"cast"}) && rewriter.Var(Out(*op)).dtype == kFloat32) {
    if (auto layer = layer_of(In(*op), kInt32)) layer->TakeCast(op);
  } else if (const auto out = QuantizedTensor::Of(rewriter, *op)) {
    if (auto layer = layer_of(In(*op), kFloat32)) {
      layer->TakeQuantize(op, *out);
    } else if (place.is_cpu()) {
      ScaleChannelsAsBytes(rewriter, *out, op);
    }
  } else if (const auto affine = AsAffine(rewriter, *op)) {
    if (auto layer = layer_of(affine->source, kFloat32)) {
      layer->TakeAffine(op, *affine, sensitive.contains(affine->source));
    }
  } else if (rewriter.Is(*op, {"elementwise_add", "elementwise_mul"})) {
    const bool adds = op->type == "elementwise_add";
    for (const auto& [one, other] : kEitherWay) {
      auto layer = layer_of(In(*op, one), adds ? kInt32 : kFloat32);
      if (layer && (adds ? layer->TakeIntegerBias(op, other)
                         : layer->TakeScale(op, other))) {
        return;
      }
    }
  }
}

bool FuseIntegerLayers(Program* program, Place place) {
  if (!HasQuantization(*program)) return false;
  Rewriter rewriter(program);
  const auto sensitive = FindSensitiveValues(rewriter, *program);
  return rewriter.Run([&](OpDesc& op) {
    if (!IsLayerOfQuantizedValues(rewriter, op)) {
      return ExtendEpilogue(rewriter, place, sensitive, &op);
    }
    const std::string obstacle = MakeIntegerLayer(rewriter, place, &op);
    if (!obstacle.empty()) op.note = "not in integers, as " + obstacle;
  });
}

REGISTER_PASS(fuse_integer_layers, 225, FuseIntegerLayers);

}  // namespace
}  // namespace oarlock
