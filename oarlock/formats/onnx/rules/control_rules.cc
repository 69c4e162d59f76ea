// Constants, and the nodes that hold graphs.

#include <algorithm>
#include <cstddef>

#include "oarlock/formats/onnx/translation.h"

namespace oarlock::formats::onnx {
namespace {

ONNX_RULE(Identity) { node.Set(node.In(0)); }

ONNX_RULE(Constant) {
  const auto set = [&](const DDim& dims, const auto& values) {
    node.Set(Expr(Tensor::FromVector(dims, values)));
  };
  if (node.Has("value")) node.Set(node.TensorAttr("value"));
  if (node.Has("value_int")) set({}, Int64s{node.Int("value_int")});
  if (node.Has("value_float")) set({}, std::vector{node.Float("value_float")});
  if (node.Has("value_ints")) node.Set(IntList(node.Ints("value_ints")));
  if (node.Has("value_floats")) {
    const std::vector<float> values = node.Floats("value_floats");
    set({values.size()}, values);
  }
}

ONNX_RULE(If) {
  node.Ignore("then_branch");
  node.Ignore("else_branch");
  node.SetAll(Importer::Current().If(
      node.In(0), [&] { return node.Inline("then_branch"); },
      [&] { return node.Inline("else_branch"); }));
}

Expr ScalarConstant(Scalar value) {
  return Expr(Tensor::FromValues(value.dtype(), {}, {value}));
}

ONNX_RULE(Loop) {
  const Expr most = node.Optional(0) ? Reshape(node.In(0), {}) : Expr();
  const bool has_condition = static_cast<bool>(node.Optional(1));
  const auto goes_on = [&](const Expr& count, const Expr& condition) {
    Expr goes = has_condition ? Reshape(condition, {}) : ScalarConstant(true);
    return most ? Apply("logical_and", goes, Apply("less_than", count, most))
                : goes;
  };

  // The body takes the count and the condition too, so they lead the state.
  Exprs state = node.inputs();
  state.resize(std::max<size_t>(state.size(), 2));
  state[0] = ScalarConstant(0);
  if (!has_condition) state[1] = ScalarConstant(true);
  // A body may take an optional, and give its content for the next pass.
  std::vector<bool> is_unwrapped(state.size());
  Exprs results = Importer::Current().While(
      goes_on(state[0], state[1]), state, [&](const Exprs& now) {
        Exprs next = node.Inline("body", now);
        OARLOCK_ENFORCE(!next.empty(),
                        errors::InvalidArgument("its body has no outputs"));
        const Expr count = now[0] + 1;
        next.insert(next.begin(), {goes_on(count, next[0]), count});
        for (size_t i = 0; i < now.size() && i + 1 < next.size(); ++i) {
          Expr& value = next[i + 1];
          is_unwrapped[i] =
              value && IsOptional(now[i].dtype()) && !IsOptional(value.dtype());
          if (is_unwrapped[i]) {
            value = Apply("array_of", value, {{"optional", true}});
          }
        }
        return next;
      });
  for (size_t i = 0; i < state.size(); ++i) {
    if (is_unwrapped[i]) {
      results[i] = node.As("OptionalGetElement", {results[i]});
    }
  }
  node.SetAll({results.begin() + 2, results.end()});
}

// Opset 8 scans each item of a batch.
void ScanBatch(Translation& node) {
  if (node.Optional(0)) Translation::Refuse("sequence_lens");
  const int64_t scanned = node.Int("num_scan_inputs");
  OARLOCK_ENFORCE(scanned >= 1 && scanned < std::ssize(node.inputs()),
                  errors::InvalidArgument("num_scan_inputs is %d", scanned));
  const Int64s directions = node.Ints("directions");
  node.SetAll(
      ScanRows({}, {node.inputs().begin() + 1, node.inputs().end()},
               [&](const Exprs& item) {
                 Exprs sequences(item.end() - scanned, item.end());
                 for (size_t i = 0;
                      i < std::min(directions.size(), sequences.size()); ++i) {
                   if (directions[i] != 0) {
                     sequences[i] = Apply("flip", sequences[i], {{"axis", 0}});
                   }
                 }
                 return ScanRows({item.begin(), item.end() - scanned},
                                 sequences, [&](const Exprs& arguments) {
                                   return node.Inline("body", arguments);
                                 });
               }));
}

ONNX_RULE(Scan) {
  if (node.opset() < 9) {
    ScanBatch(node);
    return;
  }
  const auto item = [&](const char* name, size_t index) {
    const Int64s list = node.Ints(name);
    return index < list.size() ? list[index] : 0;
  };
  const auto directed = [&](const Expr& rows, const char* name, size_t index) {
    return item(name, index) == 0 ? rows : Apply("flip", rows, {{"axis", 0}});
  };
  const int64_t scanned = node.Int("num_scan_inputs");
  OARLOCK_ENFORCE(scanned >= 1 && scanned <= std::ssize(node.inputs()),
                  errors::InvalidArgument("num_scan_inputs is %d", scanned));
  const Exprs state(node.inputs().begin(), node.inputs().end() - scanned);
  Exprs sequences;
  for (int64_t i = 0; i < scanned; ++i) {
    sequences.push_back(directed(
        MoveAxis(node.In(state.size() + i), item("scan_input_axes", i), 0),
        "scan_input_directions", i));
  }

  Exprs results = ScanRows(state, sequences, [&](const Exprs& arguments) {
    return node.Inline("body", arguments);
  });
  for (size_t i = 0; state.size() + i < results.size(); ++i) {
    Expr& stack = results[state.size() + i];
    stack = MoveAxis(directed(stack, "scan_output_directions", i), 0,
                     item("scan_output_axes", i));
  }
  node.SetAll(results);
}

}  // namespace
}  // namespace oarlock::formats::onnx
