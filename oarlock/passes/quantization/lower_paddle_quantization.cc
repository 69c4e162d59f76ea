// Turns Paddle's quantisation operators, where their scales are constant and
// their integers fit a byte, into affine_quantize and affine_dequantize.

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include "oarlock/operators/quantization/paddle_quantizer.h"
#include "oarlock/passes/linear_layers.h"

namespace oarlock {
namespace {

// The size of one step, for all of a tensor or for each index along an axis.
struct PaddleSteps {
  std::vector<float> sizes;
  int axis;
};

PaddleSteps StepsOf(std::vector<float> scales, int axis, double factor) {
  for (float& scale : scales) scale = Cast<float>(scale * factor);
  const int varying = scales.size() == 1 ? -1 : axis;
  return {std::move(scales), varying};
}

class PaddleLowering {
 public:
  PaddleLowering(Rewriter* rewriter, Place place)
      : rewriter_(*rewriter), place_(place) {}

  static bool Takes(const OpDesc& op) {
    return op.type.starts_with("fake_") ||
           op.type.ends_with("quantize_linear") ||
           op.type == "moving_average_abs_max_scale";
  }

  void Visit(OpDesc* op) {
    if (rewriter_.Is(*op, {"fake_dequantize_max_abs",
                           "fake_channel_wise_dequantize_max_abs"})) {
      LowerFakeDequantize(op);
    } else if (rewriter_.Is(
                   *op, {"quantize_linear", "dequantize_linear",
                         "fake_quantize_abs_max", "fake_quantize_range_abs_max",
                         "fake_quantize_moving_average_abs_max",
                         "fake_channel_wise_quantize_abs_max",
                         "fake_quantize_dequantize_abs_max",
                         "fake_quantize_dequantize_moving_average_abs_max",
                         "fake_channel_wise_quantize_dequantize_abs_max",
                         "moving_average_abs_max_scale"})) {
      LowerQuantizer(op);
    }
  }

 private:
  static auto AttrsOf(const OpDesc& op) {
    return [&op](std::string_view name) {
      const auto attr = op.attrs.find(name);
      return attr == op.attrs.end() ? nullptr : &attr->second;
    };
  }

  // Empty unless they are sound constants. The kernel reports the others.
  std::vector<float> ConstantScales(const std::string& name) const {
    const Tensor* scales = rewriter_.Floats(name);
    const auto is_sound = [](float x) { return x >= 0 && std::isfinite(x); };
    return scales != nullptr &&
                   std::ranges::all_of(ElementsOf(*scales), is_sound)
               ? scales->ToVector<float>()
               : std::vector<float>();
  }

  // Whether inference has already counted the scales against the channels.
  bool HasKnownChannels(const std::string& name, int axis) const {
    const DDim& dims = rewriter_.Dims(name);
    return dims.has_rank() && (axis < 0 || dims[axis].is_known());
  }

  void LowerQuantizer(OpDesc* op) {
    using enum PaddleQuantizer::Scale;
    const auto quantizer = PaddleQuantizer::Of(op->type, AttrsOf(*op));
    if (!op->outputs.contains(quantizer.out_slot)) return;
    const std::string x = In(*op);
    const std::string out = Out(*op, quantizer.out_slot);
    if (!quantizer.quantizes && !quantizer.dequantizes) {
      if (rewriter_.GivesOnly(*op, out) &&
          rewriter_.Var(x).dtype == rewriter_.Var(out).dtype) {
        rewriter_.Replace(op, {"assign", {{"X", {x}}}, {{"Out", {out}}}});
      }
      return;
    }
    if (!IsFloatTensor(rewriter_, out) ||
        !HasKnownChannels(x, quantizer.axis) || quantizer.qmax > INT8_MAX) {
      return;
    }
    const Tensor* weights = rewriter_.Floats(x);
    std::vector<float> scales;
    if (quantizer.scale == kGiven) {
      scales = ConstantScales(In(*op, quantizer.scale_slot));
    } else if (quantizer.scale == kAbsMax && weights != nullptr) {
      scales = AbsMaxima(weights->data<float>(),
                         ScaledChannels(weights->dims(), quantizer.axis));
    }
    if (scales.empty()) return;
    // The dequantiser of a frozen layer reads the scale from here.
    if (op->outputs.contains("OutScale") &&
        rewriter_.Reads(Out(*op, "OutScale")) > 0) {
      const std::string used = Out(*op, "OutScale");
      rewriter_.Forward(used,
                        rewriter_.AddConstant(
                            used, Tensor::FromVector({scales.size()}, scales)));
    }
    if (!rewriter_.GivesOnly(*op, out)) return;

    const PaddleSteps steps =
        StepsOf(scales, quantizer.axis, 1.0 / quantizer.qmax);
    if (!quantizer.quantizes) {
      Dequantize(op, out, steps);
      return;
    }
    const std::optional<std::string> bytes =
        weights != nullptr ? QuantizeWeights(x, quantizer, scales)
                           : Quantize(*op, quantizer, steps);
    if (!bytes) return;
    // Steps of 1 give the whole numbers, until a dequantiser scales them.
    rewriter_.Replace(
        op,
        Dequantizer(*bytes, quantizer.dequantizes ? steps : UnitSteps(), out));
  }

  void LowerFakeDequantize(OpDesc* op) {
    const std::vector<std::string>& names =
        op->inputs.at(op->inputs.contains("Scale") ? "Scale" : "Scales");
    const auto form = PaddleDequantizer::Of(names.size(), AttrsOf(*op));
    const std::vector<float> scales = ConstantScales(names[0]);
    const std::vector<float> second =
        names.size() > 1 ? ConstantScales(names[1]) : std::vector{1.0F};
    if (scales.empty() || second.empty() ||
        !HasKnownChannels(In(*op), form.axis)) {
      return;
    }
    const std::string out = Out(*op);
    Dequantize(op, out, StepsOf(scales, form.axis, second[0] / form.range));
  }

  // Replaces `op`, which multiplies its X by `steps` to give `out`.
  void Dequantize(OpDesc* op, const std::string& out,
                  const PaddleSteps& steps) {
    const std::string x = In(*op);
    if (const auto bytes = BytesBehind(x)) {
      rewriter_.Replace(op, Dequantizer(*bytes, steps, out));
    } else if (!ScaleFrozenLayer(op, out, steps) &&
               IsFloatTensor(rewriter_, x)) {
      rewriter_.Replace(op, {"elementwise_mul",
                             {{"X", {x}}, {"Y", {AddSteps(x, steps)}}},
                             {{"Out", {out}}}});
    }
  }

  // A frozen layer multiplies whole numbers, and `op` scales its sums. Those
  // steps move onto the weights.
  bool ScaleFrozenLayer(OpDesc* op, const std::string& out, PaddleSteps steps) {
    const OpDesc* producer = rewriter_.FusibleProducer(
        In(*op), {"conv2d", "depthwise_conv2d", "mul", "matmul", "matmul_v2"});
    if (producer == nullptr || producer->inputs.size() != 2) return false;
    const auto layer = LinearLayer::Of(rewriter_, *producer, place_);
    if (!layer || (steps.axis >= 0 && steps.axis != layer->axis)) return false;
    const std::string weights = In(*producer, layer->weights_slot());
    const auto bytes = BytesBehind(weights);
    if (!bytes) return false;
    if (steps.axis >= 0) {
      steps.axis =
          layer->is_matmul() && !AttrOf<bool>(layer->op, "trans_y") ? 1 : 0;
    }
    OpDesc with = *producer;
    with.inputs[layer->weights_slot()] = {rewriter_.AddBefore(
        *op, Dequantizer(*bytes, steps, weights), rewriter_.Var(weights))};
    with.outputs.begin()->second = {out};
    rewriter_.Replace(op, std::move(with));
    return true;
  }

  // An int8 variable with the same values as `name`, if there can be one.
  std::optional<std::string> BytesBehind(const std::string& name) {
    if (rewriter_.Var(name).dtype == DataType::kInt8) return name;
    if (const Tensor* floats = rewriter_.Floats(name)) {
      return AddBytes(name, floats->dims(), ElementsOf(*floats));
    }
    const OpDesc* op = rewriter_.Producer(name, {"affine_dequantize"});
    const auto is = [&](const char* slot, float value) {
      const Tensor* given = rewriter_.Floats(In(*op, slot));
      return given != nullptr && given->dims().empty() &&
             ElementsOf(*given)[0] == value;
    };
    if (op == nullptr || !is("Scale", 1) || !is("ZeroPoint", 0) ||
        rewriter_.Var(In(*op)).dtype != DataType::kInt8) {
      return std::nullopt;
    }
    return In(*op);
  }

  std::optional<std::string> AddBytes(const std::string& hint, const DDim& dims,
                                      std::span<const float> values) {
    if (!std::ranges::all_of(values, [](float x) {
          return x >= INT8_MIN && x <= INT8_MAX && x == std::trunc(x);
        })) {
      return std::nullopt;
    }
    Tensor bytes(DataType::kInt8, dims);
    std::ranges::transform(values, bytes.data<int8_t>(),
                           [](float x) { return static_cast<int8_t>(x); });
    return rewriter_.AddConstant(hint + "@int8", std::move(bytes));
  }

  std::optional<std::string> QuantizeWeights(const std::string& name,
                                             const PaddleQuantizer& quantizer,
                                             const std::vector<float>& scales) {
    const Tensor& weights = *rewriter_.Floats(name);
    const kernels::Lanes channels =
        ScaledChannels(weights.dims(), quantizer.axis);
    std::vector<float> values = weights.ToVector<float>();
    auto run = values.begin();
    for (int64_t i = 0; i < channels.outer; ++i) {
      for (const float scale : scales) {
        run = std::transform(run, run + channels.inner, run,
                             PaddleRounding<float>(quantizer, scale));
      }
    }
    return AddBytes(name, weights.dims(), values);
  }

  std::optional<std::string> Quantize(const OpDesc& op,
                                      const PaddleQuantizer& quantizer,
                                      PaddleSteps steps) {
    for (float& size : steps.sizes) {
      if (size <= PaddleRounding<float>::kTinyScale) return std::nullopt;
      // A step that is one place smaller sends ties away from zero.
      if (!quantizer.ties_to_even) size = std::nextafter(size, 0.0F);
    }
    const VarDesc& x = rewriter_.Var(In(op));
    OpDesc quantize = {"affine_quantize", AffineInputs(x.name, steps)};
    quantize.attrs = {
        {"dtype", DataType::kInt8},
        {"min", -quantizer.qmax - (quantizer.ties_to_even ? 1 : 0)},
        {"max", quantizer.qmax}};
    return rewriter_.AddBefore(
        op, std::move(quantize),
        {x.name + "@int8", DataType::kInt8, x.dims, x.lod_level});
  }

  static PaddleSteps UnitSteps() { return {{1}, -1}; }

  OpDesc Dequantizer(const std::string& bytes, const PaddleSteps& steps,
                     const std::string& out) {
    return {"affine_dequantize", AffineInputs(bytes, steps), {{"Out", {out}}}};
  }

  VariableNameMap AffineInputs(const std::string& x, const PaddleSteps& steps) {
    const Tensor zero = Tensor::FromValues(DataType::kFloat32, {}, {0});
    return {{"X", {x}},
            {"Scale", {AddSteps(x, steps)}},
            {"ZeroPoint", {rewriter_.AddConstant(x + "@ZeroPoint", zero)}}};
  }

  // Adds them as a constant that broadcasts to `x`.
  std::string AddSteps(const std::string& x, const PaddleSteps& steps) {
    DDim dims;
    if (steps.axis >= 0) {
      dims.push_back(std::ssize(steps.sizes));
      while (dims.size() < rewriter_.Dims(x).size() - steps.axis) {
        dims.push_back(1);
      }
    }
    return rewriter_.AddConstant(x + "@Scale",
                                 Tensor::FromVector(dims, steps.sizes));
  }

  Rewriter& rewriter_;
  Place place_;
};

bool LowerPaddleQuantization(Program* program, Place place) {
  if (std::ranges::none_of(program->main().ops, PaddleLowering::Takes)) {
    return false;
  }
  Rewriter rewriter(program);
  PaddleLowering lowering(&rewriter, place);
  return rewriter.Run([&](OpDesc& op) { lowering.Visit(&op); });
}

REGISTER_PASS(lower_paddle_quantization, 140, LowerPaddleQuantization);

}  // namespace
}  // namespace oarlock
