#include <cmath>
#include <vector>

#include "oarlock/testing/op_test.h"

namespace oarlock {
namespace {

OP_TEST(tiled_attention, FollowsTheFormula) {
  constexpr int kHeads = 2;
  constexpr int kQueries = 29;
  constexpr int kKeys = 70;
  constexpr int kSize = 6;
  constexpr int kColumns = 19;
  const auto q = test.RandomInput("Q", {kQueries, kHeads, kSize});
  const auto k = test.RandomInput("K", {1, kKeys, kSize});
  const auto v = test.RandomInput("V", {kHeads, kKeys, kColumns});
  const auto mask = test.RandomInput("Mask", {kQueries, kKeys}, -3, 0);
  test.Attr("q_axes", {1, 0, 2});
  test.Attr("k_axes", {0, 2, 1});
  test.Attr("out_axes", {1, 0, 2});
  test.Attr("scale", 0.5);
  std::vector<double> out(kQueries * kHeads * kColumns);
  for (int row = 0; row < kQueries * kHeads; ++row) {
    std::vector<double> weights;
    double total = 0;
    for (int key = 0; key < kKeys; ++key) {
      double score = 0;
      for (int i = 0; i < kSize; ++i) {
        score += q[(row * kSize) + i] * k[(key * kSize) + i];
      }
      total += weights.emplace_back(
          std::exp((score / 2) + mask[(row / kHeads * kKeys) + key]));
    }
    for (int i = 0; i < kKeys * kColumns; ++i) {
      out[(row * kColumns) + (i % kColumns)] +=
          weights[i / kColumns] / total *
          v[(row % kHeads * kKeys * kColumns) + i];
    }
  }
  test.Expect("Out", {kQueries, kHeads, kColumns}, out);
}

// Six heads share two of keys and values, which are the halves of one tensor.
void ExpectSharedHeads(OpTest& test, int queries, int keys) {
  constexpr int kSize = 20;
  const auto q = test.RandomInput("Q", {6, queries, kSize});
  const auto k = test.RandomInput("K", {2, keys, 2 * kSize});
  const auto v = test.RandomInput("V", {2, keys, 2 * kSize});
  const auto mask = test.RandomInput("Mask", {keys}, -3, 0);
  test.Attr("k_axes", {0, 2, 1});
  test.Attr("k_slice", {2, 0, kSize});
  test.Attr("v_slice", {2, kSize, kSize});
  test.Attr("group", 3);
  std::vector<double> out(q.size());
  for (int row = 0; row < 6 * queries; ++row) {
    double total = 0;
    for (int key = 0; key < keys; ++key) {
      const int at = ((row / queries / 3 * keys) + key) * 2 * kSize;
      double score = mask[key];
      for (int i = 0; i < kSize; ++i) score += q[(row * kSize) + i] * k[at + i];
      total += std::exp(score);
      for (int i = 0; i < kSize; ++i) {
        out[(row * kSize) + i] += std::exp(score) * v[at + kSize + i];
      }
    }
    for (int i = 0; i < kSize; ++i) out[(row * kSize) + i] /= total;
  }
  test.Expect("Out", {6, queries, kSize}, out);
}

OP_TEST(tiled_attention, SharesHeadsForOneQuery) {
  ExpectSharedHeads(test, 1, 601);
}
OP_TEST(tiled_attention, SharesHeadsForAFewQueries) {
  ExpectSharedHeads(test, 3, 7);
}
OP_TEST(tiled_attention, SharesHeadsForAPrompt) {
  ExpectSharedHeads(test, 37, 70);
}

}  // namespace
}  // namespace oarlock
