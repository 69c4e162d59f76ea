#include <cmath>

#include "oarlock/testing/op_test.h"
#include "tests/operators/constants.h"

namespace oarlock {
namespace {

constexpr DataTypeSet kLongs = kTypes<int64_t>;
constexpr int64_t k2To53 = int64_t{1} << 53;

void Linspace(OpTest& test, Scalar start, Scalar stop, int64_t num) {
  test.Attr("dtype", test.dtype());
  test.Input("Start", {1}, {start}, start.dtype());
  test.Input("Stop", {}, {stop}, stop.dtype());
  test.Input("Num", {1}, {num}, DataType::kInt32);
}

void ExpectQuarters(OpTest& test, double stop) {
  Linspace(test, -stop, stop, 5);
  test.ExpectExactly("Out", {5}, {-stop, -stop / 2, 0, stop / 2, stop});
}

OP_TEST(linspace, SpacesPointsEvenly) {
  Linspace(test, 10, 0, 6);
  test.ExpectExactly("Out", {6}, {10, 8, 6, 4, 2, 0});
}

OP_TEST(linspace, OnePointIsTheStart) {
  Linspace(test, 3, 8, 1);
  test.Expect("Out", {1}, {3});
}

OP_TEST(linspace, MayHaveNoPoints) {
  Linspace(test, 3, 8, 0);
  test.Expect("Out", {0}, {});
}

OP_TEST(linspace, RefusesANegativeNum, kFloat) {
  Linspace(test, 3, 8, -1);
  test.ExpectError("Num");
}

OP_TEST(linspace, RefusesSeveralStarts, kFloat) {
  test.Input("Start", {2}, {0, 1});
  test.Input("Stop", {1}, {1});
  test.Input("Num", {1}, {3});
  test.ExpectError("Start must have one element");
}

OP_TEST(linspace, RoundsEachPointAndNotTheStep, kIntegerTypes) {
  Linspace(test, 1, 32, 10);
  test.Expect("Out", {10}, {1, 4, 7, 11, 14, 18, 21, 25, 28, 32});
}

OP_TEST(linspace, TruncatesTowardZero, kIndexTypes) {
  Linspace(test, -5, 0, 3);
  test.Expect("Out", {3}, {-5, -2, 0});
}

OP_TEST(linspace, SpansMoreThanInt32, kTypes<int32_t>) {
  ExpectQuarters(test, 2e9);
}
OP_TEST(linspace, SpansMoreThanFloat16, kTypes<float16>) {
  ExpectQuarters(test, 60000);
}
OP_TEST(linspace, SpansMoreThanFloat32, kFloat) { ExpectQuarters(test, 3e38); }
OP_TEST(linspace, SpansMoreThanFloat64, kTypes<double>) {
  ExpectQuarters(test, 1.5e308);
}

OP_TEST(linspace, ReachesTheLargestInteger, kLongs) {
  Linspace(test, 0, INT64_MAX, 2);
  test.Expect("Out", {2}, {0, INT64_MAX});
}

OP_TEST(linspace, IsExactPastTheIntegersOfADouble, kLongs) {
  Linspace(test, k2To53 + 1, k2To53 + 5, 3);
  test.Expect("Out", {3}, {k2To53 + 1, k2To53 + 3, k2To53 + 5});
}

OP_TEST(linspace, KeepsSmallSteps, kTypes<double>) {
  Linspace(test, 1, 1 + 0x1p-30, 3);
  test.ExpectExactly("Out", {3}, {1, 1 + 0x1p-31, 1 + 0x1p-30});
}

OP_TEST(linspace, HitsBothEnds, kFloat) {
  Linspace(test, -1, 1, 6);
  test.ExpectExactly("Out", {6}, {-1, -0.6, -0.2, 0.2, 0.6, 1});
}

OP_TEST(linspace, RunsToInfinity, kFloatTypes) {
  Linspace(test, 0, INFINITY, 3);
  test.Expect("Out", {3}, {0, INFINITY, INFINITY});
}

OP_TEST(linspace, RefusesAnEndThatDoesNotFit, kLongs) {
  Linspace(test, 0, INFINITY, 3);
  test.ExpectError("Stop inf does not fit in int64");
}

void Range(OpTest& test, Scalar start, Scalar end, Scalar step) {
  test.Input("Start", {1}, {start});
  test.Input("End", {}, {end});
  test.Input("Step", {1}, {step});
}

OP_TEST(range, LeavesOutTheEnd) {
  Range(test, 1, 7, 2);
  test.ExpectExactly("Out", {3}, {1, 3, 5});
}

OP_TEST(range, CountsDown, kNumberTypes - kTypes<uint8_t>) {
  Range(test, 5, -2, -3);
  test.ExpectExactly("Out", {3}, {5, 2, -1});
}

OP_TEST(range, IsEmptyFromItsEnd) {
  Range(test, 3, 3, 5);
  test.Expect("Out", {0}, {});
}

OP_TEST(range, IsEmptyWhenSteppingAway) {
  Range(test, 5, 3, 1);
  test.Expect("Out", {0}, {});
}

OP_TEST(range, RefusesAZeroStep) {
  Range(test, 0, 3, 0);
  test.ExpectError("delta");
}

OP_TEST(range, CountsOddStepsPastADouble, kLongs) {
  Range(test, 0, k2To53 + 2, k2To53 + 1);
  test.Expect("Out", {2}, {0, k2To53 + 1});
}

OP_TEST(range, CountsOddEndsPastADouble, kLongs) {
  Range(test, 0, (2 * k2To53) + 1, 2 * k2To53);
  test.Expect("Out", {2}, {0, 2 * k2To53});
}

OP_TEST(range, SpansAllOfInt64, kLongs) {
  Range(test, INT64_MIN, INT64_MAX, INT64_MAX);
  test.Expect("Out", {3}, {INT64_MIN, -1, INT64_MAX - 1});
}

OP_TEST(range, RefusesACountThatOverflows, kLongs) {
  Range(test, INT64_MIN, INT64_MAX, 1);
  test.ExpectError("overflows");
}

OP_TEST(range, StopsShortOfARoundedEnd, kFloat) {
  Range(test, 0, 0.3, 0.1);
  test.Expect("Out", {3}, {0, 0.1, 0.2});
}

OP_TEST(range, RefusesAnInfiniteEnd, kFloatTypes) {
  Range(test, 0, INFINITY, 1);
  test.ExpectError("End must be finite");
}

}  // namespace
}  // namespace oarlock
