// ONNX Runtime's attention for decoders, spelt out so that our passes fuse it.

#include <array>
#include <limits>

#include "oarlock/formats/onnx/rules/attention.h"

namespace oarlock::formats::onnx {
namespace {

enum GroupQueryInput : size_t {
  kPastKey = 3,
  kLastPositions = 5,
  kTotalLength,
  kCos,
  kSin,
  kPositions,
  kBias,
  kSink,
  kKeyScale,
  kValueScale,
  kQueryNorm,
  kKeyNorm,
  kQueryLengths,
};

// The new queries, keys and values, each as [batch, heads, length, size].
std::array<Expr, 3> NewHeads(const Translation& node, int64_t heads,
                             int64_t key_heads) {
  const auto rows = [&](size_t input) {
    return Widened(WithRank(node.In(input), 3));
  };
  if (node.Optional(1)) {
    return {SplitHeads(rows(0), heads), SplitHeads(rows(1), key_heads),
            SplitHeads(rows(2), key_heads)};
  }
  const Expr all = Reshape(rows(0), {0, 0, heads + (2 * key_heads), -1});
  const auto part = [&](int64_t first, int64_t count) {
    return Transpose(Slice(all, 2, first, first + count), {0, 2, 1, 3});
  };
  return {part(0, heads), part(heads, key_heads),
          part(heads + key_heads, key_heads)};
}

// A sink is a score for each head that takes its share of the softmax.
Expr SoftmaxBeside(const Expr& sink, const Expr& scores) {
  const Expr column = Apply(
      "expand_v2",
      {{"X", Reshape(sink, {-1, 1, 1})},
       {"Shape", Concat({Slice(ShapeOf(scores), 0, 0, 3), IntList({1})})}});
  return Slice(Apply("softmax", Concat({column, scores}, 3)), 3, 1);
}

CONTRIB_RULE(GroupQueryAttention) {
  constexpr int64_t kMostHeads = 1 << 20;
  const int64_t heads = node.Int("num_heads");
  const int64_t key_heads = node.Int("kv_num_heads");
  const float scale = node.Float("scale", 0);
  const float cap = node.Float("softcap", 0);
  const int64_t window = node.Int("local_window_size", -1);
  const bool is_causal = node.Flag("causal", true);
  const bool rotates = node.Flag("do_rotary");
  const bool is_interleaved = node.Flag("rotary_interleaved");
  const bool is_smooth = node.Int("smooth_softmax", 0) == 1;

  const float epsilon = node.Float("qk_norm_epsilon", 1e-6F);
  const std::array epsilons = {node.Float("q_norm_epsilon", epsilon),
                               node.Float("k_norm_epsilon", epsilon)};
  for (const char* name : {"k_quant_type", "v_quant_type"}) {
    node.OneOf(name, {"NONE"});
  }
  node.Ignore("kv_cache_bit_width");
  for (const char* name : {"sliding_window_cache", "qk_output"}) {
    if (node.Flag(name)) Translation::Refuse(name);
  }
  if (node.Optional(kQueryLengths)) Translation::Refuse("input query_seqlens");
  OARLOCK_ENFORCE(
      key_heads > 0 && heads > 0 && heads <= kMostHeads &&
          heads % key_heads == 0,
      errors::InvalidArgument("%d heads cannot share %d heads of keys", heads,
                              key_heads));

  const DataType dtype = node.In(0).dtype();
  std::array<Expr, 3> parts = NewHeads(node, heads, key_heads);
  const Expr length = SizeAlong(node.In(0), 1);
  // A prompt that is padded on the right starts at 0, however short it is.
  const Expr totals =
      CastTo(Reshape(node.In(kLastPositions), {-1}), DataType::kInt64) + 1;
  const Expr starts = Apply("elementwise_max", totals - length, IntList({0}));
  const Expr positions = Unsqueeze(starts, 1) + CountTo(length);
  for (const size_t i : {0, 1}) {
    if (const Expr weights = node.Optional(kQueryNorm + i)) {
      parts[i] = Apply("rms_norm",
                       {{"x", parts[i]}, {"norm_weight", Widened(weights)}},
                       {{"epsilon", epsilons[i]}, {"begin_norm_axis", -1}});
    }
    if (!rotates) continue;
    const auto angles = [&](size_t table) {
      const Expr ids =
          node.Optional(kPositions) ? node.In(kPositions) : positions;
      return Unsqueeze(Widened(Apply("lookup_table_v2",
                                     {{"W", node.In(table)}, {"Ids", ids}})),
                       1);
    };
    const int64_t rotated = 2 * FixedSize(node.In(kCos), 1);
    parts[i] =
        Rotate(parts[i], angles(kCos), angles(kSin),
               rotated == parts[i].dims()[3] ? 0 : rotated, is_interleaved);
  }

  // A past that is longer than the total is a buffer for the whole sequence.
  Expr capacity = CastTo(Reshape(node.In(kTotalLength), {1}), DataType::kInt64);
  if (const Expr past = node.Optional(kPastKey)) {
    capacity = Apply("elementwise_max", capacity, SizeAlong(past, 2));
  }
  for (const size_t i : {1, 2}) {
    const Expr rows = CastTo(parts[i], dtype);
    const Expr past = node.Optional(kPastKey + i - 1);
    const Expr present =
        Apply("update_cache",
              {{"Cache", past ? WithRank(past, 4) : Slice(rows, 2, 0, 0)},
               {"X", rows},
               {"Starts", starts},
               {"Length", capacity}});
    node.Set(i, present);
    parts[i] = ForEachQueryHead(Widened(present), parts[0]);
  }

  Expr scores = Apply("matmul_v2", parts[0], parts[1], {{"trans_y", true}});
  scores = scale != 0
               ? scores * scale
               : scores / Reshape(Apply("sqrt", CastTo(SizeAlong(parts[0], 3),
                                                       scores.dtype())),
                                  {});
  if (cap > 0) scores = Apply("tanh", scores / cap) * cap;
  const Expr keys = CountTo(capacity);
  if (const Expr bias = node.Optional(kBias)) {
    // The keys beyond its end are hidden below.
    scores = scores +
             Gather(Widened(bias),
                    Apply("elementwise_min", keys, SizeAlong(bias, 3) - 1), 3);
  }
  const Expr last = is_causal ? Unsqueeze(Unsqueeze(positions, 1), 3)
                              : Reshape(totals - 1, {-1, 1, 1, 1});
  Expr visible = Apply("less_equal", keys, last);
  if (window >= 0) {
    visible = Apply("logical_and", visible,
                    Apply("less_than", last - keys, NumberLike(keys, window)));
  }
  scores = Choose(visible, scores,
                  NumberLike(scores, -std::numeric_limits<double>::infinity()));
  Expr sink = Widened(node.Optional(kSink));
  if (!sink && is_smooth) sink = NumberLike(scores, 0);
  const Expr weights =
      sink ? SoftmaxBeside(sink, scores) : Apply("softmax", scores);

  node.Set(CastTo(JoinHeads(Apply("matmul_v2", weights, parts[2])), dtype));
}

}  // namespace
}  // namespace oarlock::formats::onnx
