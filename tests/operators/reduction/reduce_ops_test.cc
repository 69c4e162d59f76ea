#include <gtest/gtest.h>

#include <cmath>
#include <vector>

#include "oarlock/framework/executor.h"
#include "oarlock/operators/builder.h"
#include "oarlock/testing/op_test.h"
#include "tests/operators/constants.h"
#include "tests/operators/expect_stored.h"

namespace oarlock {
namespace {

// Reduces the rows of a matrix of two.
void ExpectRows(OpTest& test, const Values& x, const Values& expected,
                const char* axes = "dim") {
  test.Input("X", {2, x.get().size() / 2}, x);
  test.Attr(axes, -1);
  ExpectStored(test, "Out", {2}, expected);
}

OP_TEST(reduce_sum, Adds) {
  test.Attr("out_dtype", test.dtype());
  test.Input("X", {2, 2}, {1, 2, 0, 0});
  test.Attr("dim", 1);
  ExpectStored(test, "Out", {2}, {3, 0});
}
OP_TEST(reduce_mean, Averages) { ExpectRows(test, {1, 3, -4, -8}, {2, -6}); }
OP_TEST(reduce_prod, Multiplies) { ExpectRows(test, {2, 3, -4, 8}, {6, -32}); }
OP_TEST(reduce_max, Picks) { ExpectRows(test, {0, 3, 0, 0}, {3, 0}); }
OP_TEST(reduce_min, Picks) { ExpectRows(test, {3, 0, 5, 2}, {0, 2}); }
OP_TEST(reduce_amax, PicksUnsigned) { ExpectRows(test, {1, 3, 8, 4}, {3, 8}); }
OP_TEST(reduce_amin, PicksUnsigned) { ExpectRows(test, {1, 3, 8, 4}, {1, 4}); }
OP_TEST(reduce_amax, Picks, kNumberTypes - kTypes<uint8_t>) {
  ExpectRows(test, {1, 3, -4, -8}, {3, -4});
}
OP_TEST(reduce_amin, Picks, kNumberTypes - kTypes<uint8_t>) {
  ExpectRows(test, {1, 3, -4, -8}, {1, -8});
}
OP_TEST(reduce_all, Combines) { ExpectRows(test, {1, 0, 1, 1}, {0, 1}); }
OP_TEST(reduce_any, Combines) { ExpectRows(test, {0, 1, 0, 0}, {1, 0}); }
OP_TEST(frobenius_norm, Measures) { ExpectRows(test, {3, 4, -5, 12}, {5, 13}); }
OP_TEST(p_norm, Measures) { ExpectRows(test, {3, 4, -5, 12}, {5, 13}, "axis"); }
OP_TEST(logsumexp, NeverOverflows) {
  ExpectRows(test, {1000, 1000, -kInf, -kInf}, {1000 + std::log(2), -kInf},
             "axis");
}

OP_TEST(p_norm, TakesAnInfiniteOrder) {
  test.Attr("porder", -kInf);
  ExpectRows(test, {3, -4, -5, 12}, {3, 5}, "axis");
}

OP_TEST(mean, AveragesAll) {
  test.Input("X", {2, 2}, {1, 2, 3, 6});
  test.Expect("Out", {}, {3});
}

OP_TEST(norm, ScalesToUnitLength) {
  test.Input("X", {2, 2}, {3, 0, 4, -2});
  test.Attr("axis", 0);
  test.Attr("epsilon", 0);
  test.Expect("Out", {2, 2}, {0.6, 0, 0.8, -1});
  test.Expect("Norm", {1, 2}, {5, 2});
}

// Reduces the axes of [3, 11, 300] whose bits are set in `mask`.
void ExpectMeans(OpTest& test, int mask) {
  const DDim dims = {3, 11, 300};
  const std::vector<double> x = test.RandomInput("X", dims);
  DDim out = dims;
  std::vector<int> axes;
  for (int axis = 0; axis < 3; ++axis) {
    if ((mask >> axis & 1) == 0) continue;
    out[axis] = 1;
    axes.push_back(axis);
  }
  std::vector<double> means(out.numel());
  for (int i = 0; i < dims.numel(); ++i) {
    const int64_t row = (i / 3300 % out[0] * out[1]) + (i / 300 % 11 % out[1]);
    means[(row * out[2]) + (i % out[2])] += x[i] * out.numel() / dims.numel();
  }
  test.Input("AxisTensor", {axes.size()}, axes);
  test.Attr("keep_dim", true);
  test.Expect("Out", out, means);
}

OP_TEST(reduce_mean, TakesTheMiddleAxis, kFloatTypes) { ExpectMeans(test, 2); }
OP_TEST(reduce_mean, TakesTheLastAxes, kFloatTypes) { ExpectMeans(test, 6); }
OP_TEST(reduce_mean, TakesAxesApart, kFloatTypes) { ExpectMeans(test, 5); }

OP_TEST(reduce_sum, GivesZeroForNothing, kTypes<float>) {
  test.Input("X", {2, 0}, {});
  test.Attr("dim", 1);
  test.Expect("Out", {2}, {0, 0});
}
OP_TEST(reduce_prod, GivesOneForNothing) { ExpectRows(test, {}, {1, 1}); }
OP_TEST(reduce_max, GivesTheLeastForNothing, kFloatTypes) {
  ExpectRows(test, {}, {-kInf, -kInf});
}

void InputWithNans(OpTest& test) {
  test.Input("X", {3, 4}, {kNan, 2, 7, 4, 2, kNan, 7, kNan, 2, 7, 4, kNan});
}

OP_TEST(reduce_max, KeepsNanWhereverItIs, kFloatTypes) {
  InputWithNans(test);
  test.Attr("dim", 1);
  test.Expect("Out", {3}, {kNan, kNan, kNan});
}

void ExpectFirstNans(OpTest& test) {
  InputWithNans(test);
  test.Attr("axis", 1);
  test.Expect("Out", {3}, {0, 1, 3}, DataType::kInt64);
}

OP_TEST(arg_max, FindsTheFirstNan, kFloatTypes) { ExpectFirstNans(test); }
OP_TEST(arg_min, FindsTheFirstNan, kFloatTypes) { ExpectFirstNans(test); }

Scalar SumOf(int64_t count, Scalar value, DataType dtype, DataType summed) {
  ProgramBuilder builder;
  const Var cast =
      builder.Op("cast", {{"X", builder.Full(count, value, dtype)}},
                 {{"out_dtype", summed}});
  builder.Output(builder.Op("reduce_sum", {{"X", cast}}));
  return Executor().Run(builder.Build()).front().at(0);
}

TEST(ReduceSum, DoesNotDrift) {
  EXPECT_NEAR(SumOf(5'000'000, 0.1, DataType::kFloat32, DataType::kFloat32)
                  .To<double>(),
              500'000, 5);
}

TEST(ReduceSum, CountsEachTrueOnce) {
  EXPECT_EQ(SumOf(2, 3, DataType::kBool, DataType::kInt64), 2);
  EXPECT_EQ(SumOf(2, 3, DataType::kBool, DataType::kBool), 2);
}

OP_TEST(cumsum, RunsBackwardWithoutItself) {
  test.Input("X", {3, 2}, {1, 2, 3, 4, 5, 6});
  test.Input("AxisTensor", {}, {0});
  test.Attr("exclusive", true);
  test.Attr("reverse", true);
  test.Expect("Out", {3, 2}, {8, 10, 5, 6, 0, 0});
}

OP_TEST(cumprod, Runs) {
  test.Input("X", {2, 3}, {1, 2, 3, 4, -5, 6});
  test.Expect("Out", {2, 3}, {1, 2, 6, 4, -20, -120});
}

OP_TEST(arg_max, FindsTheFirst) {
  test.Input("X", {3, 2}, {0, 1, 1, 0, 1, 1});
  test.Expect("Out", {2}, {1, 0}, DataType::kInt64);
}

OP_TEST(arg_min, FindsTheLast) {
  test.Input("X", {2, 2}, {0, 1, 0, 1});
  test.Attr("flatten", true);
  test.Attr("select_last_index", true);
  test.Attr("dtype", DataType::kInt32);
  test.Expect("Out", {}, {2}, DataType::kInt32);
}

void ExpectRanked(OpTest& test, const DDim& dims, const Values& values,
                  const Values& indices) {
  test.Input("X", {1, 4}, {1, 0, 1, 0});
  test.Expect("Out", dims, values);
  test.Expect("Indices", dims, indices);
}

OP_TEST(argsort, IsStable) {
  ExpectRanked(test, {1, 4}, {0, 0, 1, 1}, {1, 3, 0, 2});
}
OP_TEST(top_k, PicksTheEarlier) { ExpectRanked(test, {1, 1}, {1}, {0}); }
OP_TEST(kthvalue, Picks) {
  test.Attr("k", 3);
  ExpectRanked(test, {1}, {1}, {0});
}
OP_TEST(top_k_v2, PicksTheLeast) {
  test.Input("K", {1}, {3});
  test.Attr("largest", false);
  ExpectRanked(test, {1, 3}, {0, 0, 1}, {1, 3, 0});
}

OP_TEST(top_k_v2, RanksNanHighest, kFloatTypes) {
  test.Input("X", {4}, {-2, kInf, kNan, -1});
  test.Attr("k", 3);
  test.Expect("Out", {3}, {kNan, kInf, -1});
  test.Expect("Indices", {3}, {2, 1, 3});
}

OP_TEST(top_k_v2, RefusesMoreThanThereAre, kTypes<float>) {
  test.Input("X", {2}, {1, 2});
  test.Attr("k", 3);
  test.ExpectError("k is 3");
}

OP_TEST(unique, KeepsTheOrderOfX) {
  test.Input("X", {3}, {1, 0, 1});
  test.Expect("Out", {2}, {1, 0});
  test.Expect("Indices", {2}, {0, 1}, DataType::kInt64);
  test.Expect("Index", {3}, {0, 1, 0}, DataType::kInt64);
  test.Expect("Counts", {2}, {2, 1}, DataType::kInt64);
}

OP_TEST(searchsorted, CountsWhatIsLess) {
  test.Input("SortedSequence", {2, 3}, {0, 0, 1, 0, 1, 1});
  test.Input("Values", {2, 2}, {0, 1, 0, 1});
  test.Expect("Out", {2, 2}, {0, 2, 0, 1}, DataType::kInt64);
}

OP_TEST(logcumsumexp, NeitherOverflowsNorMindsInfinities) {
  constexpr double kEndless = std::numeric_limits<double>::infinity();
  test.Input("X", {2, 3}, {-kEndless, 1000, 1000, 0, kEndless, kEndless});
  test.Expect("Out", {2, 3},
              {-kEndless, 1000, 1000 + std::log(2.0), 0, kEndless, kEndless});
}

OP_TEST(sum_like, SumsLeadingAxesAndOnes) {
  test.Input("X", {2, 2, 2}, {1, 2, 3, 4, 5, 6, 7, 8});
  test.Input("Like", {2, 1}, {0, 0});
  test.Expect("Out", {2, 1}, {14, 22});
}

OP_TEST(sum_like, SumsEachChannel) {
  test.Input("X", {1, 2, 2, 2}, {1, 2, 3, 4, 5, 6, 7, 8});
  test.Input("Like", {2, 1, 1}, {0, 0});
  test.Expect("Out", {2, 1, 1}, {10, 26});
}

OP_TEST(sum_like, RefusesAShapeThatDoesNotBroadcast) {
  test.Input("X", {2}, {1, 2});
  test.Input("Like", {3}, {0, 0, 0});
  test.ExpectError("not broadcast");
}

}  // namespace
}  // namespace oarlock
