// The building blocks of transformers. They compute in at least float32.

#include <limits>
#include <string>

#include "oarlock/formats/onnx/rules/attention.h"

namespace oarlock::formats::onnx {
namespace {

constexpr double kMasked = -std::numeric_limits<double>::infinity();

Expr Wide(const Expr& x) {
  return x.dtype() == DataType::kFloat64 ? x : CastTo(x, DataType::kFloat32);
}

// What `mask` adds to `scores`. Keys past its last are masked.
Expr BiasOf(const Expr& mask, const Expr& scores) {
  Expr bias =
      mask.dtype() == DataType::kBool
          ? Choose(mask, NumberLike(scores, 0), NumberLike(scores, kMasked))
          : CastTo(mask, scores.dtype());
  const Expr missing = SizeAlong(scores, -1) - SizeAlong(mask, -1);
  if (ConstantInts(missing) == Int64s{0}) return bias;
  const Expr rest = Filled(Concat({Slice(ShapeOf(mask), 0, 0, -1), missing}),
                           scores.dtype(), kMasked);
  return Concat({bias, rest}, -1);
}

// Which keys each query may see by their positions, or nothing if all.
Expr VisibleKeys(Translation& node, const Expr& scores) {
  const Expr lengths =
      node.Optional(6) ? Reshape(node.In(6), {-1, 1, 1, 1}) : Expr();
  const Expr keys = CountTo(SizeAlong(scores, 3));
  Expr queries = Unsqueeze(CountTo(SizeAlong(scores, 2)), 1);
  // The queries come after the past, or end where a padded cache does.
  if (node.Optional(4)) {
    queries = queries + SizeAlong(node.In(4), 2);
  } else if (lengths) {
    queries = queries + (lengths - SizeAlong(scores, 2));
  }
  Expr visible;
  const auto require = [&](const char* comparison, const Expr& x,
                           const Expr& y) {
    const Expr holds = Apply(comparison, x, y);
    visible = visible ? Apply("logical_and", visible, holds) : holds;
  };
  if (node.Flag("is_causal")) require("less_equal", keys, queries);
  if (const int64_t left = node.Int("left_window_size", -1); left >= 0) {
    require("less_equal", queries - keys, NumberLike(keys, left));
  }
  if (const int64_t right = node.Int("right_window_size", -1); right >= 0) {
    require("less_equal", keys - queries, NumberLike(keys, right));
  }
  if (lengths) require("less_than", keys, lengths);
  return visible;
}

// Whether all of a query's keys are masked. It reads the masks and not the
// scores, so that fused attention need not store the scores.
Expr SeesNothing(const Expr& bias, const Expr& visible) {
  Expr open = visible;
  if (bias) {
    open = Apply("not_equal", bias, NumberLike(bias, kMasked));
    if (visible) open = Apply("logical_and", open, visible);
  }
  return Apply("logical_not",
               Apply("reduce_any", open, {{"dim", -1}, {"keep_dim", true}}));
}

ONNX_RULE(Attention) {
  const int64_t query_heads = node.Int("q_num_heads", 0);
  const int64_t key_heads = node.Int("kv_num_heads", 0);
  const int64_t shown = node.Int("qk_matmul_output_mode", 0);
  const float cap = node.Float("softcap", 0);
  const bool wants_double =
      node.Dtype("softmax_precision", DataType::kFloat32) == DataType::kFloat64;
  const DataType dtype = node.In(0).dtype();
  const bool is_flat = Rank(node.In(0)) == 3;

  const Expr queries =
      Wide(is_flat ? SplitHeads(node.In(0), query_heads) : node.In(0));
  const auto with_past = [&](size_t input) {
    Expr all = is_flat ? SplitHeads(node.In(input), key_heads) : node.In(input);
    if (node.Optional(input + 3)) all = Concat({node.In(input + 3), all}, 2);
    node.Set(input, all);
    return ForEachQueryHead(CastTo(all, queries.dtype()), queries);
  };
  const Expr keys = with_past(1);
  const Expr values = with_past(2);
  const auto show = [&](int64_t stage, const Expr& x) {
    if (stage == shown && node.Wants(3)) node.Set(3, CastTo(x, dtype));
  };

  const Expr scaled =
      node.Has("scale")
          ? queries * node.Float("scale")
          : queries /
                Apply("sqrt", CastTo(SizeAlong(queries, 3), queries.dtype()));
  Expr scores = Apply("matmul_v2", scaled, keys, {{"trans_y", true}});
  show(0, scores);
  if (cap > 0) scores = Apply("tanh", scores / cap) * cap;
  show(1, scores);

  const Expr bias = node.Optional(3) ? BiasOf(node.In(3), scores) : Expr();
  const Expr visible = VisibleKeys(node, scores);
  if (bias) scores = scores + bias;
  if (visible) scores = Choose(visible, scores, NumberLike(scores, kMasked));
  show(2, scores);

  // A query whose keys are all masked gives zeros. Only these can cause that.
  const bool may_see_nothing =
      bias || node.Optional(6) || node.Int("left_window_size", -1) >= 0;
  const auto guarded = [&](const Expr& x) {
    return may_see_nothing
               ? Choose(SeesNothing(bias, visible), NumberLike(x, 0), x)
               : x;
  };
  const Expr weights =
      CastTo(Apply("softmax",
                   wants_double ? CastTo(scores, DataType::kFloat64) : scores),
             scores.dtype());
  show(3, guarded(weights));
  const Expr mixed = guarded(Apply("matmul_v2", weights, values));
  node.Set(CastTo(is_flat ? JoinHeads(mixed) : mixed, dtype));
}

// From [batch, length, heads * size] to [length, batch, heads, size].
Expr HeadsByToken(const Expr& packed, int64_t heads) {
  const Expr x = Transpose(Wide(packed), {1, 0, 2});
  return ReshapeExactly(x, Concat({Slice(ShapeOf(x), 0, 0, 2), IntList({heads}),
                                   SizeAlong(x, 2) / heads}));
}

// The recurrence, a token at a time. Each head's state is a matrix.
ONNX_RULE(LinearAttention) {
  node.Ignore("chunk_size");
  const std::string rule =
      node.OneOf("update_rule", {"gated_delta", "linear", "gated", "delta"});
  const bool is_gated = rule.starts_with("gated");
  const bool is_delta = rule.ends_with("delta");
  const float scale = node.Float("scale", 0);
  const int64_t query_heads = node.Int("q_num_heads");
  const int64_t key_heads = node.Int("kv_num_heads");
  const int64_t value_heads = node.Int("v_num_heads", 0);
  const int64_t heads = value_heads == 0 ? key_heads : value_heads;
  OARLOCK_ENFORCE(
      query_heads > 0 && key_heads > 0 && heads > 0 &&
          query_heads % key_heads == 0 && heads % key_heads == 0 &&
          (value_heads == 0 || query_heads == key_heads),
      errors::InvalidArgument("its numbers of heads do not fit together"));

  // Rows of the state's width, for each of its heads.
  const auto rows = [&](size_t input, int64_t count) {
    const Expr x = HeadsByToken(node.In(input), count);
    Expr grouped = ReshapeExactly(
        x, Concat({Slice(ShapeOf(x), 0, 0, 2),
                   IntList({key_heads, count / key_heads}), SizeAlong(x, 3)}));
    if (heads == key_heads) return grouped;
    return Gather(grouped, CountTo(IntList({heads})) / (heads / key_heads), 2);
  };
  const Expr queries = rows(0, query_heads);
  const Expr values = Unsqueeze(HeadsByToken(node.In(2), heads), 3);
  Exprs sequences = {queries, rows(1, key_heads), values};
  if (is_gated) {
    sequences.push_back(
        Unsqueeze(Apply("exp", HeadsByToken(node.In(4), heads)), 4));
  }
  if (is_delta) {
    sequences.push_back(
        Unsqueeze(Unsqueeze(Transpose(Wide(node.In(5)), {1, 0, 2}), 3), 4));
  }
  const Expr first =
      node.Optional(3)
          ? CastTo(WithRank(node.In(3), 4), queries.dtype())
          : Filled(Concat({Slice(ShapeOf(values), 0, 1, 3),
                           SizeAlong(queries, 4), SizeAlong(values, 4)}),
                   queries.dtype(), 0);

  const Exprs results = ScanRows({first}, sequences, [&](const Exprs& now) {
    const Expr& key = now[2];
    const Expr decayed = is_gated ? now[0] * now[4] : now[0];
    const Expr update =
        is_delta ? now.back() * (now[3] - Apply("matmul_v2", key, decayed))
                 : now[3];
    const Expr state =
        decayed + Apply("matmul_v2", key, update, {{"trans_x", true}});
    Exprs next = {state, Apply("matmul_v2", now[1], state)};
    if (node.Wants(2)) next.push_back(state);
    return next;
  });

  const Expr read = MoveAxis(results[1], 0, 1);
  const Expr scaled =
      scale != 0
          ? read * scale
          : read / Apply("sqrt", CastTo(SizeAlong(queries, 4), read.dtype()));
  node.Set(CastTo(Apply("flatten_contiguous_range", scaled,
                        {{"start_axis", 2}, {"stop_axis", 4}}),
                  node.In(0).dtype()));
  const DataType state_dtype = node.In(node.Optional(3) ? 3 : 0).dtype();
  node.Set(1, CastTo(results[0], state_dtype));
  if (node.Wants(2)) {
    node.Set(2, CastTo(MoveAxis(results[2], 0, 1), state_dtype));
  }
}

void TranslateFlexAttention(Translation& node) {
  const Expr queries = Wide(WithRank(node.In(0), 4));
  const auto shared = [&](size_t input) {
    return ForEachQueryHead(Wide(WithRank(node.In(input), 4)), queries);
  };
  const auto modified = [&](const char* graph, const Expr& x) {
    return node.Has(graph) ? node.Inline(graph, {x}).at(0) : x;
  };
  Expr scores = Apply("matmul_v2", queries, shared(1), {{"trans_y", true}});
  scores = node.Has("scale")
               ? scores * node.Float("scale")
               : scores / Apply("sqrt",
                                CastTo(SizeAlong(queries, 3), scores.dtype()));
  scores =
      modified("score_mod",
               CastTo(scores, node.Dtype("softmax_precision", scores.dtype())));
  const Expr shares =
      modified("prob_mod", Apply("softmax", scores, {{"axis", -1}}));
  node.Set(
      CastTo(Apply("matmul_v2", CastTo(shares, queries.dtype()), shared(2)),
             node.In(0).dtype()));
}
[[maybe_unused]] const bool kHasFlexAttention =
    AddRule("ai.onnx.preview.FlexAttention", TranslateFlexAttention);

ONNX_RULE(RotaryEmbedding) {
  const bool is_interleaved = node.Flag("interleaved");
  const int64_t heads = node.Int("num_heads", 0);
  const int64_t rotated = node.Int("rotary_embedding_dim", 0);
  const bool is_flat = Rank(node.In(0)) == 3;
  const Expr x = Wide(is_flat ? SplitHeads(node.In(0), heads) : node.In(0));
  const auto angles = [&](size_t input) {
    Expr table = CastTo(node.In(input), x.dtype());
    if (node.Optional(3)) {
      table = Apply("lookup_table_v2", {{"W", table}, {"Ids", node.In(3)}});
    }
    return Unsqueeze(rotated > 0 ? Slice(table, -1, 0, rotated / 2) : table, 1);
  };
  const Expr cos = angles(1);
  const Expr sin = angles(2);

  const Expr out = Rotate(x, cos, sin, rotated, is_interleaved);
  node.Set(CastTo(is_flat ? JoinHeads(out) : out, node.In(0).dtype()));
}

}  // namespace

Expr SplitHeads(const Expr& x, int64_t heads) {
  OARLOCK_ENFORCE_GT(
      heads, 0,
      errors::InvalidArgument("a 3-D input needs its number of heads"));
  return Transpose(Reshape(x, {0, 0, heads, -1}), {0, 2, 1, 3});
}

Expr ForEachQueryHead(const Expr& x, const Expr& queries) {
  const int64_t own = x.dims().size() == 4 ? x.dims()[1] : Dim();
  const int64_t all = queries.dims().size() == 4 ? queries.dims()[1] : Dim();
  if (own > 0 && all > 0 && all % own == 0) {
    return own == all ? x
                      : Apply("repeat_interleave", x,
                              {{"Repeats", all / own}, {"dim", 1}});
  }
  const Expr heads = SizeAlong(queries, 1);
  return Apply(
      "gather",
      {{"X", x}, {"Index", CountTo(heads) / (heads / SizeAlong(x, 1))}},
      {{"axis", 1}});
}

Expr JoinHeads(const Expr& x) {
  return Reshape(Transpose(x, {0, 2, 1, 3}), {0, 0, -1});
}

Expr Rotate(const Expr& x, const Expr& cos, const Expr& sin, int64_t rotated,
            bool is_interleaved) {
  const int64_t size = x.dims().size() == 4 ? x.dims()[3] : Dim();
  const int64_t half = (rotated > 0 ? rotated : size) / 2;
  if (!is_interleaved && half > 0) {
    // As transformers spell it, which is the form that a pass fuses.
    const Expr part = rotated > 0 ? Slice(x, 3, 0, rotated) : x;
    const Expr turned =
        Concat({Slice(part, 3, half) * -1, Slice(part, 3, 0, half)}, 3);
    const Expr out =
        (part * Concat({cos, cos}, -1)) + (turned * Concat({sin, sin}, -1));
    return rotated > 0 ? Concat({out, Slice(x, 3, rotated)}, 3) : out;
  }
  // The two halves of each pair get an axis of their own.
  const int axis = is_interleaved ? 4 : 3;
  const Expr pairs =
      Reshape(rotated > 0 ? Slice(x, 3, 0, rotated) : x,
              is_interleaved ? Int64s{0, 0, 0, -1, 2} : Int64s{0, 0, 0, 2, -1});
  const Expr real = Squeeze(Slice(pairs, axis, 0, 1), axis);
  const Expr imaginary = Squeeze(Slice(pairs, axis, 1), axis);
  const Expr out =
      Reshape(Concat({Unsqueeze((cos * real) - (sin * imaginary), axis),
                      Unsqueeze((sin * real) + (cos * imaginary), axis)},
                     axis),
              {0, 0, 0, -1});
  return rotated > 0 ? Concat({out, Slice(x, 3, rotated)}, 3) : out;
}

}  // namespace oarlock::formats::onnx
