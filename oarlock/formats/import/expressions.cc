#include "oarlock/formats/import/expressions.h"

#include <numeric>

#include "oarlock/formats/import/ranks.h"
#include "oarlock/framework/registry/registry.h"

namespace oarlock::formats {

Expr IntList(const Int64s& values) {
  return Expr(Tensor::FromVector({values.size()}, values));
}

Expr Choose(const Expr& condition, const Expr& x, const Expr& y) {
  return Apply("where", {{"Condition", condition}, {"X", x}, {"Y", y}});
}

Expr CountTo(const Expr& end) {
  return Apply("range", {{"Start", NumberLike(end, 0)},
                         {"End", end},
                         {"Step", NumberLike(end, 1)}});
}

Expr Filled(const Expr& shape, DataType dtype, Scalar value) {
  return Apply("fill_constant", {{"ShapeTensor", shape}},
               {{"dtype", dtype}, {"value", value}});
}

Expr Gather(const Expr& x, const Expr& index, int64_t axis) {
  return Apply("gather", {{"X", x}, {"Index", index}},
               {{"axis", axis}, {"keep_index_shape", true}});
}

Expr WithRank(const Expr& x, int64_t rank) {
  return !x || x.dims().has_rank() ? x
                                   : Apply("ensure_rank", x, {{"rank", rank}});
}

Expr Transpose(const Expr& x, const Int64s& order) {
  Int64s same(order.size());
  std::iota(same.begin(), same.end(), 0);
  if (order == same && x.dims().size() == std::ssize(order)) return x;
  return Apply("transpose2", WithRank(x, std::ssize(order)), {{"axis", order}});
}

Expr MoveAxis(const Expr& x, int64_t from, int64_t to) {
  if (from == to) return x;
  const auto move = [&](const Expr& ranked) {
    Int64s order(Rank(ranked));
    std::iota(order.begin(), order.end(), 0);
    const int moved = Axis(ranked, from);
    order.erase(order.begin() + moved);
    order.insert(order.begin() + Axis(ranked, to), moved);
    return Exprs{Transpose(ranked, order)};
  };
  return ForEachRank(x, move).front();
}

Expr Reshape(const Expr& x, const Int64s& shape) {
  return Apply("reshape2", x, {{"shape", shape}});
}

Expr ReshapeTo(const Expr& x, const Expr& shape) {
  if (const auto known = ConstantInts(shape)) return Reshape(x, *known);
  return Apply("reshape2", {{"X", x}, {"Shape", shape}});
}

Expr ReshapeExactly(const Expr& x, const Expr& shape) {
  return Apply("reshape2", {{"X", x}, {"Shape", shape}},
               {{"allow_zero", true}});
}

Expr Unsqueeze(const Expr& x, int64_t axis) {
  return Apply("unsqueeze2", x, {{"axes", axis}});
}

// Unlike squeeze2, this has a rank even while the size is unknown.
Expr Squeeze(const Expr& x, int64_t axis) {
  return Apply("slice", {{"Input", x}},
               {{"axes", axis},
                {"starts", 0},
                {"ends", Dim::kUnbounded},
                {"decrease_axis", axis}});
}

Expr Slice(const Expr& x, int64_t axis, int64_t begin, int64_t end) {
  return Apply("slice", {{"Input", x}},
               {{"axes", axis}, {"starts", begin}, {"ends", end}});
}

Expr Concat(const Exprs& parts, int64_t axis) {
  return Apply("concat", InSlot("X", parts), {{"axis", axis}});
}

Expr ShapeOf(const Expr& x) { return Apply("shape64", {{"Input", x}}); }

Expr SizeAlong(const Expr& x, int64_t axis) {
  const Expr size =
      Slice(ShapeOf(x), 0, axis,
            axis == -1 || axis == Dim::kUnbounded ? Dim::kUnbounded : axis + 1);
  return x.dims().has_rank() ? size : Reshape(size, {1});
}

Expr RankOf(const Expr& x) { return Apply("size", {{"Input", ShapeOf(x)}}); }

Exprs ScanRows(Exprs state, const Exprs& sequences,
               const std::function<Exprs(const Exprs&)>& step) {
  const Expr length = Reshape(SizeAlong(sequences.front(), 0), {});
  state.insert(state.begin(), NumberLike(length, 0));
  const Exprs results = Importer::Current().While(
      Apply("less_than", state[0], length), state, [&](const Exprs& now) {
        const Expr count = now[0] + 1;
        Exprs arguments(now.begin() + 1, now.end());
        for (const Expr& sequence : sequences) {
          arguments.push_back(Apply("slice",
                                    {{"Input", sequence},
                                     {"StartsTensor", now[0]},
                                     {"EndsTensor", count}},
                                    {{"axes", 0}, {"decrease_axis", 0}}));
        }
        Exprs next = step(arguments);
        next.insert(next.begin(), {Apply("less_than", count, length), count});
        return next;
      });
  return {results.begin() + 1, results.end()};
}

Exprs ApplyByPosition(const std::string& type, const Exprs& inputs,
                      const AttributeMap& attrs, size_t result_count) {
  const auto schema = GetOp(type)->schema;
  const auto fill = [&](const std::vector<SlotSchema>& slots, size_t count,
                        const char* role) {
    std::vector<std::string_view> names;
    for (size_t next = 0; names.size() < count;) {
      OARLOCK_ENFORCE_LT(
          next, slots.size(),
          errors::InvalidArgument("it has %d %s, but the operator declares %d",
                                  count, role, slots.size()));
      names.push_back(slots[next].name);
      if (!slots[next].duplicable) ++next;
    }
    return names;
  };
  ExprInputs named;
  for (const std::string_view slot :
       fill(schema->inputs, inputs.size(), "inputs")) {
    named.emplace_back(slot, inputs[named.size()]);
  }
  return Importer::Current().Call(
      type, named, attrs, fill(schema->outputs, result_count, "outputs"));
}

ExprInputs InSlot(std::string_view slot, const Exprs& operands) {
  ExprInputs inputs;
  for (const Expr& operand : operands) inputs.emplace_back(slot, operand);
  return inputs;
}

}  // namespace oarlock::formats
