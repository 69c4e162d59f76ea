// Convolutions and pooling.

#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "oarlock/formats/onnx/rules/quantization.h"

namespace oarlock::formats::onnx {
namespace {

// A node's window attributes. A 1-D input is treated as an image of height 1.
class Sliding {
 public:
  explicit Sliding(Translation& node)
      : node_(node),
        strides_(node.Ints("strides")),
        pads_(node.Ints("pads")),
        kernel_(node.Ints("kernel_shape")),
        dilations_(node.Ints("dilations")) {
    const std::string padding = node.OneOf(
        "auto_pad", {"NOTSET", "", "VALID", "SAME_UPPER", "SAME_LOWER"});
    algorithm_ = padding == "NOTSET" || padding.empty() ? "EXPLICIT" : padding;
  }

  // `weights` may tell the rank.
  void FindAxes(const Expr& weights = {}) {
    if (!kernel_.empty()) {
      axes_ = std::ssize(kernel_);
    } else {
      axes_ =
          Rank(weights && weights.dims().has_rank() ? weights : node_.In(0)) -
          2;
    }
    if (axes_ < 1 || axes_ > 3) {
      Translation::Refuse(absl::StrCat(axes_, " spatial axes"));
    }
  }

  int64_t axes() const { return axes_; }
  // "2d" or "3d".
  std::string suffix() const { return axes_ == 3 ? "3d" : "2d"; }
  Expr Lift(const Expr& x) const {
    const Expr ranked = WithRank(x, axes_ + 2);
    return axes_ == 1 ? Unsqueeze(ranked, 2) : ranked;
  }
  Expr Lower(const Expr& x) const { return axes_ == 1 ? Squeeze(x, 2) : x; }

  Int64s PerAxis(Int64s values, int64_t neutral) const {
    if (values.empty()) values.assign(axes_, neutral);
    OARLOCK_ENFORCE_EQ(
        values.size(), axes_,
        errors::InvalidArgument("an attribute has %d numbers for %d axes",
                                values.size(), axes_));
    if (axes_ == 1) values.insert(values.begin(), neutral);
    return values;
  }

  Int64s Kernel() const {
    OARLOCK_ENFORCE(!kernel_.empty(),
                    errors::NotFound("attribute 'kernel_shape' is required"));
    return PerAxis(kernel_, 1);
  }

  AttributeMap Attrs() const {
    const auto middle = pads_.begin() + (std::ssize(pads_) / 2);
    const Int64s before = PerAxis({pads_.begin(), middle}, 0);
    const Int64s after = PerAxis({middle, pads_.end()}, 0);
    Int64s paddings;
    for (size_t i = 0; i < before.size(); ++i) {
      paddings.insert(paddings.end(), {before[i], after[i]});
    }
    return {{"strides", PerAxis(strides_, 1)},
            {"paddings", paddings},
            {"padding_algorithm", algorithm_},
            {"dilations", PerAxis(dilations_, 1)}};
  }

 private:
  Translation& node_;
  Int64s strides_;
  Int64s pads_;
  Int64s kernel_;
  Int64s dilations_;
  std::string algorithm_;
  int64_t axes_ = 0;
};

// Adds the bias as a separate operator, which Paddle can run and a pass fuses.
Expr WithBias(const Expr& images, const Expr& bias) {
  return bias ? Apply("elementwise_add", images, bias, {{"axis", 1}}) : images;
}

void Convolve(Translation& node, bool is_transposed) {
  Sliding window(node);
  const int64_t groups = node.Int("group", 1);
  const Int64s extra = is_transposed ? node.Ints("output_padding") : Int64s();
  Int64s size = is_transposed ? node.Ints("output_shape") : Int64s();
  window.FindAxes(node.In(1));
  AttributeMap attrs = window.Attrs();
  attrs["groups"] = groups;
  if (!extra.empty()) attrs["output_padding"] = window.PerAxis(extra, 0);
  if (!size.empty()) {
    if (std::ssize(size) == window.axes() + 2) {
      size.erase(size.begin(), size.begin() + 2);
    }
    attrs["output_size"] = window.PerAxis(size, 1);
    if (attrs["padding_algorithm"] != "SAME_UPPER") {
      attrs["padding_algorithm"] = "SAME_LOWER";
    }
  }
  // A separate step would round the narrow floats twice.
  const bool is_narrow = kTypes<float16, bfloat16>.contains(node.In(0).dtype());
  const Expr bias = node.Optional(2);
  const Expr result =
      Apply("conv" + window.suffix() + (is_transposed ? "_transpose" : ""),
            {{"Input", window.Lift(node.In(0))},
             {"Filter", window.Lift(node.In(1))},
             {"Bias", is_narrow ? bias : Expr()}},
            attrs);
  node.Set(window.Lower(is_narrow ? result : WithBias(result, bias)));
}

ONNX_RULE(Conv) { Convolve(node, /*is_transposed=*/false); }
ONNX_RULE(ConvTranspose) { Convolve(node, /*is_transposed=*/true); }

ONNX_RULE(ConvInteger) {
  Sliding window(node);
  const int64_t groups = node.Int("group", 1);
  window.FindAxes(node.In(1));
  AttributeMap attrs = window.Attrs();
  attrs["groups"] = groups;
  const Expr x = window.Lift(node.In(0));
  const Expr filter = window.Lift(node.In(1));
  if (window.axes() < 3) {
    return node.Set(window.Lower(Apply("quantized_conv2d",
                                       {{"Input", x},
                                        {"Filter", filter},
                                        {"InputZeroPoint", node.Optional(2)},
                                        {"WeightZeroPoint", node.Optional(3)}},
                                       attrs)));
  }
  // float64 holds these sums exactly.
  const auto centred = [](const Expr& bytes, const Expr& zero, int64_t axis) {
    const Expr numbers = CastTo(bytes, DataType::kFloat32);
    return CastTo(zero ? numbers - AlongAxis(zero, bytes, axis) : numbers,
                  DataType::kFloat64);
  };
  node.Set(CastTo(Apply("conv3d",
                        {{"Input", centred(x, node.Optional(2), 1)},
                         {"Filter", centred(filter, node.Optional(3), 0)}},
                        attrs),
                  DataType::kInt32));
}

ONNX_RULE(DeformConv) {
  Sliding window(node);
  AttributeMap attrs = {{"groups", node.Int("group", 1)},
                        {"deformable_groups", node.Int("offset_group", 1)}};
  window.FindAxes(node.In(1));
  if (window.axes() != 2) {
    Translation::Refuse(absl::StrCat(window.axes(), " spatial axes"));
  }
  attrs.merge(window.Attrs());
  const Expr result =
      Apply(node.Optional(4) ? "deformable_conv" : "deformable_conv_v1",
            {{"Input", Widened(node.In(0))},
             {"Filter", Widened(node.In(1))},
             {"Offset", Widened(node.In(2))},
             {"Mask", Widened(node.Optional(4))}},
            attrs);
  node.Set(
      CastTo(WithBias(result, Widened(node.Optional(3))), node.In(0).dtype()));
}

ONNX_RULE(CausalConvWithState) {
  const bool is_linear =
      node.OneOf("activation", {"none", "silu", "swish"}) == "none";
  const int64_t dilation = node.Int("dilation", 1);
  OARLOCK_ENFORCE_GT(dilation, 0,
                     errors::InvalidArgument("dilation must be positive"));
  const Expr x = WithRank(node.In(0), 3);
  const Expr weights = WithRank(node.In(1), 3);
  const Expr length = SizeAlong(x, 2);
  const Expr taps = SizeAlong(weights, 2);
  const Expr past =
      node.Optional(3)
          ? node.In(3)
          : Filled(Concat({Slice(ShapeOf(x), 0, 0, 2), (taps - 1) * dilation}),
                   x.dtype(), 0);
  const Expr all = Concat({past, x}, 2);
  node.Set(1, Apply("slice", {{"Input", all}, {"StartsTensor", length}},
                    {{"axes", 2}, {"ends", Dim::kUnbounded}}));

  // Unlike conv2d, this needs neither a fixed number of channels nor any input.
  const Expr windows =
      Gather(Widened(all),
             Unsqueeze(CountTo(length), 1) + (CountTo(taps) * dilation), 2);
  const Expr sums =
      WithBias(Apply("reduce_sum", windows * Widened(weights), {{"dim", 3}}),
               Widened(node.Optional(2)));
  node.Set(CastTo(is_linear ? sums : Apply("silu", sums), x.dtype()));
}

ONNX_RULE(Col2Im) {
  node.Set(Apply("fold",
                 {{"X", node.In(0)},
                  {"OutputSizes", node.In(1)},
                  {"KernelSizes", node.In(2)}},
                 {{"strides", node.Ints("strides")},
                  {"paddings", node.Ints("pads")},
                  {"dilations", node.Ints("dilations")}}));
}

struct Pooling : Sliding {
  Pooling(Translation& node, AttributeMap own)
      : Sliding(node), attrs(std::move(own)) {
    attrs["ceil_mode"] = node.Flag("ceil_mode");
    attrs["exact_padding"] = true;
    FindAxes();
    attrs["ksize"] = Kernel();
    attrs.merge(Attrs());
  }

  Expr Add(const std::string& kind, const Expr& x) const {
    return Lower(Apply(kind + suffix(), Lift(x), attrs));
  }

  AttributeMap attrs;
};

ONNX_RULE(AveragePool) {
  const Pooling pooling(node, {{"pooling_type", "avg"},
                               {"exclusive", !node.Flag("count_include_pad")}});
  node.Set(pooling.Add("pool", node.In(0)));
}

ONNX_RULE(LpPool) {
  const Pooling pooling(node, {{"norm_type", node.Int("p", 2)}});
  node.Set(pooling.Add("lp_pool", Apply("abs", node.In(0))));
}

ONNX_RULE(MaxPool) {
  const bool by_columns = node.Flag("storage_order");
  if (!node.Wants(1)) {
    const Pooling pooling(node, {{"pooling_type", "max"}});
    const bool has_bytes =
        kTypes<int8_t, uint8_t>.contains(node.In(0).dtype()) &&
        pooling.axes() < 3;
    node.Set(pooling.Add(has_bytes ? "quantized_pool" : "pool", node.In(0)));
    return;
  }
  const Pooling pooling(
      node, {{"indexing", by_columns ? "tensor_by_columns" : "tensor"}});
  const Exprs results = ApplyForResults(
      "max_pool" + pooling.suffix() + "_with_index",
      {{"X", pooling.Lift(node.In(0))}}, pooling.attrs, {"Out", "Mask"});
  node.Set(0, pooling.Lower(results[0]));
  node.Set(1, CastTo(pooling.Lower(results[1]), DataType::kInt64));
}

// The indices count the elements of the whole output.
ONNX_RULE(MaxUnpool) {
  const Int64s kernel = node.Ints("kernel_shape");
  const size_t axes = kernel.size();
  const Int64s strides = node.Ints("strides", Int64s(axes, 1));
  const Int64s pads = node.Ints("pads", Int64s(2 * axes, 0));
  OARLOCK_ENFORCE(
      axes > 0 && strides.size() == axes && pads.size() == 2 * axes,
      errors::InvalidArgument("kernel_shape, strides and pads do not agree"));
  const Expr x = WithRank(node.In(0), std::ssize(kernel) + 2);
  Expr shape = node.Optional(2);
  if (!shape) {
    const Expr both = IntList(pads);
    const Expr sizes = ((Slice(ShapeOf(x), 0, 2) - 1) * IntList(strides)) +
                       IntList(kernel) - Slice(both, 0, 0, std::ssize(kernel)) -
                       Slice(both, 0, std::ssize(kernel));
    shape = Concat({Slice(ShapeOf(x), 0, 0, 2), sizes});
  }
  const Expr flat =
      Apply("scatter", {{"X", Reshape(Filled(shape, x.dtype(), 0), {-1})},
                        {"Ids", Reshape(node.In(1), {-1})},
                        {"Updates", Reshape(x, {-1})}});
  node.Set(ReshapeExactly(flat, shape));
}

Expr ReduceImages(const char* type, const Expr& x) {
  Int64s axes;
  for (int axis = 2; axis < Rank(x); ++axis) axes.push_back(axis);
  return axes.empty() ? x : Apply(type, x, {{"dim", axes}, {"keep_dim", true}});
}

Expr PoolGlobally(const Expr& x, const char* kind, const char* reduction) {
  // Images stay channels-last in pool2d.
  if (Rank(x) != 4) return ReduceImages(reduction, x);
  return Apply("pool2d", x, {{"pooling_type", kind}, {"global_pooling", true}});
}

ONNX_RULE(GlobalAveragePool) {
  node.Set(PoolGlobally(node.In(0), "avg", "reduce_mean"));
}
ONNX_RULE(GlobalMaxPool) {
  node.Set(PoolGlobally(node.In(0), "max", "reduce_max"));
}

ONNX_RULE(GlobalLpPool) {
  const auto p = static_cast<double>(node.Int("p", 2));
  const auto power = [](const Expr& x, double exponent) {
    return Apply("elementwise_pow", x, NumberLike(x, exponent));
  };
  const Expr x = Widened(node.In(0));
  node.Set(CastTo(
      power(ReduceImages("reduce_sum", power(Apply("abs", x), p)), 1 / p),
      node.In(0).dtype()));
}

}  // namespace
}  // namespace oarlock::formats::onnx
