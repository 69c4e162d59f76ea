// Sequences, which are tensor arrays here, and optionals.

#include <algorithm>
#include <span>

#include "oarlock/formats/onnx/translation.h"

namespace oarlock::formats::onnx {
namespace {

Expr Index(int64_t value) {
  return Expr(Tensor::FromVector<int64_t>({}, {value}));
}

Expr EmptyArray(DataType dtype) {
  return Apply("array_of", ExprInputs(), {{"dtype", dtype}});
}

Expr LengthOf(const Expr& array) {
  return Apply("array_length", {{"Array", array}});
}

Expr ItemOf(const Expr& array, const Expr& index) {
  return Apply("array_read", {{"Array", array}, {"I", index}},
               {{"dtype", ElementType(array.dtype())}});
}

// Arrays of the values that `items(i)` gives for each i below `count`.
Exprs Collect(const Expr& count,
              const std::function<Exprs(const Expr&)>& items) {
  Exprs state = {Index(0)};
  Importer::Current().DryRun([&] {
    Exprs samples =
        items(Importer::Current().Placeholder(DataType::kInt64, {}));
    for (const Expr& sample : samples) {
      state.emplace_back(Tensor(sample.dtype(), {0}));
    }
    return samples;
  });
  for (Expr& array : std::span(state).subspan(1)) {
    array = EmptyArray(array.dtype());
  }
  const Exprs results = Importer::Current().While(
      Apply("less_than", state[0], count), state, [&](const Exprs& now) {
        const Expr after = now[0] + 1;
        Exprs next = {Apply("less_than", after, count), after};
        for (const Expr& item : items(now[0])) {
          next.push_back(Apply(
              "array_write",
              {{"Array", now[next.size() - 1]}, {"X", item}, {"I", now[0]}}));
        }
        return next;
      });
  return {results.begin() + 1, results.end()};
}

ONNX_RULE(SequenceEmpty) {
  node.Set(EmptyArray(node.Dtype("dtype", DataType::kFloat32)));
}

ONNX_RULE(SequenceConstruct) {
  node.Set(Apply("array_of", InSlot("X", node.inputs())));
}

ONNX_RULE(SequenceLength) { node.Set(LengthOf(node.In(0))); }

ONNX_RULE(SequenceAt) { node.Set(ItemOf(node.In(0), node.In(1))); }

ONNX_RULE(SequenceInsert) {
  const Expr index = node.Optional(2) ? node.In(2) : LengthOf(node.In(0));
  node.Set(Apply("array_write",
                 {{"Array", node.In(0)}, {"X", node.In(1)}, {"I", index}},
                 {{"inserts", true}}));
}

ONNX_RULE(SequenceErase) {
  node.Set(
      Apply("array_erase", {{"Array", node.In(0)},
                            {"I", node.Optional(1) ? node.In(1) : Index(-1)}}));
}

ONNX_RULE(ConcatFromSequence) {
  node.Set(Apply("array_to_tensor", {{"Array", node.In(0)}},
                 {{"axis", node.Int("axis")},
                  {"use_stack", node.Flag("new_axis")},
                  {"dtype", ElementType(node.In(0).dtype())}}));
}

// The length of each part, of an axis of `size`. `split` may be one for all.
Expr PartSizes(const Expr& size, const Expr& split) {
  if (!split) return Filled(size, DataType::kInt64, 1);
  Expr sizes = CastTo(split, DataType::kInt64);
  if (Rank(split) > 0) return sizes;
  const Expr starts =
      Apply("range",
            {{"Start", Index(0)}, {"End", Reshape(size, {})}, {"Step", sizes}});
  return Apply("elementwise_min", size - starts, sizes);
}

ONNX_RULE(SplitToSequence) {
  constexpr int64_t kMostUnrolled = 256;
  const Expr& x = node.In(0);
  const int64_t axis = node.Int("axis", 0);
  const bool keeps_axis = node.Flag("keepdims", true) || node.Optional(1);
  const auto shaped = [&](const Expr& part) {
    return keeps_axis ? part : Squeeze(part, axis);
  };
  const Expr size = SizeAlong(x, axis);
  const Expr sizes = PartSizes(size, node.Optional(1));
  // PyTorch exports split() so, and then takes each part, which a pass can see.
  if (const int64_t count = sizes.dims().numel();
      count > 0 && count <= kMostUnrolled) {
    Exprs parts = ApplyForResults(
        "split", {{"X", x}, {"SectionsTensor", sizes}}, {{"axis", axis}},
        std::vector<std::string_view>(count, "Out"));
    std::ranges::transform(parts, parts.begin(), shaped);
    return node.Set(Apply("array_of", InSlot("X", parts)));
  }
  const Expr adds_up =
      Apply("equal", Apply("reduce_sum", sizes, {{"reduce_all", true}}), size);
  const Expr ends =
      Apply("ensure",
            {{"X", Apply("cumsum", sizes, {{"axis", 0}})}, {"Cond", adds_up}},
            {{"message", "the parts do not add up to the size of the axis"}});
  const Expr starts = ends - sizes;
  node.SetAll(Collect(Reshape(SizeAlong(ends, 0), {}), [&](const Expr& i) {
    return Exprs{shaped(Apply("slice",
                              {{"Input", x},
                               {"StartsTensor", Gather(starts, i, 0)},
                               {"EndsTensor", Gather(ends, i, 0)}},
                              {{"axes", axis}}))};
  }));
}

ONNX_RULE(SequenceMap) {
  node.SetAll(Collect(LengthOf(node.In(0)), [&](const Expr& i) {
    Exprs arguments = node.inputs();
    for (Expr& argument : arguments) {
      if (argument && IsContainer(argument.dtype())) {
        argument = ItemOf(argument, i);
      }
    }
    return node.Inline("body", arguments);
  }));
}

ONNX_RULE(Optional) {
  node.Ignore("type");
  const DataType dtype =
      node.Optional(0) ? node.In(0).dtype() : node.TypeAttr("type").dtype;
  node.Set(Apply("array_of", {{"X", node.Optional(0)}},
                 {{"optional", true}, {"dtype", ElementType(dtype)}}));
}

ONNX_RULE(OptionalHasElement) {
  const Expr x = node.Optional(0);
  node.Set(x && IsOptional(x.dtype())
               ? Apply("greater_than", LengthOf(x), Index(0))
               : Expr(Tensor::FromVector<bool>({}, {static_cast<bool>(x)})));
}

ONNX_RULE(OptionalGetElement) {
  const Expr& x = node.In(0);
  node.Set(IsOptional(x.dtype()) ? ItemOf(x, Index(0)) : x);
}

}  // namespace
}  // namespace oarlock::formats::onnx
