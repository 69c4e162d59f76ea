#include "oarlock/autodiff/eager.h"

#include <thread>

#include "tests/support/programs.h"

namespace oarlock {
namespace {

Expr Leaf(const std::vector<float>& values) {
  return eager::ToTensor(Floats(values), /*stop_gradient=*/false);
}

std::vector<float> Elements(const Expr& x) {
  return eager::Value(x).ToVector<float>();
}

TEST(Eager, RunsEachCallAtOnce) {
  const Expr x = eager::ToTensor(Floats({1, -2}));
  const Expr first = Apply("scale", x, {{"scale", 2}});
  EXPECT_THAT(Elements(Apply("scale", x, {{"scale", 3}})), ElementsAre(3, -6));
  EXPECT_THAT(Elements(Apply("scale", first, {{"scale", 2}})),
              ElementsAre(4, -8));
  EXPECT_THAT(Elements(first), ElementsAre(2, -4));
  EXPECT_THAT(Elements((1 - x) / 2), ElementsAre(0, 1.5));
  EXPECT_TRUE(eager::StopsGradient(first));
}

TEST(Eager, FollowsShapesThatDependOnValues) {
  const Expr x = Leaf({1, 2, 3, 4});
  for (const int64_t rows : {1, 2, 4}) {
    const Expr shape(Ints({rows, -1}));
    EXPECT_EQ(Apply("reshape2", {{"X", x}, {"Shape", shape}}).dims(),
              (DDim{rows, 4 / rows}));
  }
}

TEST(Eager, AddsToGradientsUntilTheyAreCleared) {
  const Expr x = Leaf({2, 3});
  const Expr loss = (x * x) + x;
  EXPECT_FALSE(eager::Grad(x));
  eager::Backward(loss);
  EXPECT_THAT(Elements(eager::Grad(x)), ElementsAre(5, 7));
  eager::Backward(loss, Expr(Floats({1, 10})));
  EXPECT_THAT(Elements(eager::Grad(x)), ElementsAre(10, 77));
  eager::SetGrad(x, {});
  EXPECT_FALSE(eager::Grad(x));
}

TEST(Eager, GivesZerosForAResultThatIsNotUsed) {
  const Expr x = Leaf({2, 3});
  const auto parts =
      ApplyForResults("split", {{"X", x}}, {{"num", 2}}, {"Out", "Out"});
  eager::Backward(parts[1] * 4);
  EXPECT_THAT(Elements(eager::Grad(x)), ElementsAre(0, 4));
}

TEST(Eager, DifferentiatesAGradient) {
  const Expr x = Leaf({2, 3});
  const Expr slope = eager::Gradients(x * x * x, {x})[0];
  EXPECT_THAT(Elements(slope), ElementsAre(12, 27));
  EXPECT_THAT(Elements(eager::Gradients(slope, {x})[0]), ElementsAre(12, 18));
  EXPECT_FALSE(eager::Grad(x));
}

TEST(Eager, KeepsOnlyItsOwnThreadOffTheTape) {
  const Expr x = Leaf({2});
  const eager::NoGrad off_the_tape;
  EXPECT_THAT([&] { eager::Backward(x * 2); }, ThrowsError("stop_gradient"));
  std::thread([&] { eager::Backward(x * 2); }).join();
  EXPECT_THAT(Elements(eager::Grad(x)), ElementsAre(2));
}

TEST(Eager, TakesATapeLongerThanTheStackIsDeep) {
  const Expr x = Leaf({0});
  Expr sum = x;
  for (int i = 0; i < 100'000; ++i) sum = sum + x;
  eager::Backward(sum);
  EXPECT_THAT(Elements(eager::Grad(x)), ElementsAre(100'001));
}

TEST(Eager, RefusesToGoBackThroughAValueThatHasChanged) {
  const Expr x = Leaf({2});
  const Expr loss = x * x;
  eager::SetValue(x, Floats({3}));
  EXPECT_THAT([&] { eager::Backward(loss); },
              ThrowsError("elementwise_mul", "new value"));
  EXPECT_FALSE(eager::Grad(x));
  eager::Backward(x * x);
  EXPECT_THAT(Elements(eager::Grad(x)), ElementsAre(6));
}

TEST(Eager, NamesWhatIsWrong) {
  const Expr x = Leaf({2, 3});
  EXPECT_THAT([&] { Apply("rellu", x); }, ThrowsError("relu"));
  EXPECT_THAT([&] { x + Leaf({1, 2, 3}); },
              ThrowsError("elementwise_add", "[3]"));
  EXPECT_THAT([&] { eager::Backward(Apply("lgamma", x)); },
              ThrowsError("lgamma", "grad maker"));
  EXPECT_THAT([] { eager::ToTensor(Ints({1}), false); }, ThrowsError("int64"));
  EXPECT_THAT([] { Expr(Ints({1})) * 0.5; }, ThrowsError("0.5 is no int64"));
}

}  // namespace
}  // namespace oarlock
