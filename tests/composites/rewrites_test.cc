#include <array>
#include <cmath>
#include <numbers>

#include "oarlock/framework/compile/optimization.h"
#include "oarlock/operators/composite.h"
#include "oarlock/operators/elementwise.h"
#include "oarlock/testing/op_check.h"
#include "tests/support/programs.h"

namespace oarlock {
namespace {

using testing::IsEmpty;

// sin(X) * gain - Y, with a kernel.
struct Wave {
  static void AddAttrs(OpProtoAndCheckerMaker& maker) {
    maker.AddAttr<float>("gain", "A factor.").SetDefault(2);
  }
  explicit Wave(const OpContext& ctx) : gain(ctx.Attr<float>("gain")) {}
  float operator()(float x, float y) const { return (std::sin(x) * gain) - y; }

  float gain;
};
REGISTER_ELEMENTWISE_OP(wave, Wave, "A wave.", float);
REGISTER_OP_DEFINITION(wave,
                       [](const OpContext& ctx, const Expr& x, const Expr& y) {
                         return (Apply("sin", x) * ctx.Attr<float>("gain")) - y;
                       });

Expr GatedHalves(const Expr& x) {
  const auto parts = ApplyForResults(
      "split", {{"X", x}}, {{"axis", -1}, {"num", 2}}, {"Out", "Out"});
  return Apply("silu", parts[0]) * parts[1] / 4;
}
// Replacements that differ from their patterns show where they went.
REGISTER_REWRITE(gated_halves, GatedHalves,
                 [](const Expr& x) { return Apply("atan", GatedHalves(x)); });

std::array<Expr, 2> SumAndCosine(const Expr& x, const Expr& y) {
  const Expr sum = x + y;
  return {sum, Apply("cos", sum)};
}
std::array<Expr, 2> SumAndShiftedSine(const Expr& x, const Expr& y) {
  return {y + x, Apply("sin", y + x + (std::numbers::pi / 2))};
}
REGISTER_REWRITE(sum_and_cosine, SumAndCosine, SumAndShiftedSine);

REGISTER_REWRITE(
    tan_of_gelu, [](const Expr& x) { return Apply("tan", Apply("gelu", x)); },
    [](const Expr& x) { return Apply("asinh", x); });

Expr WideSinh(const Expr& x) {
  const Expr wide = Apply("cast", x, {{"out_dtype", DataType::kFloat32}});
  return Apply("cast", Apply("sinh", wide), {{"out_dtype", x.dtype()}});
}
REGISTER_REWRITE(wide_sinh, WideSinh,
                 [](const Expr& x) { return Apply("cosh", x); });

// Which rewrites fire.
std::string Fired(const std::string& text) {
  std::vector<PassReport> reports;
  Optimize(ParseProgram(text), {}, &reports);
  std::string fired;
  for (const PassReport& report : reports) {
    for (const auto& [note, count] : report.notes) {
      fired += note.substr(note.rfind(' ') + 1);
    }
  }
  return fired;
}

const std::string kTwoInputs = "input x: float32[2]\ninput y: float32[2]\n";

TEST(Rewrites, FindAKernelsDefinitionWithItsAttribute) {
  for (const char* product :
       {"p = elementwise_mul(X=s, Y=k)", "p = elementwise_mul(X=k, Y=s)",
        "p = scale(X=s, scale=0.25)"}) {
    const std::string text =
        kTwoInputs + "const k: float32[] = 0.25\ns = sin(X=x)\n" + product +
        "\nz = elementwise_sub(X=p, Y=y)\noutput z";
    const CompiledProgram program = Compile(text);
    EXPECT_THAT(StepsOf(program), ElementsAre("wave cpu/float32"));
    EXPECT_FLOAT_EQ(
        program.Run({{"x", Floats({1, 0})}, {"y", Floats({3, 0})}})[0]
            .ToVector<float>()[0],
        (0.84147098 / 4) - 3);
    EXPECT_EQ(StepsOf(Compile(text, {.optimize = false})).size(), 3);
  }
}

TEST(Rewrites, LeaveWhatDiffers) {
  const std::string scaled = "s = sin(X=x)\np = scale(X=s, scale=3)\n";
  EXPECT_EQ(
      Fired(kTwoInputs + scaled + "z = elementwise_sub(X=p, Y=y)\noutput z"),
      "wave");
  EXPECT_EQ(
      Fired(kTwoInputs + scaled + "z = elementwise_sub(X=y, Y=p)\noutput z"),
      "");
  EXPECT_EQ(
      Fired(kTwoInputs + scaled + "z = elementwise_sub(X=p, Y=y)\noutput z, s"),
      "");
  EXPECT_EQ(
      Fired(kTwoInputs + scaled + "z = elementwise_sub(X=p, Y=s)\noutput z"),
      "");
  // It has no kernel for this dtype.
  EXPECT_EQ(Fired("input x: float64[2]\n" + scaled +
                  "z = elementwise_sub(X=p, Y=x)\noutput z"),
            "");
}

TEST(Rewrites, SeeThroughOtherSpellings) {
  const auto program = [](int start, const char* factor) {
    return "input x: float32[n, 4, 6]\n"
           "a = slice(Input=x, axes=[2], starts=[" +
           std::to_string(start) + "], ends=[" + std::to_string(start + 3) +
           "])\n"
           "b = strided_slice(Input=x, axes=[-1], starts=[-3], ends=[99], "
           "strides=[1])\n"
           "s = sigmoid(X=a)\ng = elementwise_mul(X=s, Y=a)\np = "
           "elementwise_mul(X=b, Y=g)\n"
           "z = scale(X=p, scale=" +
           factor + ")\noutput z";
  };
  EXPECT_EQ(Fired(program(0, "0.25")), "gated_halves");
  EXPECT_EQ(Fired(program(1, "0.25")), "");
  EXPECT_EQ(Fired(program(0, "0.2501")), "");
}

TEST(Rewrites, KeepTheirCastsForHalves) {
  EXPECT_EQ(Fired(R"(input x: bfloat16[8]
                     w = cast(X=x, out_dtype=float32)
                     s = sinh(X=w)
                     y = cast(X=s, out_dtype=bfloat16)
                     output y)"),
            "wide_sinh");
}

TEST(Rewrites, GiveSeveralResults) {
  const std::string sum = kTwoInputs + "s = elementwise_add(X=x, Y=y)\n";
  EXPECT_EQ(Fired(sum + "c = cos(X=s)\nr = relu(X=s)\noutput c, r"),
            "sum_and_cosine");
  // The sum is needed before the place where both would be computed.
  EXPECT_EQ(Fired(sum + "r = relu(X=s)\nc = cos(X=s)\noutput c, r"), "");
}

TEST(Rewrites, FollowTheBuiltInRecognisers) {
  EXPECT_EQ(Fired(R"(input x: float32[8]
                     a = scale(X=x, scale=0.70710678)
                     e = erf(X=a)
                     h = scale(X=e, scale=0.5, bias=0.5)
                     g = elementwise_mul(X=x, Y=h)
                     y = tan(X=g)
                     output y)"),
            "tan_of_gelu");
}

std::vector<std::string> FailedClaimsOf(const char* type) {
  std::vector<std::string> failed;
  for (const CheckResult& result :
       CheckOp(type, std::nullopt, [](const Trial&) {}, kTypes<float>)) {
    if (!result.failure.empty()) {
      failed.push_back(result.claim + ": " + result.failure);
    }
  }
  return failed;
}

TEST(CheckOp, RunsBothSidesOfARewrite) {
  EXPECT_THAT(FailedClaimsOf("wave"), IsEmpty());
  EXPECT_THAT(FailedClaimsOf("sum_and_cosine"), IsEmpty());
  EXPECT_THAT(
      FailedClaimsOf("gated_halves"),
      testing::Contains(HasSubstr("the replacement agrees with the pattern")));
}

}  // namespace
}  // namespace oarlock
