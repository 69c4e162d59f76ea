#include <gtest/gtest.h>

#include "oarlock/framework/executor.h"
#include "oarlock/testing/op_test.h"
#include "tests/operators/constants.h"
#include "tests/operators/inference_helpers.h"

namespace oarlock {
namespace {

DDim Resized(DDim dims, int axis, int size) {
  dims[axis] = size;
  return dims;
}

// The elements whose index on `axis` is from `first` up to `first + size`.
std::vector<double> Part(const std::vector<double>& whole, const DDim& dims,
                         int axis, int first, int size) {
  const int64_t stride = RowMajorStrides(dims)[axis];
  std::vector<double> part;
  for (int64_t i = 0; i < std::ssize(whole); ++i) {
    const int64_t index = i / stride % dims[axis];
    if (index >= first && index < first + size) part.push_back(whole[i]);
  }
  return part;
}

void JoinThree(OpTest& test, const DDim& dims, int axis) {
  const std::vector<int> sizes = {2, 0, static_cast<int>(dims[axis]) - 2};
  std::vector<std::vector<double>> parts;
  for (const int size : sizes) {
    parts.push_back(
        test.RandomInput("X", Resized(dims, axis, size), -100, 100));
  }
  test.Attr("axis", axis);
  test.ExpectThat("Out", dims, [=](const std::vector<double>& out) {
    EXPECT_EQ(Part(out, dims, axis, 0, 2), parts[0]);
    EXPECT_EQ(Part(out, dims, axis, 2, sizes[2]), parts[2]);
  });
}

OP_TEST(concat, JoinsBatches, kFloat) { JoinThree(test, {5, 3, 2, 4}, 0); }
OP_TEST(concat, JoinsChannels) { JoinThree(test, {2, 5, 3, 4}, 1); }
OP_TEST(concat, JoinsRows, kFloat) { JoinThree(test, {2, 3, 5, 4}, 2); }
OP_TEST(concat, JoinsColumns, kFloat) { JoinThree(test, {2, 3, 4, 5}, 3); }
OP_TEST(concat, JoinsManyBands, kFloat) { JoinThree(test, {2, 7, 61, 53}, 1); }

OP_TEST(concat, PrefersAxisTensor, kFloat) {
  test.Input("X", {2, 1}, {1, 2});
  test.Input("X", {2, 2}, {3, 4, 5, 6});
  test.Input("AxisTensor", {1}, {-1}, DataType::kInt32);
  test.Expect("Out", {2, 3}, {1, 3, 4, 2, 5, 6});
}

OP_TEST(concat, JoinsSequences, kFloat) {
  test.Input("X", {3}, {1, 2, 3});
  test.SetLoD("X", {{0, 2}, {0, 1, 3}});
  test.Input("X", {2}, {4, 5});
  test.SetLoD("X", {{0, 1}, {0, 2}});
  test.Expect("Out", {5}, {1, 2, 3, 4, 5});
  test.ExpectLoD("Out", {{0, 2, 3}, {0, 1, 3, 5}});
}

OP_TEST(concat, RefusesOtherSizesOffTheAxis, kFloat) {
  test.RandomInput("X", {2, 3});
  test.RandomInput("X", {2, 4});
  test.ExpectError("[2, 3] and [2, 4] cannot be joined along axis 0");
}

OP_TEST(concat, RefusesOtherRanks, kFloat) {
  test.RandomInput("X", {2});
  test.RandomInput("X", {2, 1});
  test.ExpectError("cannot be joined");
}

OP_TEST(concat, RefusesASizeThatOverflows, kTypes<uint8_t>) {
  test.Input("X", {INT64_MAX, 0}, {});
  test.Input("X", {1, 0}, {});
  test.ExpectError("overflows");
}

TEST(Concat, FollowsTheSizesOfEachRun) {
  Program program;
  program.main().vars = {{"a", DataType::kInt32, {-1}},
                         {"b", DataType::kInt32, {-1}}};
  program.main().ops = {Assign("out", "concat", {{"X", {"a", "b"}}})};
  program.inputs = {"a", "b"};
  program.outputs = {"out"};
  Runner runner(Executor().Compile(program));
  std::vector<Tensor> outputs;
  for (const auto& [a, b] : {std::pair(0, 1), {3, 1}, {1, 1}, {2, 3}}) {
    std::vector<int> expected(a, 5);
    expected.resize(a + b, 7);
    runner.Run({{"a", Tensor::FromVector({a}, std::vector<int>(a, 5))},
                {"b", Tensor::FromVector({b}, std::vector<int>(b, 7))}},
               &outputs);
    EXPECT_EQ(outputs[0].ToVector<int>(), expected);
  }
}

void ExpectParts(OpTest& test, const DDim& dims, int axis,
                 const std::vector<int>& sizes) {
  const auto x = test.RandomInput("X", dims, -100, 100);
  int first = 0;
  for (const int size : sizes) {
    test.ExpectExactly("Out", Resized(dims, axis, size),
                       Part(x, dims, axis, first, size));
    first += size;
  }
}

OP_TEST(split, CutsEqualParts) {
  test.Attr("axis", 1);
  test.Attr("num", 3);
  ExpectParts(test, {2, 6, 3, 2}, 1, {2, 2, 2});
}

OP_TEST(split, GivesTheRestToMinusOne, kFloat) {
  test.Attr("axis", -2);
  test.Attr("sections", {1, -1, 0, 2});
  ExpectParts(test, {2, 3, 7, 2}, 2, {1, 4, 0, 2});
}

OP_TEST(split, PrefersTensorsToAttributes, kFloat) {
  test.Attr("sections", {-1, -1});
  test.Input("AxisTensor", {}, {1});
  test.Input("SectionsTensorList", {1}, {-1});
  test.Input("SectionsTensorList", {1}, {3});
  ExpectParts(test, {2, 4}, 1, {1, 3});
}

OP_TEST(split, RefusesUnequalParts, kFloat) {
  test.Attr("num", 2);
  ExpectParts(test, {3}, 0, {1, 2});
  test.ExpectError("size 3 has no 2 equal parts");
}

OP_TEST(split, RefusesSectionsOfAnotherSum, kFloat) {
  test.Attr("sections", {4, -1});
  ExpectParts(test, {3}, 0, {1, 2});
  test.ExpectError("add up to 4, but the axis has size 3");
}

OP_TEST(split, RefusesMorePartsThanAreNamed, kFloat) {
  test.Attr("num", INT32_MAX);
  test.Input("X", {0}, {});
  test.ExpectError("2147483647 parts; the most is");
}

OP_TEST(split, NeedsNumOrSections, kFloat) {
  test.RandomInput("X", {2});
  test.ExpectError("either num or sections");
}

}  // namespace
}  // namespace oarlock
