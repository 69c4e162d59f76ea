#include <cmath>
#include <vector>

#include "oarlock/testing/op_test.h"

namespace oarlock {
namespace {

double Sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

OP_TEST(rnn, RunsBothWaysWithinEachLength) {
  test.Input("Input", {3, 2, 1}, {1, 1, 2, 2, 3, 3});
  test.Input("SequenceLength", {2}, {3, 2});
  for (const int weight : {1, 10, 2, 100}) {
    test.Input("WeightList", {1, 1}, {weight});
  }
  test.Attr("mode", "RNN_RELU");
  test.Attr("hidden_size", 1);
  test.Attr("is_bidirec", true);
  test.Expect("Out", {3, 2, 2},
              {1, 60402, 1, 402, 12, 604, 12, 4, 123, 6, 0, 0});
  test.Expect("State", {2, 2, 1}, {123, 12, 60402, 402});
}

OP_TEST(rnn, FollowsTheLstmEquations) {
  const auto inputs = test.RandomInput("Input", {5, 1, 1});
  const auto w = test.RandomInput("WeightList", {4, 1});
  const auto r = test.RandomInput("WeightList", {4, 1});
  const auto b = test.RandomInput("WeightList", {4});
  const auto d = test.RandomInput("WeightList", {4});
  double h = test.RandomInput("PreState", {1, 1, 1})[0];
  double c = test.RandomInput("PreState", {1, 1, 1})[0];
  test.Attr("mode", "LSTM");
  test.Attr("hidden_size", 1);
  std::vector<double> expected;
  for (const double x : inputs) {
    const auto gate = [&](int i) {
      return (w[i] * x) + (r[i] * h) + b[i] + d[i];
    };
    c = (Sigmoid(gate(1)) * c) + (Sigmoid(gate(0)) * std::tanh(gate(2)));
    h = Sigmoid(gate(3)) * std::tanh(c);
    expected.push_back(h);
  }
  test.Expect("Out", {5, 1, 1}, expected);
  test.Expect("State", {1, 1, 1}, {h});
  test.Expect("State", {1, 1, 1}, {c});
}

OP_TEST(rnn, RefusesALengthPastTheEnd, kTypes<float>) {
  test.RandomInput("Input", {3, 1, 1});
  test.Input("SequenceLength", {1}, {4});
  test.RandomInput("WeightList", {1, 1});
  test.RandomInput("WeightList", {1, 1});
  test.Attr("hidden_size", 1);
  test.ExpectError("length is 4, but there are 3 steps");
}

OP_TEST(lstm, StartsEachSequenceAfresh) {
  test.Input("Input", {3, 4}, {1, 2, 3, 4, 1, 1, 2, 1, 1, 2, 3, 4});
  test.SetLoD("Input", {{0, 2, 3}});
  test.Input("Weight", {1, 4}, {1, 0, 0, 0});
  test.Input("Bias", {1, 7}, {0, 0, 0, 0, 0, 0, 1});
  for (const char* name :
       {"gate_activation", "cell_activation", "candidate_activation"}) {
    test.Attr(name, "identity");
  }
  test.Expect("Hidden", {3, 1}, {12, 306, 12});
  test.ExpectLoD("Hidden", {{0, 2, 3}});
  test.Expect("Cell", {3, 1}, {2, 17, 2});
}

OP_TEST(gru, RunsBackward) {
  test.Input("Input", {2, 3}, {0.25, 2, 1, 0.5, 1, 8});
  test.SetLoD("Input", {{0, 2}});
  test.Input("Weight", {1, 3}, {0, 0, 3});
  test.Attr("gate_activation", "identity");
  test.Attr("activation", "relu");
  test.Attr("is_reverse", true);
  test.Expect("Hidden", {2, 1}, {9.25, 4});
}

// z = 0.5 + 2 * 0, r = 0 + 2 * 0.25, and c = 1 + r * 2 * 3.
OP_TEST(gru_unit, MixesTheStateWithTheCandidate) {
  test.Input("Input", {1, 3}, {0.5, 0, 1});
  test.Input("HiddenPrev", {1, 1}, {2});
  test.Input("Weight", {1, 3}, {0, 0.25, 3});
  test.Attr("activation", 3);
  test.Attr("gate_activation", 0);
  test.Expect("Gate", {1, 3}, {0.5, 0.5, 4});
  test.Expect("ResetHiddenPrev", {1, 1}, {1});
  test.Expect("Hidden", {1, 1}, {3});
}

}  // namespace
}  // namespace oarlock
