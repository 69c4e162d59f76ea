#include "oarlock/formats/import/expressions.h"

#include <algorithm>
#include <numeric>

#include "oarlock/formats/import/ranks.h"

namespace oarlock::formats {

namespace {

Importer& ImporterOf(const Operand& operand) {
  OARLOCK_ENFORCE(operand,
                  errors::InvalidArgument("a required input is left out"));
  return *operand.importer;
}

}  // namespace

Operand Op(const std::string& type, const SlotInputs& inputs,
           const AttributeMap& attrs) {
  Operand given;
  for (const auto& [slot, input] : inputs) {
    if (input) given = input;
  }
  return ImporterOf(given).Op(type, inputs, attrs);
}

Operand Unary(const std::string& type, const Operand& x,
              const AttributeMap& attrs) {
  return Op(type, {{"X", x}}, attrs);
}

Operand Binary(const std::string& type, const Operand& x, const Operand& y,
               const AttributeMap& attrs) {
  return Op(type, {{"X", x}, {"Y", y}}, attrs);
}

Operand NumberLike(const Operand& like, Scalar value) {
  Importer& importer = ImporterOf(like);
  return importer.Constant(Tensor::FromValues(like.dtype, {}, {value}));
}

Operand IntsBeside(const Operand& beside, const Int64s& values) {
  return ImporterOf(beside).Constant(
      Tensor::FromVector({values.size()}, values));
}

Operand operator+(const Operand& x, const Operand& y) {
  return Binary("elementwise_add", x, y);
}
Operand operator-(const Operand& x, const Operand& y) {
  return Binary("elementwise_sub", x, y);
}
Operand operator*(const Operand& x, const Operand& y) {
  return Binary("elementwise_mul", x, y);
}
Operand operator/(const Operand& x, const Operand& y) {
  return Binary("elementwise_div", x, y);
}
Operand operator+(const Operand& x, Scalar y) { return x + NumberLike(x, y); }
Operand operator-(const Operand& x, Scalar y) { return x - NumberLike(x, y); }
Operand operator*(const Operand& x, Scalar y) { return x * NumberLike(x, y); }
Operand operator/(const Operand& x, Scalar y) { return x / NumberLike(x, y); }

Operand Choose(const Operand& condition, const Operand& x, const Operand& y) {
  return Op("where", {{"Condition", condition}, {"X", x}, {"Y", y}});
}

Operand CountTo(const Operand& end) {
  return Op("range", {{"Start", NumberLike(end, 0)},
                      {"End", end},
                      {"Step", NumberLike(end, 1)}});
}

Operand Filled(const Operand& shape, DataType dtype, Scalar value) {
  return Op("fill_constant", {{"ShapeTensor", shape}},
            {{"dtype", dtype}, {"value", value}});
}

Operand Gather(const Operand& x, const Operand& index, int64_t axis) {
  return Op("gather", {{"X", x}, {"Index", index}},
            {{"axis", axis}, {"keep_index_shape", true}});
}

Operand WithRank(const Operand& x, int64_t rank) {
  return !x || x.dims.has_rank() ? x
                                 : Unary("ensure_rank", x, {{"rank", rank}});
}

Operand CastTo(const Operand& x, DataType dtype) {
  return !x || x.dtype == dtype ? x : Unary("cast", x, {{"out_dtype", dtype}});
}

Operand Transpose(const Operand& x, const Int64s& order) {
  Int64s same(order.size());
  std::iota(same.begin(), same.end(), 0);
  if (order == same && x.dims.size() == std::ssize(order)) return x;
  return Unary("transpose2", WithRank(x, std::ssize(order)), {{"axis", order}});
}

Operand MoveAxis(const Operand& x, int64_t from, int64_t to) {
  if (from == to) return x;
  const auto move = [&](const Operand& ranked) {
    Int64s order(ranked.rank());
    std::iota(order.begin(), order.end(), 0);
    const int moved = ranked.Axis(from);
    order.erase(order.begin() + moved);
    order.insert(order.begin() + ranked.Axis(to), moved);
    return Operands{Transpose(ranked, order)};
  };
  return ForEachRank(x, move).front();
}

Operand Reshape(const Operand& x, const Int64s& shape) {
  return Unary("reshape2", x, {{"shape", shape}});
}

Operand ReshapeTo(const Operand& x, const Operand& shape) {
  if (const auto known = shape.Ints()) return Reshape(x, *known);
  return Op("reshape2", {{"X", x}, {"Shape", shape}});
}

Operand ReshapeExactly(const Operand& x, const Operand& shape) {
  return Op("reshape2", {{"X", x}, {"Shape", shape}}, {{"allow_zero", true}});
}

Operand Unsqueeze(const Operand& x, int64_t axis) {
  return Unary("unsqueeze2", x, {{"axes", axis}});
}

// Unlike squeeze2, this has a rank even while the size is unknown.
Operand Squeeze(const Operand& x, int64_t axis) {
  return Op("slice", {{"Input", x}},
            {{"axes", axis},
             {"starts", 0},
             {"ends", Dim::kUnbounded},
             {"decrease_axis", axis}});
}

Operand Slice(const Operand& x, int64_t axis, int64_t begin, int64_t end) {
  return Op("slice", {{"Input", x}},
            {{"axes", axis}, {"starts", begin}, {"ends", end}});
}

Operand Concat(const Operands& parts, int64_t axis) {
  return Op("concat", InSlot("X", parts), {{"axis", axis}});
}

Operand ShapeOf(const Operand& x) { return Op("shape64", {{"Input", x}}); }

Operand SizeAlong(const Operand& x, int64_t axis) {
  const Operand size =
      Slice(ShapeOf(x), 0, axis,
            axis == -1 || axis == Dim::kUnbounded ? Dim::kUnbounded : axis + 1);
  return x.dims.has_rank() ? size : Reshape(size, {1});
}

Operand RankOf(const Operand& x) { return Op("size", {{"Input", ShapeOf(x)}}); }

Operands ScanRows(Operands state, const Operands& sequences,
                  const std::function<Operands(const Operands&)>& step) {
  const Operand length = Reshape(SizeAlong(sequences.front(), 0), {});
  state.insert(state.begin(), NumberLike(length, 0));
  const Operands results = length.importer->While(
      Binary("less_than", state[0], length), state, [&](const Operands& now) {
        const Operand count = now[0] + 1;
        Operands arguments(now.begin() + 1, now.end());
        for (const Operand& sequence : sequences) {
          arguments.push_back(Op("slice",
                                 {{"Input", sequence},
                                  {"StartsTensor", now[0]},
                                  {"EndsTensor", count}},
                                 {{"axes", 0}, {"decrease_axis", 0}}));
        }
        Operands next = step(arguments);
        next.insert(next.begin(), {Binary("less_than", count, length), count});
        return next;
      });
  return {results.begin() + 1, results.end()};
}

SlotInputs InSlot(const std::string& slot, const Operands& operands) {
  SlotInputs inputs;
  for (const Operand& operand : operands) inputs.emplace_back(slot, operand);
  return inputs;
}

}  // namespace oarlock::formats
