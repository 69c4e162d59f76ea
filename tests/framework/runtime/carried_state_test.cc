#include <random>
#include <vector>

#include "tests/passes/rewritten.h"

namespace oarlock {
namespace {

constexpr const char* kDecoder = R"(
    input past: float32[1, 2, ?, 8]
    input x: float32[1, 2, ?, 8]
    present = concat(X=[past, x], axis=2)
    scores = matmul_v2(X=x, Y=present, trans_y=true)
    weights = softmax(X=scores)
    y = matmul_v2(X=weights, Y=present)
    output y, present)";

Tensor NoPast() { return Tensor(DataType::kFloat32, {1, 2, 0, 8}); }

TEST(CarriedState, IsAsIfTheCallerFedItBack) {
  Runner runner(Compile(kDecoder));
  runner.Carry("present", "past");
  const CompiledProgram plain = Compile(kDecoder, {.optimize = false});
  std::mt19937 random(1);
  std::vector<Tensor> outputs;
  for (int text = 0; text < 2; ++text) {
    Tensor past = NoPast();
    for (int step = 0; step < 70; ++step) {
      const Tensor x = RandomFloats({1, 2, step % 9 == 0 ? 5 : 1, 8}, random);
      Scope feeds = {{"x", x}};
      if (step == 0) feeds.Var("past") = past;
      runner.Run(feeds, &outputs);
      const std::vector<Tensor> expected =
          plain.Run({{"x", x}, {"past", past}});
      ASSERT_TRUE(Agree({outputs[0], runner.Carried("past")}, expected))
          << step;
      EXPECT_FALSE(outputs[1].IsInitialized());
      past = expected[1];
    }
  }
}

TEST(CarriedState, OutlivesARunThatFails) {
  Runner runner(Compile(R"(
      input total: int64[1]
      input x: int64[1]
      part = elementwise_floordiv(X=total, Y=x)
      next = elementwise_add(X=total, Y=part)
      output next)"));
  runner.Carry("next", "total");
  std::vector<Tensor> outputs;
  runner.Run({{"total", Ints({8})}, {"x", Ints({2})}}, &outputs);
  EXPECT_THROW(runner.Run({{"x", Ints({0})}}, &outputs), Error);
  runner.Run({{"x", Ints({3})}}, &outputs);
  EXPECT_THAT(runner.Carried("total").ToVector<int64_t>(), ElementsAre(16));
}

TEST(CarriedState, NamesWhatIsWrong) {
  Runner runner(Compile(kDecoder));
  EXPECT_THAT([&] { runner.Carry("presnet", "past"); },
              ThrowsError("no output 'presnet'", "present"));
  runner.Carry("present", "past");
  EXPECT_THAT([&] { runner.Carry("y", "past"); },
              ThrowsError("carried already"));
  EXPECT_THAT([&] { runner.Carried("past"); }, ThrowsError("no run has left"));
  std::vector<Tensor> outputs;
  EXPECT_THAT([&] { runner.Run({{"x", NoPast()}}, &outputs); },
              ThrowsError("'past'"));
}

}  // namespace
}  // namespace oarlock
