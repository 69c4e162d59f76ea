// ONNX Runtime's quantised operators. Most are defined as a float operator
// between dequantising and quantising, which our passes turn into integer ones.

#include "oarlock/formats/onnx/rules/quantization.h"

namespace oarlock::formats::onnx {
namespace {

using enum DataType;

// The input at `first`, whose scale and zero point follow it.
Expr FloatsAt(const Translation& node, size_t first) {
  return Dequantize(node.In(first), node.In(first + 1),
                    node.Optional(first + 2));
}

// Quantises `y` by the scale at `first` and the zero point after it.
void SetQuantized(Translation& node, const Expr& y, size_t first,
                  size_t like = 0) {
  node.Set(Quantize(y, node.In(first), node.Optional(first + 1),
                    node.In(like).dtype()));
}

// Applies a rule for channels-first images, wherever the node has its channels.
Expr AsImageNode(Translation& node, const std::string& type, Exprs inputs) {
  if (!node.Flag("channels_last")) return node.As(type, std::move(inputs));
  inputs[0] = MoveAxis(inputs[0], -1, 1);
  return MoveAxis(node.As(type, std::move(inputs)), 1, -1);
}

CONTRIB_RULE(QuantizeLinear) {
  node.Set(node.As("QuantizeLinear", node.inputs()));
}
CONTRIB_RULE(DequantizeLinear) {
  node.Set(node.As("DequantizeLinear", node.inputs()));
}
CONTRIB_RULE(QLinearConv) {
  Exprs inputs = node.inputs();
  inputs.resize(9);
  node.Set(AsImageNode(node, "QLinearConv", inputs));
}
CONTRIB_RULE(QLinearAdd) {
  SetQuantized(node, FloatsAt(node, 0) + FloatsAt(node, 3), 6);
}
CONTRIB_RULE(QLinearMul) {
  SetQuantized(node, FloatsAt(node, 0) * FloatsAt(node, 3), 6);
}
CONTRIB_RULE(QLinearSigmoid) {
  SetQuantized(node, Apply("sigmoid", FloatsAt(node, 0)), 3);
}
CONTRIB_RULE(QLinearLeakyRelu) {
  SetQuantized(node, node.As("LeakyRelu", {FloatsAt(node, 0)}), 3);
}
CONTRIB_RULE(QLinearAveragePool) {
  SetQuantized(node, AsImageNode(node, "AveragePool", {FloatsAt(node, 0)}), 3);
}
CONTRIB_RULE(QLinearGlobalAveragePool) {
  SetQuantized(node,
               AsImageNode(node, "GlobalAveragePool", {FloatsAt(node, 0)}), 3);
}
CONTRIB_RULE(QLinearWhere) {
  SetQuantized(node, Choose(node.In(0), FloatsAt(node, 1), FloatsAt(node, 4)),
               7, 1);
}

CONTRIB_RULE(QLinearReduceMean) {
  const Int64s axes = node.Ints("axes");
  SetQuantized(node,
               Apply("reduce_mean", FloatsAt(node, 0),
                     {{"dim", axes},
                      {"reduce_all", axes.empty()},
                      {"keep_dim", node.Flag("keepdims", true)}}),
               3);
}

CONTRIB_RULE(QLinearSoftmax) {
  const int64_t axis = node.Int("axis", -1);
  const Expr x = FloatsAt(node, 0);
  if (node.Int("opset") >= 13) {
    return SetQuantized(node, Apply("softmax", x, {{"axis", axis}}), 3);
  }
  // Before that opset, all axes from `axis` on make one row.
  const Expr rows = Apply("flatten_contiguous_range", x,
                          {{"start_axis", axis}, {"stop_axis", -1}});
  SetQuantized(node, ReshapeExactly(Apply("softmax", rows), ShapeOf(x)), 3);
}

CONTRIB_RULE(QLinearConcat) {
  Exprs parts;
  for (size_t first = 2; first < node.inputs().size(); first += 3) {
    parts.push_back(FloatsAt(node, first));
  }
  SetQuantized(node, Concat(parts, node.Int("axis")), 0, 2);
}

CONTRIB_RULE(QGemm) {
  const float alpha = node.Float("alpha", 1);
  const auto matrix = [&](size_t input, const char* transposes) {
    const Expr x = WithRank(node.In(input), 2);
    return node.Flag(transposes) ? Transpose(x, {1, 0}) : x;
  };
  Expr sums = IntegerMatmul(matrix(0, "transA"), node.Optional(2),
                            matrix(3, "transB"), node.Optional(5));
  if (node.Optional(6)) sums = sums + node.In(6);
  const Expr factor =
      AlongAxis(node.In(1), sums, 0) * alpha * AlongAxis(node.In(4), sums, 1);
  if (!node.Optional(7)) return node.Set(CastTo(sums, kFloat32) * factor);
  node.Set(
      Requantize(sums, factor / AlongAxis(node.In(7), sums, 1), node.In(8)));
}

Expr ScaledMatmul(const Exprs& a, const Exprs& b, const Expr& bias) {
  const Expr sums = IntegerMatmul(a[0], a[2], b[0], b[2]);
  const Expr out = CastTo(sums, kFloat32) *
                   (AlongAxis(a[1], sums, -2) * AlongAxis(b[1], sums, -1));
  return bias ? out + Widened(bias) : out;
}

CONTRIB_RULE(MatMulIntegerToFloat) {
  node.Set(CastTo(ScaledMatmul({node.In(0), node.In(2), node.Optional(4)},
                               {node.In(1), node.In(3), node.Optional(5)},
                               node.Optional(6)),
                  node.In(2).dtype()));
}

CONTRIB_RULE(DynamicQuantizeMatMul) {
  node.Set(ScaledMatmul(ApplyForResults("dynamic_quantize", {{"X", node.In(0)}},
                                        {}, {"Out", "Scale", "ZeroPoint"}),
                        {node.In(1), node.In(2), node.Optional(3)},
                        node.Optional(4)));
}

// It runs in float32, so its activations are not rounded.
CONTRIB_RULE(DynamicQuantizeLSTM) {
  const auto weights = [&](size_t input, size_t scale) {
    const auto per_direction = [&](size_t index) {
      return Reshape(CastTo(node.In(index), kFloat32), {0, 1, -1});
    };
    return Transpose(
        Apply("affine_dequantize", {{"X", node.In(input)},
                                    {"Scale", per_direction(scale)},
                                    {"ZeroPoint", per_direction(scale + 1)}}),
        {0, 2, 1});
  };
  Exprs inputs = {node.In(0), weights(1, 8), weights(2, 10)};
  for (size_t i = 3; i < 8; ++i) inputs.push_back(node.Optional(i));
  node.SetAll(node.AllAs("LSTM", inputs));
}

int64_t BitsOf(Translation& node) {
  const int64_t bits = node.Int("bits", 4);
  OARLOCK_ENFORCE(
      bits == 2 || bits == 4 || bits == 8,
      errors::InvalidArgument("bits must be 2, 4 or 8, got %d", bits));
  return bits;
}

// The first `count` codes along the last axis.
Expr Unpacked(const Expr& bytes, int64_t bits, const Expr& count) {
  if (bits == 8) return bytes;
  return Apply("unpack_codes", {{"X", bytes}, {"Count", count}},
               {{"radix", 1 << bits}});
}

CONTRIB_RULE(MatMulNBits) {
  // The lower levels allow rounding the input to halves, which gains nothing.
  const bool rounds_input = node.Int("accuracy_level", 0) == 4;
  const int64_t bits = BitsOf(node);
  const int64_t depth = node.Int("K");
  const int64_t columns = node.Int("N");
  const int64_t block = node.Int("block_size");
  if (node.Int("weight_prepacked", 0) != 0) {
    Translation::Refuse("weight_prepacked");
  }
  if (node.Optional(4)) Translation::Refuse("input g_idx");
  OARLOCK_ENFORCE(
      block >= 16 && block <= INT32_MAX && (block & (block - 1)) == 0,
      errors::InvalidArgument(
          "block_size must be a power of 2, and 16 or more, got %d", block));
  OARLOCK_ENFORCE(
      depth > 0 && depth <= INT32_MAX && columns > 0,
      errors::InvalidArgument("K is %d and N is %d", depth, columns));
  const int64_t blocks = (depth + block - 1) / block;
  // Older files have them flat.
  const auto shaped = [&](const char* name, const Expr& x, const DDim& dims) {
    OARLOCK_ENFORCE(Compatible(x.dims().numel(), dims.numel()),
                    errors::InvalidArgument("%s must have shape %s, but has %s",
                                            name, dims, x.dims()));
    return x.dims() == dims ? x : Reshape(x, dims.ToVector());
  };
  Expr zeros = node.Optional(3);
  if (zeros && zeros.dtype() == kUInt8) {
    zeros = Unpacked(
        shaped("zero_points", zeros, {columns, ((blocks * bits) + 7) / 8}),
        bits, IntList({blocks}));
  }
  const Expr out = Apply(
      "block_matmul",
      {{"X", Widened(node.In(0))},
       {"Y", shaped("B", node.In(1), {columns, blocks, block * bits / 8})},
       {"Scale", Widened(shaped("scales", node.In(2), {columns, blocks}))},
       {"ZeroPoint",
        zeros
            ? CastTo(shaped("zero_points", zeros, {columns, blocks}), kFloat32)
            : zeros},
       {"Bias", Widened(node.Optional(5))}},
      {{"depth", depth},
       {"bits", bits},
       {"block_size", block},
       {"rounds_input", rounds_input}});
  node.Set(CastTo(out, node.In(0).dtype()));
}

// Only the rows that are gathered are unpacked.
CONTRIB_RULE(GatherBlockQuantized) {
  const int64_t bits = BitsOf(node);
  const int64_t block = node.Int("block_size", 128);
  const Expr& data = node.In(0);
  const int64_t axis = Axis(data, node.Int("gather_axis", 0));
  const int64_t blocked_axis = Axis(data, node.Int("quantize_axis", 1));
  const bool is_packed = data.dtype() == kUInt8;
  if (axis == blocked_axis || (is_packed && blocked_axis != Rank(data) - 1)) {
    Translation::Refuse("these axes");
  }
  const Expr size = Reshape(SizeAlong(data, axis), {});
  const Expr given = CastTo(node.In(1), kInt64);
  const Expr wrapped = Choose(Apply("less_than", given, NumberLike(given, 0)),
                              given + size, given);
  const Expr indices =
      Apply("elementwise_min",
            Apply("elementwise_max", wrapped, NumberLike(given, 0)), size - 1);
  Expr codes = Gather(data, indices, axis);
  const Expr scales = Gather(node.In(2), indices, axis);
  Expr zeros = node.Optional(3) ? Gather(node.In(3), indices, axis) : Expr();
  if (is_packed) {
    codes = Unpacked(codes, bits, SizeAlong(data, -1) * (8 / bits));
    zeros = zeros ? Unpacked(zeros, bits, SizeAlong(scales, -1))
                  : Filled(ShapeOf(scales), kUInt8, 1 << (bits - 1));
  }
  const Expr rows = Apply(
      "block_dequantize",
      {{"X", codes}, {"Scale", Widened(scales)}, {"ZeroPoint", zeros}},
      {{"axis", blocked_axis < axis ? blocked_axis : blocked_axis - Rank(data)},
       {"block_size", block}});
  // An index out of range gives zeros.
  Expr is_inside = Apply("equal", indices, wrapped);
  for (int64_t later = axis + 1; later < Rank(data); ++later) {
    is_inside = Unsqueeze(is_inside, -1);
  }
  node.Set(
      CastTo(Choose(is_inside, rows, NumberLike(rows, 0)), scales.dtype()));
}

}  // namespace
}  // namespace oarlock::formats::onnx
