#include <filesystem>
#include <string>
#include <vector>

#include "tests/support/programs.h"

namespace oarlock {
namespace {

// Each item of `array`, as a list.
std::vector<std::vector<float>> ListsIn(const Tensor& array) {
  std::vector<std::vector<float>> lists;
  for (const Tensor& item : array.items()) {
    lists.push_back(item.ToVector<float>());
  }
  return lists;
}

// Runs `statements` on the array a = [[7, 8], [9]], the item x = [5], and i.
std::vector<Tensor> RunOnArray(const std::string& statements, int64_t i) {
  return Compile(R"(
      input a: array(float32)[?, ?]
      input x: float32[1]
      input i: int64[1]
      )" + statements)
      .Run({{"a", Tensor::FromItems(ArrayOf(DataType::kFloat32),
                                    {Floats({7, 8}), Floats({9})})},
            {"x", Floats({5})},
            {"i", Ints({i})}});
}

using Lists = std::vector<std::vector<float>>;

TEST(TensorArray, WritingLeavesTheOldArrayAsItWas) {
  const std::string write = "b = array_write(Array=a, X=x, I=i)\noutput b, a";
  EXPECT_EQ(ListsIn(RunOnArray(write, 2)[0]), (Lists{{7, 8}, {9}, {5}}));
  const std::vector<Tensor> both = RunOnArray(write, 0);
  EXPECT_EQ(ListsIn(both[0]), (Lists{{5}, {9}}));
  EXPECT_EQ(ListsIn(both[1]), (Lists{{7, 8}, {9}}));
  EXPECT_THAT([&] { RunOnArray(write, 3); }, ThrowsError("no place 3"));
}

TEST(TensorArray, InsertsAndErases) {
  const std::vector<Tensor> results = RunOnArray(R"(
      b = array_write(Array=a, X=x, I=i, inserts=true)
      c = array_erase(Array=a, I=i)
      output b, c)",
                                                 0);
  EXPECT_EQ(ListsIn(results[0]), (Lists{{5}, {7, 8}, {9}}));
  EXPECT_EQ(ListsIn(results[1]), (Lists{{9}}));
}

TEST(TensorArray, ReadsCountsAndJoins) {
  const std::vector<Tensor> results = RunOnArray(R"(
      item = array_read(Array=a, I=i)
      count = array_length(Array=a)
      all, sizes = array_to_tensor(Array=a)
      output item, count, all, sizes)",
                                                 -2);
  EXPECT_THAT(results[0].ToVector<float>(), ElementsAre(7, 8));
  EXPECT_THAT(results[1].ToVector<int64_t>(), ElementsAre(2));
  EXPECT_THAT(results[2].ToVector<float>(), ElementsAre(7, 8, 9));
  EXPECT_THAT(results[3].ToVector<int32_t>(), ElementsAre(2, 1));
}

TEST(TensorArray, AnOptionalHoldsAnItemOrNothing) {
  const std::string read = "y = array_read(Array=o, I=i)\noutput y";
  EXPECT_THAT(RunOnArray("o = array_of(X=[x], optional=true)\n" + read, 0)[0]
                  .ToVector<float>(),
              ElementsAre(5));
  EXPECT_THAT([&] { RunOnArray("o = array_of(optional=true)\n" + read, 0); },
              ThrowsError("holds nothing"));
}

TEST(TensorArray, IsNoTensor) {
  EXPECT_THAT([] { RunOnArray("n = array_length(Array=x)\noutput n", 0); },
              ThrowsError("must be an array"));
  EXPECT_THAT([] { RunOnArray("y = relu(X=a)\noutput y", 0); },
              ThrowsError("array(float32)"));
  EXPECT_THAT(
      [] { RunOnArray("b = array_write(Array=a, X=i, I=i)\noutput b", 0); },
      ThrowsError("cannot hold int64"));
}

// These files stay as they are. In them an array is a tensor of bytes.
TEST(TensorArray, OpensAsRelease02SavedIt) {
  for (const char* name : {"arrays.oar", "arrays.pdmodel"}) {
    const Program program = LoadProgram(
        std::filesystem::path(OARLOCK_SOURCE_DIR "/tests/formats/saved/2") /
        name);
    const std::vector<Tensor> results =
        Executor().Run(program, {{"x", Floats({1, 3})}});
    EXPECT_THAT(results[0].ToVector<float>(), ElementsAre(1, 3, 2, 6, 4, 12));
    EXPECT_THAT(results[1].ToVector<float>(), ElementsAre(4, 12));
  }
}

}  // namespace
}  // namespace oarlock
