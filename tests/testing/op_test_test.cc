// The kit must catch each kind of fault that it promises to.

#include "oarlock/testing/op_test.h"

#include <gtest/gtest-spi.h>

#include <string>

#include "oarlock/testing/op_case.h"
#include "tests/support/programs.h"

namespace oarlock {
namespace {

class TwiceMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kWideFloatTypes);
    AddInput("X", "").OfType("T");
    AddOutput("Out", "").OfType("T");
    AddAttr<std::string>("fault", "").SetDefault("");
  }
};

class TwiceOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const DDim dims = ctx->GetInputDim("X");
    const bool guesses =
        ctx->Attr<std::string>("fault") == "guess" && !dims.is_known();
    ctx->SetOutputDim("Out", guesses ? DDim{1} : dims);
  }
};

template <typename T>
class TwiceKernel : public OpKernel<T> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    const auto& fault = ctx.Attr<std::string>("fault");
    const T* x = ctx.Input("X")->data<T>();
    T* out = ctx.Output("Out")->data<T>();
    const int64_t count = ctx.Input("X")->numel();
    for (int64_t i = fault == "skip" ? 1 : 0; i < count; ++i) out[i] = 2 * x[i];
    if (fault == "overrun") out[count] = 0;
    if (fault == "underrun") out[-1] = 0;
    if (fault == "clobber") const_cast<T*>(x)[0] = 9;
    if (fault == "drift") out[0] += 1e-4;
  }
};

REGISTER_OPERATOR(twice, TwiceOp, TwiceMaker);
REGISTER_OP_KERNELS(twice, TwiceKernel, kWideFloatTypes);

// What the kit reports of a case, on the float32 kernel.
std::string Report(void (*describe)(OpTest&), const std::string& fault = "") {
  OpCase op_case{.op = GetOp("twice"),
                 .kernel = {DataType::kFloat32, CPUPlace()},
                 .use = {.type = "twice", .attrs = {{"fault", fault}}}};
  OpTest test(&op_case);
  describe(test);
  testing::TestPartResultArray failures;
  {
    const testing::ScopedFakeTestPartResultReporter reporter(&failures);
    try {
      RunOpCase(op_case);
    } catch (const Error& error) {
      return error.what();
    }
  }
  return failures.size() == 0 ? "" : failures.GetTestPartResult(0).message();
}

void Doubles(OpTest& test) {
  test.Input("X", {2}, {0, 1});
  test.Expect("Out", {2}, {0, 2});
}

TEST(OpTestKit, PassesASoundKernel) { EXPECT_EQ(Report(Doubles), ""); }

TEST(OpTestKit, CatchesEachFault) {
  EXPECT_THAT(Report(Doubles, "skip"), HasSubstr("element 0 of output Out"));
  EXPECT_THAT(Report(Doubles, "overrun"), HasSubstr("past the end"));
  EXPECT_THAT(Report(Doubles, "underrun"), HasSubstr("before output Out"));
  EXPECT_THAT(Report(Doubles, "clobber"), HasSubstr("changed input X"));
  EXPECT_THAT(Report(Doubles, "drift"), HasSubstr("but should be 0"));
  EXPECT_THAT(Report(Doubles, "guess"), HasSubstr("[1]"));
}

TEST(OpTestKit, FailsACaseThatChecksNothing) {
  EXPECT_THAT(Report([](OpTest& test) { test.Input("X", {1}, {1}); }),
              HasSubstr("expects nothing"));
}

TEST(OpTestKit, FailsACaseThatWouldRunAnotherKernel) {
  EXPECT_THAT(Report([](OpTest& test) {
                test.Input("X", {1}, {1}, DataType::kFloat64);
                test.Expect("Out", {1}, {2}, DataType::kFloat64);
              }),
              HasSubstr("would run cpu/float64"));
}

TEST(OpTestKit, FailsWhenAnExpectedErrorDoesNotCome) {
  EXPECT_THAT(Report([](OpTest& test) {
                test.Input("X", {1}, {1});
                test.ExpectError("anything");
              }),
              HasSubstr("no error"));
}

TEST(OpTestKit, ListsKernelsThatNoCaseRuns) {
  EXPECT_THAT(KernelsWithoutCases({GetOp("twice")}),
              ElementsAre("twice cpu/float32", "twice cpu/float64"));
}

}  // namespace
}  // namespace oarlock
