#include <vector>

#include "oarlock/testing/op_test.h"
#include "tests/operators/constants.h"

namespace oarlock {
namespace {

struct Gemm {
  int rows;
  int depth;
  int columns;
  // For each result, the matrix of X and of Y.
  std::vector<std::pair<int, int>> pairs = {{0, 0}};
  bool transpose_x = false;
  bool transpose_y = false;
  double alpha = 1;
};

void CheckProduct(OpTest& test, const DDim& x_dims, const DDim& y_dims,
                  const DDim& out_dims, const Gemm& p) {
  const auto x = test.RandomInput("X", x_dims);
  const auto y = test.RandomInput("Y", y_dims);
  std::vector<double> out;
  for (const auto& [a, b] : p.pairs) {
    for (int i = 0; i < p.rows; ++i) {
      for (int j = 0; j < p.columns; ++j) {
        double sum = 0;
        for (int k = 0; k < p.depth; ++k) {
          sum += x[(a * p.rows * p.depth) +
                   (p.transpose_x ? (k * p.rows) + i : (i * p.depth) + k)] *
                 y[(b * p.depth * p.columns) +
                   (p.transpose_y ? (j * p.depth) + k : (k * p.columns) + j)];
        }
        out.push_back(p.alpha * sum);
      }
    }
  }
  test.Expect("Out", out_dims, out);
}

OP_TEST(matmul_v2, MultipliesKnownMatrices) {
  test.Input("X", {2, 2}, {1, 2, 3, 4});
  test.Input("Y", {2, 2}, {5, 6, 7, 8});
  test.Expect("Out", {2, 2}, {19, 22, 43, 50});
}

OP_TEST(matmul_v2, SpansSeveralTiles) {
  CheckProduct(test, {70, 67}, {67, 75}, {70, 75}, {70, 67, 75});
}

OP_TEST(matmul_v2, BroadcastsBatches) {
  CheckProduct(test, {2, 1, 3, 4}, {3, 4, 5}, {2, 3, 3, 5},
               {3, 4, 5, {{0, 0}, {0, 1}, {0, 2}, {1, 0}, {1, 1}, {1, 2}}});
}

OP_TEST(matmul_v2, TransposesBoth) {
  test.Attr("trans_x", true);
  test.Attr("trans_y", true);
  CheckProduct(test, {2, 4, 3}, {5, 4}, {2, 3, 5},
               {3, 4, 5, {{0, 0}, {1, 0}}, true, true});
}

OP_TEST(matmul_v2, TakesAVectorOnTheLeft) {
  CheckProduct(test, {4}, {2, 4, 3}, {2, 3}, {1, 4, 3, {{0, 0}, {0, 1}}});
}

OP_TEST(matmul_v2, TakesAVectorOnTheRight) {
  CheckProduct(test, {3, 4}, {4}, {3}, {3, 4, 1});
}
OP_TEST(matmul_v2, TakesTwoVectors) {
  CheckProduct(test, {9}, {9}, {}, {1, 9, 1});
}
OP_TEST(matmul_v2, SumsNothingToZero) {
  CheckProduct(test, {2, 0}, {0, 3}, {2, 3}, {2, 0, 3});
}

OP_TEST(matmul_v2, RefusesMismatchedSizes, kTypes<float>) {
  test.RandomInput("X", {2, 3});
  test.RandomInput("Y", {4, 5});
  test.ExpectError("X [2, 3] has 3 columns, but Y [4, 5] has 4 rows");
}

OP_TEST(matmul, ScalesByAlpha) {
  test.Attr("transpose_Y", true);
  test.Attr("alpha", 0.5);
  CheckProduct(test, {3, 4}, {17, 4}, {3, 17},
               {3, 4, 17, {{0, 0}}, false, true, 0.5});
}

OP_TEST(mul, FlattensAtTheFirstDim) {
  CheckProduct(test, {2, 3, 2, 2}, {12, 5}, {2, 5}, {2, 12, 5});
}

OP_TEST(mul, KeepsTheUnflattenedDims) {
  test.Attr("x_num_col_dims", 2);
  test.Attr("y_num_col_dims", 2);
  CheckProduct(test, {2, 3, 4}, {2, 2, 5, 2}, {2, 3, 5, 2}, {6, 4, 10});
}

OP_TEST(matmul_v2, MultipliesWholeNumbers) {
  test.Input("X", {2, 2}, {1, 2, 3, -4});
  test.Input("Y", {1, 2}, {5, 6});
  test.Attr("trans_y", true);
  test.Expect("Out", {2, 1}, {17, -9});
}

OP_TEST(bmm, MultipliesEachPair) {
  test.Input("X", {2, 1, 2}, {1, 2, 3, 4});
  test.Input("Y", {2, 2, 1}, {5, 6, 7, 8});
  test.Expect("Out", {2, 1, 1}, {17, 53});
}

OP_TEST(dot, MultipliesEachPairOfRows) {
  test.Input("X", {2, 2}, {1, 2, 3, -4});
  test.Input("Y", {2, 2}, {5, 6, 7, 8});
  test.Expect("Out", {2}, {17, -11});
}

OP_TEST(mv, GivesAVector) {
  test.Input("X", {2, 2}, {1, 2, 3, 4});
  test.Input("Vec", {2}, {5, 6});
  test.Expect("Out", {2}, {17, 39});
}

OP_TEST(addmm, ScalesAndBroadcasts) {
  test.Input("X", {2, 1}, {1, 2});
  test.Input("Y", {1, 2}, {3, 4});
  test.Input("Input", {2, 1}, {10, 20});
  test.Attr("Alpha", 2);
  test.Attr("Beta", 0.5);
  test.Expect("Out", {2, 2}, {11, 13, 22, 26});
}

OP_TEST(fc, AddsTheBiasAndRectifies) {
  test.Input("Input", {2, 1, 1}, {1, 2});
  test.Input("W", {1, 2}, {3, -4});
  test.Input("Bias", {2}, {1, 5});
  test.Attr("activation_type", "relu");
  test.Expect("Out", {2, 2}, {4, 1, 7, 0});
}

OP_TEST(bilinear_tensor_product, WeighsEachPair) {
  test.Input("X", {1, 2}, {1, 2});
  test.Input("Y", {1, 1}, {3});
  test.Input("Weight", {2, 2, 1}, {1, 10, 4, 5});
  test.Input("Bias", {1, 2}, {100, 200});
  test.Expect("Out", {1, 2}, {163, 242});
}

OP_TEST(activated_matmul, AddsBiasAndResidualBeforeTheActivation) {
  test.Input("X", {2, 1, 2}, {1, 2, 3, 4});
  test.Input("Y", {3, 2}, {1, 0, 0, 1, -1, -1});
  test.Input("Bias", {3}, {10, 20, 1});
  test.Input("Residual", {2, 1, 3}, {1, 2, 3, 4, 5, -6});
  test.Attr("trans_y", true);
  test.Attr("activation", kFusedRelu);
  test.Expect("Out", {2, 1, 3}, {12, 24, 1, 17, 29, 0});
}

OP_TEST(activated_matmul, BroadcastsWithTheResidual) {
  test.Input("X", {1, 1}, {2});
  test.Input("Y", {1, 2}, {1, -3});
  test.Input("Residual", {2, 1}, {1, 10});
  test.Attr("activation", kFusedRelu);
  test.Expect("Out", {2, 2}, {3, 0, 12, 4});
}

}  // namespace
}  // namespace oarlock
