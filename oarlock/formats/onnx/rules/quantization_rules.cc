// Quantised nodes become affine_quantize, affine_dequantize and the integer
// layers, which the passes in passes/quantization then fuse.

#include <cmath>

#include "oarlock/formats/import/ranks.h"
#include "oarlock/formats/onnx/rules/quantization.h"

namespace oarlock::formats::onnx {
namespace {

using enum DataType;

bool IsFloat8(DataType dtype) {
  return dtype == kFloat8E4M3Fn || dtype == kFloat8E5M2;
}

Expr ListAlong(const Expr& list, const Expr& x, int64_t axis) {
  const Dim length = list.dims()[0];
  // A list of one element serves all of `x`, which then need not have `axis`.
  if (!length.is_known() && (axis >= Rank(x) || axis < -Rank(x))) {
    return Reshape(list, {});
  }
  const Dim size = x.dims()[Axis(x, axis)];
  OARLOCK_ENFORCE(
      Compatible(length, size),
      errors::InvalidArgument(
          "there are %s scales or zero points for the %s indices along axis %d",
          length, size, axis));
  Int64s shape(Rank(x) - Axis(x, axis), 1);
  shape.front() = -1;
  return Reshape(list, shape);
}

void CheckParameters(const Expr& scale, const Expr& zero, DataType dtype,
                     bool divides) {
  OARLOCK_ENFORCE(!zero || zero.dtype() == dtype,
                  errors::InvalidArgument(
                      "the zero point is %s, but the quantised values are %s",
                      zero.dtype(), dtype));
  OARLOCK_ENFORCE(
      !zero || Compatible(zero.dims(), scale.dims()) ||
          (Compatible(zero.dims().numel(), 1) &&
           Compatible(scale.dims().numel(), 1)),
      errors::InvalidArgument("the zero point has shape %s, but the scale %s",
                              zero.dims(), scale.dims()));
  const Tensor* steps = Contents(scale);
  for (int64_t i = 0; steps != nullptr && i < steps->numel(); ++i) {
    const auto step = steps->at(i).To<double>();
    OARLOCK_ENFORCE(std::isfinite(step) && (step != 0 || !divides),
                    errors::InvalidArgument("a scale is %s", step));
  }
}

// The operands of affine_quantize and affine_dequantize.
struct ScaleAndZero {
  Expr scale;
  Expr zero;
};

ScaleAndZero PerAxis(const Expr& x, const Expr& scale, const Expr& zero,
                     int64_t axis) {
  OARLOCK_ENFORCE(
      scale.dims().size() <= 1 || scale.dims().numel() == 1,
      errors::InvalidArgument("without a block size, the scale must be a "
                              "number or a list, but has shape %s",
                              scale.dims()));
  const Expr steps = AlongAxis(scale, x, axis);
  return {steps, zero ? AlongAxis(zero, x, axis) : NumberLike(steps, 0)};
}

void CheckBlocks(const Expr& x, const Expr& scale, int64_t axis,
                 int64_t block) {
  OARLOCK_ENFORCE(block > 0 && block <= INT32_MAX,
                  errors::InvalidArgument("block_size is %d", block));
  if (!x.dims().has_rank()) return;
  DDim blocks = x.dims();
  Dim& size = blocks[Axis(x, axis)];
  size = size.is_known() ? Dim((size + block - 1) / block) : Dim();
  OARLOCK_ENFORCE(
      Compatible(scale.dims(), blocks),
      errors::InvalidArgument(
          "blocks of %d along axis %d of %s need a scale of shape %s, not %s",
          block, axis, x.dims(), blocks, scale.dims()));
}

// Repeats each for the elements of its block.
ScaleAndZero PerBlock(const Expr& x, const Expr& scale, const Expr& zero,
                      int64_t axis, int64_t block) {
  CheckBlocks(x, scale, axis, block);
  const Expr blocks = CountTo(SizeAlong(x, axis)) / block;
  const Expr steps = Gather(CastTo(scale, kFloat32), blocks, axis);
  return {steps, zero ? Gather(CastTo(zero, kFloat32), blocks, axis)
                      : NumberLike(steps, 0)};
}

Expr QuantizeWith(const Expr& x, const ScaleAndZero& by, DataType dtype) {
  return Apply(
      "affine_quantize",
      {{"X", CastTo(x, kFloat32)}, {"Scale", by.scale}, {"ZeroPoint", by.zero}},
      {{"dtype", dtype}});
}

Expr DequantizeWith(const Expr& x, const ScaleAndZero& by) {
  if (IsFloat8(x.dtype())) return (CastTo(x, kFloat32) - by.zero) * by.scale;
  return Apply("affine_dequantize",
               {{"X", x}, {"Scale", by.scale}, {"ZeroPoint", by.zero}});
}

DataType DtypeOr(Translation& node, const char* name, DataType usual) {
  return node.Int(name, 0) == 0 ? usual : node.Dtype(name);
}

ONNX_RULE(QuantizeLinear) {
  const int64_t axis = node.Int("axis", 1);
  const int64_t block = node.Int("block_size", 0);
  const bool saturates = node.Flag("saturate", true);
  const Expr& scale = node.In(1);
  const Expr zero = node.Optional(2);
  const DataType dtype =
      DtypeOr(node, "output_dtype", zero ? zero.dtype() : kUInt8);
  const DataType precision = DtypeOr(
      node, "precision", scale.dtype() == kInt32 ? kFloat32 : scale.dtype());
  CheckParameters(scale, zero, dtype, /*divides=*/true);
  Expr x = node.In(0);
  ScaleAndZero by = block != 0 ? PerBlock(x, scale, zero, axis, block)
                               : PerAxis(x, scale, zero, axis);
  if (precision != kFloat32 || IsFloat8(dtype)) {
    x = CastTo(CastTo(x, precision) / CastTo(by.scale, precision), kFloat32);
    by.scale = NumberLike(x, 1);
  }
  if (!IsFloat8(dtype)) return node.Set(QuantizeWith(x, by, dtype));
  if (zero) x = x + by.zero;
  const float largest = dtype == kFloat8E4M3Fn ? 448 : 57344;
  if (saturates) x = Apply("clip", x, {{"min", -largest}, {"max", largest}});
  node.Set(CastTo(x, dtype));
}

ONNX_RULE(DequantizeLinear) {
  const int64_t axis = node.Int("axis", 1);
  const int64_t block = node.Int("block_size", 0);
  const Expr& x = node.In(0);
  const Expr& scale = node.In(1);
  const Expr zero = node.Optional(2);
  const DataType dtype = DtypeOr(node, "output_dtype", scale.dtype());
  if (block == 0) {
    return node.Set(CastTo(Dequantize(x, scale, zero, axis), dtype));
  }
  CheckParameters(scale, zero, x.dtype(), /*divides=*/false);
  if (SizeOf(x.dtype()) > 1 || IsFloat8(x.dtype())) {
    return node.Set(CastTo(
        DequantizeWith(x, PerBlock(x, scale, zero, axis, block)), dtype));
  }
  CheckBlocks(x, scale, axis, block);
  node.Set(CastTo(
      Apply("block_dequantize",
            {{"X", x}, {"Scale", CastTo(scale, kFloat32)}, {"ZeroPoint", zero}},
            {{"axis", axis}, {"block_size", block}}),
      dtype));
}

ONNX_RULE(DynamicQuantizeLinear) {
  node.SetAll(ApplyForResults("dynamic_quantize", {{"X", node.In(0)}}, {},
                              {"Out", "Scale", "ZeroPoint"}));
}

ONNX_RULE(MatMulInteger) {
  node.Set(IntegerMatmul(node.In(0), node.Optional(2), node.In(1),
                         node.Optional(3)));
}

ONNX_RULE(QLinearMatMul) {
  CheckParameters(node.In(1), node.In(2), node.In(0).dtype(),
                  /*divides=*/false);
  CheckParameters(node.In(4), node.In(5), node.In(3).dtype(),
                  /*divides=*/false);
  CheckParameters(node.In(6), node.In(7), node.In(7).dtype(), /*divides=*/true);
  const Expr sums =
      IntegerMatmul(node.In(0), node.In(2), node.In(3), node.In(5));
  const Expr factor = AlongAxis(node.In(1), sums, -2) *
                      AlongAxis(node.In(4), sums, -1) /
                      AlongAxis(node.In(6), sums, -1);
  node.Set(Requantize(sums, factor, node.In(7)));
}

ONNX_RULE(QLinearConv) {
  CheckParameters(node.In(1), node.In(2), node.In(0).dtype(),
                  /*divides=*/false);
  CheckParameters(node.In(4), Expr(), node.In(3).dtype(), /*divides=*/false);
  CheckParameters(node.In(6), node.In(7), node.In(7).dtype(), /*divides=*/true);
  OARLOCK_ENFORCE(Compatible(node.In(1).dims().numel(), 1) &&
                      Compatible(node.In(6).dims().numel(), 1),
                  errors::InvalidArgument(
                      "x_scale and y_scale must each have one element"));
  Expr sums =
      node.As("ConvInteger", {node.In(0), node.In(3), node.In(2), node.In(5)});
  if (node.Optional(8)) {
    sums = Apply("elementwise_add", sums, node.In(8), {{"axis", 1}});
  }
  const Expr factor = AlongAxis(node.In(1), sums, 1) *
                      AlongAxis(node.In(4), sums, 1) /
                      AlongAxis(node.In(6), sums, 1);
  node.Set(Requantize(sums, factor, node.In(7)));
}

}  // namespace

Expr AlongAxis(const Expr& factor, const Expr& x, int64_t axis) {
  const Expr wide = CastTo(factor, kFloat32);
  if (factor.dims().numel() == 1) {
    return factor.dims().empty() ? wide : Reshape(wide, {});
  }
  // Branching on these two ranks here spares the rule a branch for every
  // combination of its inputs' ranks.
  const auto line_up = [&](const Expr& values) {
    if (Rank(values) != 1) return Exprs{values};
    return ForEachRank(x, [&](const Expr& ranked) {
      return Exprs{ListAlong(values, ranked, axis)};
    });
  };
  return ForEachRank(wide, line_up).front();
}

Expr Quantize(const Expr& x, const Expr& scale, const Expr& zero,
              DataType dtype, int64_t axis) {
  if (zero) dtype = zero.dtype();
  CheckParameters(scale, zero, dtype, /*divides=*/true);
  return QuantizeWith(x, PerAxis(x, scale, zero, axis), dtype);
}

Expr Dequantize(const Expr& x, const Expr& scale, const Expr& zero,
                int64_t axis) {
  CheckParameters(scale, zero, x.dtype(), /*divides=*/false);
  return DequantizeWith(x, PerAxis(x, scale, zero, axis));
}

Expr IntegerMatmul(const Expr& a, const Expr& a_zero, const Expr& b,
                   const Expr& b_zero) {
  const auto is_one = [](const Expr& zero) {
    return !zero || zero.dims().numel() == 1;
  };
  const auto as_list = [](const Expr& zero) {
    return zero && zero.dims().size() > 1 ? Reshape(zero, {-1}) : zero;
  };
  if (SizeOf(a.dtype()) == 1 && !IsFloat8(a.dtype()) && is_one(a_zero) &&
      b.dims().size() >= 2 && (is_one(b_zero) || b_zero.dims().size() == 1)) {
    return Apply("quantized_matmul", {{"X", a},
                                      {"Y", b},
                                      {"InputZeroPoint", a_zero},
                                      {"WeightZeroPoint", as_list(b_zero)}});
  }
  // Zero points by row or by batch are rare, and take a slower kernel.
  const DataType wide = IsFloat8(a.dtype()) ? kFloat32 : kInt32;
  const auto centred = [&](const Expr& x, const Expr& zero, int64_t axis) {
    return zero ? CastTo(x, wide) - CastTo(AlongAxis(zero, x, axis), wide)
                : CastTo(x, wide);
  };
  return Apply("matmul_v2", centred(a, a_zero, -2), centred(b, b_zero, -1));
}

Expr Requantize(const Expr& sums, const Expr& factor, const Expr& zero) {
  const Expr scaled = CastTo(sums, kFloat32) * factor;
  return QuantizeWith(scaled,
                      {NumberLike(scaled, 1), AlongAxis(zero, scaled, -1)},
                      zero.dtype());
}

}  // namespace oarlock::formats::onnx
