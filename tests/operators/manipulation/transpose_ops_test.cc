#include "oarlock/testing/op_test.h"

namespace oarlock {
namespace {

OP_TEST(transpose, TransposesAMatrix, kAllTypes - kTypes<bool>) {
  test.Input("X", {2, 3}, {1, 2, 3, 4, 5, 6});
  test.Attr("axis", {-1, 0});
  test.ExpectExactly("Out", {3, 2}, {1, 4, 2, 5, 3, 6});
}

// Large enough for several tiles and threads.
void MoveChannelsLast(OpTest& test) {
  constexpr int kBatch = 2;
  constexpr int kChannels = 67;
  constexpr int kPixels = 9 * 29;
  const auto x = test.RandomInput("X", {kBatch, kChannels, 9, 29}, -100, 100);
  std::vector<double> out;
  for (int n = 0; n < kBatch; ++n) {
    for (int pixel = 0; pixel < kPixels; ++pixel) {
      for (int c = 0; c < kChannels; ++c) {
        out.push_back(x[((n * kChannels + c) * kPixels) + pixel]);
      }
    }
  }
  test.Attr("axis", {0, 2, 3, 1});
  test.ExpectExactly("Out", {kBatch, 9, 29, kChannels}, out);
}

OP_TEST(transpose, MovesChannelsLast, kTypes<bool>) { MoveChannelsLast(test); }
OP_TEST(transpose2, MovesChannelsLast) { MoveChannelsLast(test); }

OP_TEST(transpose2, CopiesA0DTensor, kTypes<float>) {
  test.Input("X", {}, {7});
  test.Attr("axis", std::vector<int>());
  test.Expect("Out", {}, {7});
  test.Expect("XShape", {0}, {});
}

OP_TEST(transpose2, RefusesARepeatedAxis, kTypes<float>) {
  test.RandomInput("X", {2, 2});
  test.Attr("axis", {1, -1});
  test.ExpectError("axis 1 twice");
}

OP_TEST(transpose2, RefusesTooFewAxes, kTypes<float>) {
  test.RandomInput("X", {2, 2});
  test.Attr("axis", {0});
  test.ExpectError("every axis");
}

}  // namespace
}  // namespace oarlock
