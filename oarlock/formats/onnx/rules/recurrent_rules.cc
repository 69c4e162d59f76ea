// LSTM, GRU and RNN, each as one layer of the rnn operator.

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "oarlock/formats/onnx/translation.h"

namespace oarlock::formats::onnx {
namespace {

struct Parameters {
  const char* activation;
  float alpha;
  std::optional<float> beta;
};

// The activations that take an alpha or a beta, with their defaults.
constexpr std::array<Parameters, 6> kParameters = {
    {{"Affine", 1, 0},
     {"Elu", 1, {}},
     {"HardSigmoid", 0.2F, 0.5F},
     {"LeakyRelu", 0.01F, {}},
     {"ScaledTanh", 1, 1},
     {"ThresholdedRelu", 1, {}}}};

// Each activation takes the next alpha and beta only if it has a use for them.
void ReadActivations(Translation& node, size_t count, AttributeMap* attrs) {
  std::vector<std::string> names = node.Strings("activations");
  const std::vector<float> given_alphas = node.Floats("activation_alpha");
  const std::vector<float> given_betas = node.Floats("activation_beta");
  // RNN's default names two, even for one direction.
  if (count == 1 && names.size() == 2) names.pop_back();
  auto alpha = given_alphas.begin();
  auto beta = given_betas.begin();
  std::vector<float> alphas(names.size());
  std::vector<float> betas(names.size());
  for (size_t i = 0; i < names.size(); ++i) {
    for (const Parameters& usual : kParameters) {
      if (!absl::EqualsIgnoreCase(names[i], usual.activation)) continue;
      alphas[i] = alpha == given_alphas.end() ? usual.alpha : *alpha++;
      if (usual.beta) {
        betas[i] = beta == given_betas.end() ? *usual.beta : *beta++;
      }
    }
  }
  attrs->insert({{"activations", names},
                 {"activation_alpha", alphas},
                 {"activation_beta", betas}});
}

Exprs Split(const Expr& x, int64_t axis, size_t count) {
  return ApplyForResults("split", {{"X", x}},
                         {{"axis", axis}, {"num", static_cast<int>(count)}},
                         std::vector<std::string_view>(count, "Out"));
}

// Rearranges the equal parts that axis 1 consists of.
Expr Reordered(const Expr& x, const Int64s& order) {
  if (!x || order.size() == 1) return x;
  const Exprs parts = Split(x, 1, order.size());
  Exprs reordered;
  for (const int64_t index : order) reordered.push_back(parts[index]);
  return Concat(reordered, 1);
}

// `gates` gives the ONNX index of each gate, in our order.
Exprs WeightList(const Translation& node, int64_t directions,
                 const Int64s& gates) {
  Exprs list;
  const auto add = [&](const Exprs& pair) {
    const Exprs of_input = Split(Reordered(pair[0], gates), 0, directions);
    const Exprs of_state = Split(Reordered(pair[1], gates), 0, directions);
    for (int64_t i = 0; i < directions; ++i) {
      list.insert(list.end(),
                  {Squeeze(of_input[i], 0), Squeeze(of_state[i], 0)});
    }
  };
  add({node.In(1), node.In(2)});
  if (node.Optional(3)) add(Split(node.In(3), 1, 2));
  return list;
}

void Recur(Translation& node, AttributeMap attrs, const Int64s& gates,
           size_t functions) {
  const std::string direction =
      node.OneOf("direction", {"forward", "reverse", "bidirectional"});
  const int64_t directions = direction == "bidirectional" ? 2 : 1;
  const bool batch_first = node.Flag("layout");
  ReadActivations(node, functions * directions, &attrs);
  attrs.insert({{"is_bidirec", directions == 2},
                {"is_reverse", direction == "reverse"},
                {"clip", node.Float("clip", 0)},
                {"is_test", true}});
  const int64_t hidden = node.Has("hidden_size") ? node.Int("hidden_size")
                                                 : FixedSize(node.In(2), 2);
  attrs["hidden_size"] = hidden;
  const auto swapped = [&](const Expr& x) {
    return batch_first ? Transpose(x, {1, 0, 2}) : WithRank(x, 3);
  };

  ExprInputs inputs = InSlot("WeightList", WeightList(node, directions, gates));
  inputs.insert(inputs.end(),
                {{"Input", swapped(node.In(0))},
                 {"SequenceLength", node.Optional(4)},
                 {"Peepholes", Reordered(node.Optional(7), {0, 2, 1})}});
  std::vector<std::string_view> outputs = {"Out", "State"};
  if (node.type() == "LSTM") outputs.emplace_back("State");
  const Expr any_state = node.Optional(5) ? node.In(5) : node.Optional(6);
  for (size_t i = 5; any_state && i < 4 + outputs.size(); ++i) {
    inputs.emplace_back(
        "PreState", swapped(node.Optional(i) ? node.In(i)
                                             : Apply("fill_any_like", any_state,
                                                     {{"value", 0}})));
  }
  const Exprs results = ApplyForResults("rnn", inputs, attrs, outputs);
  node.Set(Transpose(Reshape(results[0], {0, 0, directions, hidden}),
                     batch_first ? Int64s{1, 0, 2, 3} : Int64s{0, 2, 1, 3}));
  for (size_t i = 1; i < results.size(); ++i) node.Set(i, swapped(results[i]));
}

ONNX_RULE(RNN) { Recur(node, {{"mode", "RNN_TANH"}}, {0}, 1); }

ONNX_RULE(GRU) {
  Recur(node,
        {{"mode", "GRU"},
         {"linear_before_reset", node.Flag("linear_before_reset")}},
        {1, 0, 2}, 2);
}

ONNX_RULE(LSTM) {
  Recur(node, {{"mode", "LSTM"}, {"input_forget", node.Flag("input_forget")}},
        {0, 2, 3, 1}, 3);
}

}  // namespace
}  // namespace oarlock::formats::onnx
