// Quantised tensors become numbers again before any arithmetic, so these models
// give the right results, without gaining speed.

#include "oarlock/formats/import/ranks.h"
#include "oarlock/formats/onnx/translation.h"

namespace oarlock::formats::onnx {
namespace {

using enum DataType;

// A list of one element serves all of `x`, which then need not have `axis`.
Expr ListAlong(const Expr& list, const Expr& x, int64_t axis) {
  if (axis >= Rank(x) || axis < -Rank(x)) return Reshape(list, {});
  Int64s shape(Rank(x) - Axis(x, axis), 1);
  shape.front() = -1;
  return Reshape(list, shape);
}

// Lines a scale or a zero point up with `x`, in `dtype`.
Expr Spread(const Expr& factor, DataType dtype, const Expr& x, int64_t axis,
            int64_t block = 0) {
  const Expr wide = CastTo(factor, dtype);
  if (block > 0) return Gather(wide, CountTo(SizeAlong(x, axis)) / block, axis);
  if (factor.dims().numel() == 1) return Reshape(wide, {});
  // Left to the node, the ranks of all its inputs would multiply.
  const auto spread = [&](const Expr& values) {
    if (Rank(values) != 1) return Exprs{values};
    return ForEachRank(x, [&](const Expr& ranked) {
      return Exprs{ListAlong(values, ranked, axis)};
    });
  };
  return ForEachRank(wide, spread).front();
}

Expr Centred(const Expr& x, const Expr& zero, DataType dtype, int64_t axis,
             int64_t block = 0) {
  const Expr wide = CastTo(x, dtype);
  return zero ? wide - Spread(zero, dtype, x, axis, block) : wide;
}

Expr Rounded(const Expr& x) {
  return Apply("round", x, {{"half_to_even", true}});
}

// Casting saturates.
Expr Quantized(const Expr& scaled, const Expr& zero) {
  return CastTo(Rounded(scaled) + Reshape(CastTo(zero, scaled.dtype()), {}),
                zero.dtype());
}

ONNX_RULE(QuantizeLinear) {
  const int64_t axis = node.Int("axis", 1);
  const int64_t block = node.Int("block_size", 0);
  const bool saturates = node.Flag("saturate", true);
  const auto dtype_or = [&](const char* name, DataType usual) {
    return node.Int(name, 0) == 0 ? usual : node.Dtype(name);
  };
  const Expr zero = node.Optional(2);
  const DataType dtype = dtype_or("output_dtype", zero ? zero.dtype() : kUInt8);
  const DataType precision =
      dtype_or("precision",
               node.In(1).dtype() == kInt32 ? kFloat32 : node.In(1).dtype());
  const Expr& x = node.In(0);
  Expr scaled = CastTo(
      CastTo(x, precision) / Spread(node.In(1), precision, x, axis, block),
      kFloat32);
  if (dtype != kFloat8E4M3Fn) scaled = Rounded(scaled);
  if (zero) scaled = scaled + Spread(zero, kFloat32, x, axis, block);
  if (dtype == kFloat8E4M3Fn && saturates) {
    scaled = Apply("clip", scaled, {{"min", -448}, {"max", 448}});
  }
  node.Set(CastTo(scaled, dtype));
}

ONNX_RULE(DequantizeLinear) {
  const int64_t axis = node.Int("axis", 1);
  const int64_t block = node.Int("block_size", 0);
  const DataType dtype = node.Int("output_dtype", 0) == 0
                             ? node.In(1).dtype()
                             : node.Dtype("output_dtype");
  const Expr& x = node.In(0);
  node.Set(CastTo(Centred(x, node.Optional(2), kFloat32, axis, block) *
                      Spread(node.In(1), kFloat32, x, axis, block),
                  dtype));
}

ONNX_RULE(DynamicQuantizeLinear) {
  const Expr& x = node.In(0);
  const auto bound = [&](const char* reduction, const char* with_zero) {
    return Apply(with_zero, Apply(reduction, x, {{"reduce_all", true}}),
                 NumberLike(x, 0));
  };
  const Expr least = bound("reduce_min", "elementwise_min");
  const Expr span = bound("reduce_max", "elementwise_max") - least;
  const Expr scale = Choose(Apply("equal", span, NumberLike(x, 0)),
                            NumberLike(x, 1), span / 255);
  const Expr zero = CastTo(Rounded(least * -1 / scale), kUInt8);
  node.SetAll({Quantized(x / scale, zero), scale, zero});
}

// float64 holds these sums exactly.
Expr Product(const Expr& a, const Expr& a_zero, const Expr& b,
             const Expr& b_zero) {
  return Apply("matmul_v2", Centred(a, a_zero, kFloat64, -2),
               Centred(b, b_zero, kFloat64, -1));
}

ONNX_RULE(MatMulInteger) {
  node.Set(CastTo(
      Product(node.In(0), node.Optional(2), node.In(1), node.Optional(3)),
      kInt32));
}

ONNX_RULE(QLinearMatMul) {
  const Expr sums = Product(node.In(0), node.In(2), node.In(3), node.In(5));
  const Expr factor = Spread(node.In(1), kFloat32, sums, -2) *
                      Spread(node.In(4), kFloat32, sums, -1) /
                      Spread(node.In(6), kFloat32, sums, -1);
  node.Set(Quantized(CastTo(sums, kFloat32) * factor, node.In(7)));
}

ONNX_RULE(ConvInteger) {
  node.Set(CastTo(
      node.As("Conv", {Centred(node.In(0), node.Optional(2), kFloat64, 1),
                       Centred(node.In(1), node.Optional(3), kFloat64, 0)}),
      kInt32));
}

ONNX_RULE(QLinearConv) {
  const Expr sums =
      node.As("Conv", {Centred(node.In(0), node.In(2), kFloat64, 1),
                       Centred(node.In(3), node.In(5), kFloat64, 0),
                       CastTo(node.Optional(8), kFloat64)});
  const Expr factor = Spread(node.In(1), kFloat32, sums, 1) *
                      Spread(node.In(4), kFloat32, sums, 1) /
                      Spread(node.In(6), kFloat32, sums, 1);
  node.Set(Quantized(CastTo(sums, kFloat32) * factor, node.In(7)));
}

ONNX_RULE(DequantizePacked) {
  const DataType dtype = node.Dtype("output_dtype", kFloat32);
  node.Set(CastTo(
      Apply("dequantize_packed", node.In(0),
            {{"format", node.String("format")}, {"shape", node.Ints("shape")}}),
      dtype));
}

AttributeMap CodeLayout(Translation& node) {
  AttributeMap attrs = {{"axis", node.Int("axis", -1)}};
  if (node.Has("bits")) {
    const int64_t bits = node.Int("bits");
    OARLOCK_ENFORCE(bits >= 1 && bits <= 8,
                    errors::InvalidArgument("bits must be from 1 to 8"));
    attrs["radix"] = 1 << bits;
  } else {
    attrs["radix"] = node.Int("radix");
    attrs["group_size"] = node.Int("group_size");
  }
  return attrs;
}

ONNX_RULE(Pack) {
  const DataType dtype = node.Dtype("output_type", kUInt8);
  OARLOCK_ENFORCE(dtype == kUInt8,
                  errors::InvalidArgument("output_type is %s", dtype));
  node.Set(Apply("pack_codes", node.In(0), CodeLayout(node)));
}

ONNX_RULE(Unpack) {
  node.Set(Apply("unpack_codes", {{"X", node.In(0)}, {"Count", node.In(1)}},
                 CodeLayout(node)));
}

}  // namespace
}  // namespace oarlock::formats::onnx
