// The building blocks of transformers. They compute in at least float32.

#include <cmath>
#include <limits>

#include "oarlock/formats/onnx/translation.h"

namespace oarlock::formats::onnx {
namespace {

constexpr double kMasked = -std::numeric_limits<double>::infinity();

Operand Wide(const Operand& x) {
  return x.dtype == DataType::kFloat64 ? x : CastTo(x, DataType::kFloat32);
}

// From [batch, length, heads * size] to [batch, heads, length, size].
Operand SplitHeads(const Operand& x, int64_t heads) {
  OARLOCK_ENFORCE_GT(
      heads, 0,
      errors::InvalidArgument("a 3-D input needs its number of heads"));
  return Transpose(Reshape(x, {0, 0, heads, -1}), {0, 2, 1, 3});
}

Operand JoinHeads(const Operand& x) {
  return Reshape(Transpose(x, {0, 2, 1, 3}), {0, 0, -1});
}

// Repeats each head of keys or values for its group of the queries' heads.
Operand ForEachQueryHead(const Operand& x, const Operand& queries) {
  if (x.dims.size() == 4 && queries.dims.size() == 4 && x.dims[1].is_known() &&
      x.dims[1] == queries.dims[1]) {
    return x;
  }
  const Operand heads = SizeAlong(queries, 1);
  return Op("gather",
            {{"X", x}, {"Index", CountTo(heads) / (heads / SizeAlong(x, 1))}},
            {{"axis", 1}});
}

// Keys past the mask's last are masked.
Operand ApplyMask(const Operand& scores, const Operand& mask) {
  const Operand bias =
      mask.dtype == DataType::kBool
          ? Choose(mask, NumberLike(scores, 0), NumberLike(scores, kMasked))
          : CastTo(mask, scores.dtype);
  const Operand missing = SizeAlong(scores, -1) - SizeAlong(mask, -1);
  if (missing.Ints() == Int64s{0}) return scores + bias;
  const Operand rest = scores.importer->Op(
      "fill_constant",
      {{"ShapeTensor", Concat({Slice(ShapeOf(mask), 0, 0, -1), missing})}},
      {{"dtype", scores.dtype}, {"value", kMasked}});
  return scores + Concat({bias, rest}, -1);
}

ONNX_RULE(Attention) {
  const int64_t query_heads = node.Int("q_num_heads", 0);
  const int64_t key_heads = node.Int("kv_num_heads", 0);
  const int64_t shown = node.Int("qk_matmul_output_mode", 0);
  const float cap = node.Float("softcap", 0);
  const bool is_causal = node.Flag("is_causal");
  const bool wants_double =
      node.Dtype("softmax_precision", DataType::kFloat32) == DataType::kFloat64;
  const DataType dtype = node.In(0).dtype;
  const bool is_flat = node.In(0).rank() == 3;

  const Operand queries =
      Wide(is_flat ? SplitHeads(node.In(0), query_heads) : node.In(0));
  const auto with_past = [&](size_t input) {
    Operand all =
        is_flat ? SplitHeads(node.In(input), key_heads) : node.In(input);
    if (node.Optional(input + 3)) all = Concat({node.In(input + 3), all}, 2);
    node.Set(input, all);
    return ForEachQueryHead(CastTo(all, queries.dtype), queries);
  };
  const Operand keys = with_past(1);
  const Operand values = with_past(2);
  const auto show = [&](int64_t stage, const Operand& x) {
    if (stage == shown && node.Wants(3)) node.Set(3, CastTo(x, dtype));
  };

  const Operand scaled =
      node.Has("scale")
          ? queries * node.Float("scale")
          : queries /
                Unary("sqrt", CastTo(SizeAlong(queries, 3), queries.dtype));
  Operand scores = Binary("matmul_v2", scaled, keys, {{"trans_y", true}});
  show(0, scores);
  if (cap > 0) scores = Unary("tanh", scores / cap) * cap;
  show(1, scores);

  if (node.Optional(3)) scores = ApplyMask(scores, node.In(3));
  const Operand key_positions = CountTo(SizeAlong(keys, 2));
  const auto keep_only = [&](const char* comparison, const Operand& limit) {
    scores = Choose(Binary(comparison, key_positions, limit), scores,
                    NumberLike(scores, kMasked));
  };
  if (is_causal) {
    const Operand positions = Unsqueeze(CountTo(SizeAlong(queries, 2)), 1);
    keep_only("less_equal", node.Optional(4)
                                ? positions + SizeAlong(node.In(4), 2)
                                : positions);
  }
  if (node.Optional(6)) {
    keep_only("less_than", Reshape(node.In(6), {-1, 1, 1, 1}));
  }
  show(2, scores);

  const Operand weights =
      CastTo(Unary("softmax",
                   wants_double ? CastTo(scores, DataType::kFloat64) : scores),
             scores.dtype);
  show(3, weights);
  const Operand mixed = Binary("matmul_v2", weights, values);
  node.Set(CastTo(is_flat ? JoinHeads(mixed) : mixed, dtype));
}

ONNX_RULE(RotaryEmbedding) {
  const bool is_interleaved = node.Flag("interleaved");
  const int64_t heads = node.Int("num_heads", 0);
  const int64_t rotated = node.Int("rotary_embedding_dim", 0);
  const bool is_flat = node.In(0).rank() == 3;
  const Operand x = Wide(is_flat ? SplitHeads(node.In(0), heads) : node.In(0));
  const auto angles = [&](size_t input) {
    Operand table = CastTo(node.In(input), x.dtype);
    if (node.Optional(3)) {
      table = Op("lookup_table_v2", {{"W", table}, {"Ids", node.In(3)}});
    }
    return Unsqueeze(rotated > 0 ? Slice(table, -1, 0, rotated / 2) : table, 1);
  };
  const Operand cos = angles(1);
  const Operand sin = angles(2);

  // The two halves of each pair get an axis of their own.
  const int axis = is_interleaved ? 4 : 3;
  const Operand pairs =
      Reshape(rotated > 0 ? Slice(x, 3, 0, rotated) : x,
              is_interleaved ? Int64s{0, 0, 0, -1, 2} : Int64s{0, 0, 0, 2, -1});
  const Operand real = Squeeze(Slice(pairs, axis, 0, 1), axis);
  const Operand imaginary = Squeeze(Slice(pairs, axis, 1), axis);
  Operand out =
      Reshape(Concat({Unsqueeze((cos * real) - (sin * imaginary), axis),
                      Unsqueeze((sin * real) + (cos * imaginary), axis)},
                     axis),
              {0, 0, 0, -1});
  if (rotated > 0) out = Concat({out, Slice(x, 3, rotated)}, 3);
  node.Set(CastTo(is_flat ? JoinHeads(out) : out, node.In(0).dtype));
}

}  // namespace
}  // namespace oarlock::formats::onnx
