#include "oarlock/framework/registry.h"

#include "tests/support/programs.h"

namespace oarlock {
namespace {

class CopyMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddInput("X", "");
    AddOutput("Out", "");
  }
};

class MistypedMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override { AddInput("X", "").OfType("T"); }
};

template <typename T>
class IdleKernel : public OpKernel<T> {
 public:
  void Compute(const ExecutionContext& /*ctx*/) const override {}
};

std::string ErrorOfRegistering(const std::function<void()>& registrations) {
  return ErrorOf([&] {
    ApplyPlugin(&registrations, CaptureRegistrations(registrations));
  });
}

std::string ErrorOfOp(const OpDesc& op) {
  Program program = ParseProgram("input x: float32[2]\ninput i: int32[2]");
  program.main().ops = {{"relu", {{"X", {"x"}}}, {{"Out", {"y"}}}}, op};
  return ErrorOf([&] { InferTypes(program); });
}

TEST(Registry, ADuplicateOperatorNamesBothLines) {
  EXPECT_THAT(
      ErrorOfRegistering(
          [] { REGISTER_OPERATOR(relu, UnchangedShapeOp, CopyMaker); }),
      testing::ContainsRegex(
          "operator relu is registered twice: at "
          ".*piecewise_ops.cc:[0-9]+ and at .*registry_test.cc:[0-9]+"));
  EXPECT_THAT(GetOp("relu")->where, HasSubstr("piecewise_ops.cc"));
}

TEST(Registry, ADuplicateKernelNamesBothLines) {
  EXPECT_THAT(
      ErrorOfRegistering(
          [] { REGISTER_OP_CPU_KERNEL(relu, IdleKernel<float>); }),
      testing::ContainsRegex(
          "kernel cpu/float32 of relu is registered twice: at "
          ".*piecewise_ops.cc:[0-9]+ and at .*registry_test.cc:[0-9]+"));
}

TEST(Registry, AFaultUndoesAllThatCameWithIt) {
  EXPECT_THAT(ErrorOfRegistering([] {
                REGISTER_OPERATOR(sound_op, UnchangedShapeOp, CopyMaker);
                REGISTER_OPERATOR(mistyped_op, UnchangedShapeOp, MistypedMaker);
              }),
              AllOf(HasSubstr("the maker of mistyped_op"),
                    HasSubstr("no type variable 'T'")));
  EXPECT_FALSE(HasOp("sound_op"));
}

TEST(Registry, AKernelNeedsAnOperator) {
  EXPECT_THAT(ErrorOfRegistering([] {
                REGISTER_OP_CPU_KERNEL(no_such_op, IdleKernel<float>);
              }),
              HasSubstr("has no REGISTER_OPERATOR"));
}

TEST(Registry, OnlyAnOperatorsOwnerGivesItVersions) {
  EXPECT_THAT(ErrorOfRegistering([] { REGISTER_OP_VERSION(relu); }),
              HasSubstr("a version to relu, which is defined elsewhere"));
}

TEST(Registry, RefusesANameInQuotes) {
  EXPECT_THAT(ErrorOfRegistering([] {
                REGISTER_OPERATOR("copy", UnchangedShapeOp, CopyMaker);
              }),
              HasSubstr("without quotes"));
}

TEST(Registry, SuggestsTheNearestName) {
  const VariableNameMap x = {{"X", {"x"}}};
  const VariableNameMap out = {{"Out", {"z"}}};
  EXPECT_EQ(ErrorOfOp({"sofmax", x, out}),
            "operator 1: unknown operator 'sofmax'; did you mean 'softmax'?");
  EXPECT_EQ(ErrorOfOp({"softmax", x, out, {{"axes", 0}}}),
            "operator 1: softmax: no attribute 'axes'; did you mean 'axis'?");
  EXPECT_EQ(ErrorOfOp({"softmax", {{"x", {"x"}}}, out}),
            "operator 1: softmax: no input 'x'; did you mean 'X'?");
}

TEST(Registry, TheMakerAloneYieldsTheChecks) {
  const VariableNameMap out = {{"Out", {"z"}}};
  EXPECT_THAT(ErrorOfOp({"softmax", {}, out}),
              HasSubstr("input X is required"));
  EXPECT_THAT(ErrorOfOp({"softmax", {{"X", {"x"}}}}),
              HasSubstr("output Out is required"));
  EXPECT_THAT(ErrorOfOp({"softmax", {{"X", {"x", "y"}}}, out}),
              HasSubstr("takes one tensor"));
  EXPECT_THAT(
      ErrorOfOp({"softmax", {{"X", {"i"}}}, out}),
      HasSubstr("input X is int32, but must be one of float16, bfloat16"));
  EXPECT_THAT(ErrorOfOp({"softmax", {{"X", {"x"}}}, out, {{"axis", "last"}}}),
              HasSubstr("attribute 'axis': expected int, got \"last\""));
  EXPECT_THAT(ErrorOfOp({"hard_swish", {{"X", {"x"}}}, out, {{"scale", 0}}}),
              HasSubstr("attribute 'scale': must be above 0"));
  EXPECT_THAT(ErrorOfOp({"cast", {{"X", {"x"}}}, out}),
              HasSubstr("'out_dtype' is required"));
}

}  // namespace
}  // namespace oarlock
