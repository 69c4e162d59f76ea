// Quantised tensors become numbers again before any arithmetic, so these models
// give the right results, without gaining speed.

#include "oarlock/formats/import/ranks.h"
#include "oarlock/formats/onnx/translation.h"

namespace oarlock::formats::onnx {
namespace {

using enum DataType;

// A list of one element serves all of `x`, which then need not have `axis`.
Operand ListAlong(const Operand& list, const Operand& x, int64_t axis) {
  if (axis >= x.rank() || axis < -x.rank()) return Reshape(list, {});
  Int64s shape(x.rank() - x.Axis(axis), 1);
  shape.front() = -1;
  return Reshape(list, shape);
}

// Lines a scale or a zero point up with `x`, in `dtype`.
Operand Spread(const Operand& factor, DataType dtype, const Operand& x,
               int64_t axis, int64_t block = 0) {
  const Operand wide = CastTo(factor, dtype);
  if (block > 0) return Gather(wide, CountTo(SizeAlong(x, axis)) / block, axis);
  if (factor.dims.numel() == 1) return Reshape(wide, {});
  // Left to the node, the ranks of all its inputs would multiply.
  const auto spread = [&](const Operand& values) {
    if (values.rank() != 1) return Operands{values};
    return ForEachRank(x, [&](const Operand& ranked) {
      return Operands{ListAlong(values, ranked, axis)};
    });
  };
  return ForEachRank(wide, spread).front();
}

Operand Centred(const Operand& x, const Operand& zero, DataType dtype,
                int64_t axis, int64_t block = 0) {
  const Operand wide = CastTo(x, dtype);
  return zero ? wide - Spread(zero, dtype, x, axis, block) : wide;
}

Operand Rounded(const Operand& x) {
  return Unary("round", x, {{"half_to_even", true}});
}

// Casting saturates.
Operand Quantized(const Operand& scaled, const Operand& zero) {
  return CastTo(Rounded(scaled) + Reshape(CastTo(zero, scaled.dtype), {}),
                zero.dtype);
}

ONNX_RULE(QuantizeLinear) {
  const int64_t axis = node.Int("axis", 1);
  const int64_t block = node.Int("block_size", 0);
  const bool saturates = node.Flag("saturate", true);
  const auto dtype_or = [&](const char* name, DataType usual) {
    return node.Int(name, 0) == 0 ? usual : node.Dtype(name);
  };
  const Operand zero = node.Optional(2);
  const DataType dtype = dtype_or("output_dtype", zero ? zero.dtype : kUInt8);
  const DataType precision = dtype_or(
      "precision", node.In(1).dtype == kInt32 ? kFloat32 : node.In(1).dtype);
  const Operand& x = node.In(0);
  Operand scaled = CastTo(
      CastTo(x, precision) / Spread(node.In(1), precision, x, axis, block),
      kFloat32);
  if (dtype != kFloat8E4M3Fn) scaled = Rounded(scaled);
  if (zero) scaled = scaled + Spread(zero, kFloat32, x, axis, block);
  if (dtype == kFloat8E4M3Fn && saturates) {
    scaled = Unary("clip", scaled, {{"min", -448}, {"max", 448}});
  }
  node.Set(CastTo(scaled, dtype));
}

ONNX_RULE(DequantizeLinear) {
  const int64_t axis = node.Int("axis", 1);
  const int64_t block = node.Int("block_size", 0);
  const DataType dtype = node.Int("output_dtype", 0) == 0
                             ? node.In(1).dtype
                             : node.Dtype("output_dtype");
  const Operand& x = node.In(0);
  node.Set(CastTo(Centred(x, node.Optional(2), kFloat32, axis, block) *
                      Spread(node.In(1), kFloat32, x, axis, block),
                  dtype));
}

ONNX_RULE(DynamicQuantizeLinear) {
  const Operand& x = node.In(0);
  const auto bound = [&](const char* reduction, const char* with_zero) {
    return Binary(with_zero, Unary(reduction, x, {{"reduce_all", true}}),
                  NumberLike(x, 0));
  };
  const Operand least = bound("reduce_min", "elementwise_min");
  const Operand span = bound("reduce_max", "elementwise_max") - least;
  const Operand scale = Choose(Binary("equal", span, NumberLike(x, 0)),
                               NumberLike(x, 1), span / 255);
  const Operand zero = CastTo(Rounded(least * -1 / scale), kUInt8);
  node.SetAll({Quantized(x / scale, zero), scale, zero});
}

// float64 holds these sums exactly.
Operand Product(const Operand& a, const Operand& a_zero, const Operand& b,
                const Operand& b_zero) {
  return Binary("matmul_v2", Centred(a, a_zero, kFloat64, -2),
                Centred(b, b_zero, kFloat64, -1));
}

ONNX_RULE(MatMulInteger) {
  node.Set(CastTo(
      Product(node.In(0), node.Optional(2), node.In(1), node.Optional(3)),
      kInt32));
}

ONNX_RULE(QLinearMatMul) {
  const Operand sums = Product(node.In(0), node.In(2), node.In(3), node.In(5));
  const Operand factor = Spread(node.In(1), kFloat32, sums, -2) *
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
  const Operand sums =
      node.As("Conv", {Centred(node.In(0), node.In(2), kFloat64, 1),
                       Centred(node.In(3), node.In(5), kFloat64, 0),
                       CastTo(node.Optional(8), kFloat64)});
  const Operand factor = Spread(node.In(1), kFloat32, sums, 1) *
                         Spread(node.In(4), kFloat32, sums, 1) /
                         Spread(node.In(6), kFloat32, sums, 1);
  node.Set(Quantized(CastTo(sums, kFloat32) * factor, node.In(7)));
}

ONNX_RULE(DequantizePacked) {
  const DataType dtype = node.Dtype("output_dtype", kFloat32);
  node.Set(CastTo(
      Unary("dequantize_packed", node.In(0),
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
  node.Set(Unary("pack_codes", node.In(0), CodeLayout(node)));
}

ONNX_RULE(Unpack) {
  node.Set(Op("unpack_codes", {{"X", node.In(0)}, {"Count", node.In(1)}},
              CodeLayout(node)));
}

}  // namespace
}  // namespace oarlock::formats::onnx
