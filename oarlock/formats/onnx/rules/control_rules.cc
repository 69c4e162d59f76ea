// Constants, and the nodes that hold graphs.

#include <algorithm>
#include <cstddef>

#include "oarlock/formats/onnx/translation.h"

namespace oarlock::formats::onnx {
namespace {

ONNX_RULE(Identity) { node.Set(node.In(0)); }

ONNX_RULE(Constant) {
  const auto set = [&](const DDim& dims, const auto& values) {
    node.Set(node.importer().Constant(Tensor::FromVector(dims, values)));
  };
  if (node.Has("value")) node.Set(node.TensorAttr("value"));
  if (node.Has("value_int")) set({}, Int64s{node.Int("value_int")});
  if (node.Has("value_float")) set({}, std::vector{node.Float("value_float")});
  if (node.Has("value_ints")) {
    const Int64s values = node.Ints("value_ints");
    set({values.size()}, values);
  }
  if (node.Has("value_floats")) {
    const std::vector<float> values = node.Floats("value_floats");
    set({values.size()}, values);
  }
}

ONNX_RULE(If) {
  node.Ignore("then_branch");
  node.Ignore("else_branch");
  node.SetAll(node.importer().If(
      node.In(0), [&] { return node.Inline("then_branch"); },
      [&] { return node.Inline("else_branch"); }));
}

Operand Number(Importer& importer, Scalar value) {
  return importer.Constant(Tensor::FromValues(value.dtype(), {}, {value}));
}

ONNX_RULE(Loop) {
  Importer& importer = node.importer();
  const Operand most = node.Optional(0) ? Reshape(node.In(0), {}) : Operand();
  const bool has_condition = static_cast<bool>(node.Optional(1));
  const auto goes_on = [&](const Operand& count, const Operand& condition) {
    Operand goes =
        has_condition ? Reshape(condition, {}) : Number(importer, true);
    return most ? Binary("logical_and", goes, Binary("less_than", count, most))
                : goes;
  };

  // The body takes the count and the condition too, so they lead the state.
  Operands state = node.inputs();
  state.resize(std::max<size_t>(state.size(), 2));
  state[0] = Number(importer, 0);
  if (!has_condition) state[1] = Number(importer, true);
  const Operands results = importer.While(
      goes_on(state[0], state[1]), state, [&](const Operands& now) {
        Operands next = node.Inline("body", now);
        OARLOCK_ENFORCE(!next.empty(),
                        errors::InvalidArgument("its body has no outputs"));
        const Operand count = now[0] + 1;
        next.insert(next.begin(), {goes_on(count, next[0]), count});
        return next;
      });
  node.SetAll({results.begin() + 2, results.end()});
}

ONNX_RULE(Scan) {
  if (node.opset() < 9) Translation::Refuse("opset 8, which scans batches");
  const auto item = [&](const char* name, size_t index) {
    const Int64s list = node.Ints(name);
    return index < list.size() ? list[index] : 0;
  };
  const auto directed = [&](const Operand& rows, const char* name,
                            size_t index) {
    return item(name, index) == 0 ? rows : Unary("flip", rows, {{"axis", 0}});
  };
  const int64_t scanned = node.Int("num_scan_inputs");
  OARLOCK_ENFORCE(scanned >= 1 && scanned <= std::ssize(node.inputs()),
                  errors::InvalidArgument("num_scan_inputs is %d", scanned));
  const Operands state(node.inputs().begin(), node.inputs().end() - scanned);
  Operands sequences;
  for (int64_t i = 0; i < scanned; ++i) {
    sequences.push_back(directed(
        MoveAxis(node.In(state.size() + i), item("scan_input_axes", i), 0),
        "scan_input_directions", i));
  }

  Operands results = ScanRows(state, sequences, [&](const Operands& arguments) {
    return node.Inline("body", arguments);
  });
  for (size_t i = 0; state.size() + i < results.size(); ++i) {
    Operand& stack = results[state.size() + i];
    stack = MoveAxis(directed(stack, "scan_output_directions", i), 0,
                     item("scan_output_axes", i));
  }
  node.SetAll(results);
}

}  // namespace
}  // namespace oarlock::formats::onnx
