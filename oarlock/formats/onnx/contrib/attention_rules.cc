// ONNX Runtime's attention operators, spelt out so that our passes fuse them.

#include <array>
#include <limits>

#include "oarlock/formats/onnx/rules/attention.h"
#include "oarlock/formats/onnx/rules/quantization.h"

namespace oarlock::formats::onnx {
namespace {

struct AttentionInputs {
  // Each is [batch, heads, length, size], and the last two include the past.
  Expr queries;
  Expr keys;
  Expr values;
  Expr mask;
  Expr bias;
};

// Which keys a mask leaves, in a shape that broadcasts to the scores.
Expr UnmaskedKeys(const Expr& mask, const Expr& keys) {
  if (Rank(mask) > 3) Translation::Refuse("a mask of more than 3 axes");
  if (Rank(mask) > 1) {
    const Expr is_set = Apply("greater_than", mask, NumberLike(mask, 0));
    return Unsqueeze(Rank(mask) == 2 ? Unsqueeze(is_set, 1) : is_set, 1);
  }
  // A list has where each item ends and, if it is twice as long, where it
  // starts.
  const Expr list = CastTo(mask, DataType::kInt64);
  const Expr batch = SizeAlong(keys, 0);
  const Expr has_starts =
      CastTo(Apply("equal", SizeAlong(list, 0), batch * 2), DataType::kInt64);
  const auto column = [&](const Expr& first) {
    return Reshape(Gather(list, CountTo(batch) + first, 0), {-1, 1, 1, 1});
  };
  const Expr positions = CountTo(SizeAlong(keys, 2));
  return Apply("logical_and", Apply("less_than", positions, column(batch * 0)),
               Apply("greater_equal", positions,
                     column(batch * has_starts) * has_starts));
}

// Returns [batch, length, heads * size].
Expr Attend(Translation& node, const AttentionInputs& in) {
  const float scale = node.Float("scale", 0);
  const float filter = node.Float("mask_filter_value", -10000);
  Expr scores = Apply("matmul_v2", in.queries, in.keys, {{"trans_y", true}});
  scores = scale != 0
               ? scores * scale
               : scores / Reshape(Apply("sqrt", CastTo(SizeAlong(in.queries, 3),
                                                       scores.dtype())),
                                  {});
  Expr bias = CastTo(in.bias, scores.dtype());
  if (in.mask) {
    const Expr masked =
        Choose(UnmaskedKeys(in.mask, in.keys), NumberLike(scores, 0),
               NumberLike(scores, filter));
    bias = bias ? bias + masked : masked;
  }
  if (bias) scores = scores + bias;
  if (node.Flag("unidirectional")) {
    const Expr length = SizeAlong(in.queries, 2);
    const Expr total = SizeAlong(in.keys, 2);
    const Expr last_seen = Unsqueeze(CountTo(length) + (total - length), 1);
    scores = Choose(Apply("less_equal", CountTo(total), last_seen), scores,
                    NumberLike(scores, std::numeric_limits<float>::lowest()));
  }
  return JoinHeads(Apply("matmul_v2", Apply("softmax", scores), in.values));
}

// Attention and QAttention. `project(first, end)` gives the input times those
// columns of the weights: three matmuls need no slices of their result.
void AttendToProjections(Translation& node,
                         const std::function<Expr(int64_t, int64_t)>& project,
                         const Expr& mask, const Expr& past,
                         const Expr& attention_bias, DataType dtype) {
  const int64_t heads = node.Int("num_heads");
  for (const char* flag : {"do_rotary", "past_present_share_buffer"}) {
    if (node.Flag(flag)) Translation::Refuse(flag);
  }
  node.Ignore("rotary_embedding_dim");
  const int64_t columns = FixedSize(node.In(1), 1);
  const Int64s sizes = node.Ints("qkv_hidden_sizes", Int64s(3, columns / 3));
  OARLOCK_ENFORCE(
      sizes.size() == 3 &&
          std::ranges::all_of(sizes,
                              [&](int64_t size) {
                                return size > 0 && size <= columns &&
                                       heads > 0 && size % heads == 0;
                              }) &&
          sizes[0] + sizes[1] + sizes[2] == columns,
      errors::InvalidArgument("the %d columns of the weights do not split into "
                              "queries, keys and values of %d heads",
                              columns, heads));
  std::array<Expr, 3> parts;
  for (int64_t i = 0, first = 0; i < 3; first += sizes[i++]) {
    Expr rows = project(first, first + sizes[i]);
    if (node.Optional(2)) {
      rows = rows + Widened(Slice(node.In(2), 0, first, first + sizes[i]));
    }
    parts[i] =
        Transpose(Reshape(rows, {0, 0, heads, sizes[i] / heads}), {0, 2, 1, 3});
    if (past && i > 0) {
      parts[i] =
          Concat({Widened(Squeeze(Slice(past, 0, i - 1, i), 0)), parts[i]}, 2);
    }
  }
  node.Set(
      CastTo(Attend(node, {parts[0], parts[1], parts[2], mask, attention_bias}),
             dtype));
  if (node.Wants(1)) {
    node.Set(1, CastTo(Concat({Unsqueeze(parts[1], 0), Unsqueeze(parts[2], 0)}),
                       dtype));
  }
}

CONTRIB_RULE(Attention) {
  const auto project = [&](int64_t first, int64_t end) {
    return Apply("matmul_v2", Widened(WithRank(node.In(0), 3)),
                 Widened(Slice(node.In(1), 1, first, end)));
  };
  AttendToProjections(node, project, node.Optional(3), node.Optional(4),
                      node.Optional(5), node.In(0).dtype());
}

CONTRIB_RULE(QAttention) {
  const auto project = [&](int64_t first, int64_t end) {
    const auto own = [&](const Expr& list) {
      return !list || list.dims().numel() == 1 ? list
                                               : Slice(list, 0, first, end);
    };
    const Expr sums =
        IntegerMatmul(WithRank(node.In(0), 3), node.Optional(6),
                      Slice(node.In(1), 1, first, end), own(node.Optional(7)));
    return CastTo(sums, DataType::kFloat32) *
           (AlongAxis(node.In(3), sums, -1) *
            AlongAxis(own(node.In(4)), sums, -1));
  };
  AttendToProjections(node, project, node.Optional(5), node.Optional(8), {},
                      node.In(3).dtype());
}

CONTRIB_RULE(MultiHeadAttention) {
  const int64_t heads = node.Int("num_heads");
  if (node.Optional(8) || node.Optional(9)) {
    Translation::Refuse("a cache that is shared between runs");
  }
  // Packed inputs are [batch, length, heads, 3 or 2, size].
  const auto unpacked = [](const Expr& packed, int64_t index) {
    return Reshape(Slice(packed, 3, index, index + 1), {0, 0, -1});
  };
  std::array parts = {node.In(0), node.Optional(1), node.Optional(2)};
  if (Rank(parts[0]) == 5) {
    parts = {unpacked(parts[0], 0), unpacked(parts[0], 1),
             unpacked(parts[0], 2)};
  } else if (Rank(node.In(1)) == 5) {
    parts = {parts[0], unpacked(parts[1], 0), unpacked(parts[1], 1)};
  } else {
    parts[2] = node.In(2);
  }
  const Expr hidden = SizeAlong(parts[0], 2);
  for (int i = 0; i < 3; ++i) {
    parts[i] = Widened(parts[i]);
    // Keys and values that come split are a cache, with their bias in them.
    if (Rank(parts[i]) == 4) continue;
    if (node.Optional(3)) {
      parts[i] =
          parts[i] + Gather(Widened(node.In(3)),
                            CountTo(SizeAlong(parts[i], 2)) + (hidden * i), 0);
    }
    parts[i] = SplitHeads(parts[i], heads);
    if (i > 0 && node.Optional(5 + i)) {
      parts[i] = Concat({Widened(node.In(5 + i)), parts[i]}, 2);
    }
  }
  const DataType dtype = node.In(0).dtype();
  node.Set(CastTo(Attend(node, {parts[0], parts[1], parts[2], node.Optional(4),
                                node.Optional(5)}),
                  dtype));
  for (const int i : {1, 2}) node.Set(i, CastTo(parts[i], dtype));
}

CONTRIB_RULE(RotaryEmbedding) {
  const bool is_interleaved = node.Flag("interleaved");
  const int64_t rotated = node.Int("rotary_embedding_dim", 0);
  int64_t heads = node.Int("num_heads", 0);
  if (node.Float("scale", 1) != 1) Translation::Refuse("a scale");
  if (node.Flag("is_packed_batching")) {
    Translation::Refuse("is_packed_batching");
  }
  const Expr& given = node.In(0);
  const bool is_flat = Rank(given) == 3;
  if (is_flat && heads == 0) {
    heads = FixedSize(given, 2) /
            std::max<int64_t>(2 * FixedSize(node.In(2), 1), 1);
  }
  const Expr x = Widened(is_flat ? SplitHeads(given, heads) : given);
  // A single position is that of the first token.
  const Expr positions =
      Rank(node.In(1)) < 2 ? Unsqueeze(CountTo(SizeAlong(x, 2)) + node.In(1), 0)
                           : node.In(1);
  const auto angles = [&](size_t input) {
    const Expr rows = Widened(
        Apply("lookup_table_v2", {{"W", node.In(input)}, {"Ids", positions}}));
    return Unsqueeze(rotated > 0 ? Slice(rows, -1, 0, rotated / 2) : rows, 1);
  };
  const Expr out = Rotate(x, angles(2), angles(3), rotated, is_interleaved);
  node.Set(CastTo(is_flat ? JoinHeads(out) : out, given.dtype()));
}

}  // namespace
}  // namespace oarlock::formats::onnx
