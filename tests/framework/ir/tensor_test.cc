#include "oarlock/framework/tensor.h"

#include <sstream>

#include "oarlock/framework/runtime/arena_layout.h"
#include "tests/support/programs.h"

namespace oarlock {
namespace {

TEST(Tensor, HoldsNoDimsOrNoElements) {
  EXPECT_THAT(Tensor::FromValues(DataType::kInt32, {}, {7}).ToVector<int32_t>(),
              ElementsAre(7));
  const Tensor empty(DataType::kFloat32, {2, 0});
  EXPECT_TRUE(empty.IsInitialized());
  EXPECT_EQ(empty.byte_size(), 0);
}

TEST(Tensor, CopiesShareButCopyToDoesNot) {
  Tensor original = Floats({1});
  const Tensor shared = original;
  const Tensor own = original.CopyTo(CPUPlace());
  original.data<float>()[0] = 2;
  EXPECT_EQ(shared.at(0), Scalar(2.0));
  EXPECT_EQ(own.at(0), Scalar(1.0));
}

TEST(Tensor, RefusesMisuse) {
  EXPECT_THAT(ErrorOf([] { Floats({1}).data<double>(); }),
              HasSubstr("float32 was accessed as float64"));
  EXPECT_THAT(ErrorOf([] { Floats({1}).Resize({100}).data<float>(); }),
              HasSubstr("before it had memory"));
  EXPECT_THAT(ErrorOf([] { Tensor(DataType::kInt8, {int64_t{1} << 50}); }),
              HasSubstr("out of memory"));
  EXPECT_THAT(ErrorOf([] { Tensor(DataType::kInt64, {int64_t{1} << 62}); }),
              HasSubstr("overflows"));
  EXPECT_THAT(ErrorOf([] { Tensor::FromValues(DataType::kInt8, {2}, {1}); }),
              HasSubstr("holds 2 values"));
}

TEST(Tensor, ChecksItsLod) {
  Tensor tensor = Floats({1, 2, 3});
  tensor.set_lod({{0, 2}, {0, 1, 3}});
  EXPECT_EQ(tensor.lod().size(), 2);
  EXPECT_THROW(tensor.set_lod({{0, 2}}), Error);
  EXPECT_THROW(tensor.set_lod({{0, 2, 1, 3}}), Error);
}

TEST(Tensor, PrintsInColumns) {
  std::ostringstream out;
  out << Tensor::FromValues(DataType::kFloat32, {2, 2}, {0.1, -2, 30, 4});
  EXPECT_EQ(out.str(), "float32[2, 2]\n[[ 0.1, -2.0],\n [30.0,  4.0]]");
}

TEST(Scope, LooksThroughItsParents) {
  const Scope parent = {{"a", Floats({1})}, {"b", Floats({2})}};
  Scope child = parent.NewScope();
  child.Var("b") = Floats({3});
  EXPECT_EQ(child.FindVar("a")->at(0), Scalar(1.0));
  EXPECT_EQ(child.FindVar("b")->at(0), Scalar(3.0));
  EXPECT_EQ(parent.FindVar("b")->at(0), Scalar(2.0));
  EXPECT_EQ(child.FindVar("c"), nullptr);
}

TEST(Attribute, ConvertsByValue) {
  EXPECT_EQ(Attribute(1).ConvertedLike(false), Attribute(true));
  EXPECT_EQ(Attribute(3.0).ConvertedLike(0), Attribute(3));
  EXPECT_EQ(Attribute(2).ConvertedLike(std::vector<float>()),
            Attribute(std::vector<float>{2}));
  EXPECT_THROW(Attribute(2.5).ConvertedLike(0), Error);
  EXPECT_THROW(Attribute(2).ConvertedLike(false), Error);
  EXPECT_THROW(Attribute(int64_t{1} << 31).ConvertedLike(0), Error);
  EXPECT_THROW(Attribute("1").ConvertedLike(0), Error);
}

TEST(ArenaLayout, ReusesAndJoinsGaps) {
  ArenaLayout layout;
  const int64_t a = layout.Allocate(64);
  const int64_t b = layout.Allocate(1);
  const int64_t c = layout.Allocate(64);
  EXPECT_THAT((std::vector{a, b, c}), ElementsAre(0, 64, 128));
  layout.Free(a, 64);
  layout.Free(b, 1);
  EXPECT_EQ(layout.Allocate(128), 0);
  layout.Free(c, 64);
  EXPECT_EQ(layout.Allocate(128), 128);
  EXPECT_EQ(layout.size(), 256);
}

}  // namespace
}  // namespace oarlock
