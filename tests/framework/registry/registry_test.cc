#include "oarlock/framework/registry/registry.h"

#include "oarlock/autodiff/gradient.h"
#include "oarlock/framework/registry/resolution.h"
#include "tests/support/files.h"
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

class PreparedIdleKernel : public PreparedKernel<> {
 public:
  Launch Prepare(const ExecutionContext& /*ctx*/) const override {
    return [] {};
  }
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

TEST(Registry, EveryClashSaysHowToReplace) {
  const std::function<void()> clashes[] = {
      [] { REGISTER_OPERATOR(rms_norm, UnchangedShapeOp, CopyMaker); },
      [] { REGISTER_OP_CPU_KERNEL(rms_norm, IdleKernel<float>); },
      [] { REGISTER_OP_CUDA_KERNEL(conv2d, IdleKernel<float>); },
      [] { REGISTER_ELEMENTWISE_GRADIENT(exp, grad); },
      [] {
        REGISTER_PASS(fold_constants, 1, [](Program*, Place) { return false; });
      }};
  for (const auto& clash : clashes) {
    EXPECT_THAT(
        ErrorOfRegistering(clash),
        AllOf(HasSubstr("registered twice: at oarlock/"),
              HasSubstr("registry_test.cc:"), HasSubstr("OARLOCK_REPLACE(")));
  }
}

TEST(Registry, WiderKernelsServeWhatTheMakerDoesNotRefuse) {
  struct Maker : CopyMaker {
    void Make() override {
      CopyMaker::Make();
      RefuseTypes(kTypes<bfloat16, int8_t>, "They are too coarse.");
    }
  };
  const Registrations parts = CaptureRegistrations([] {
    REGISTER_OPERATOR(twice, UnchangedShapeOp, Maker);
    REGISTER_OP_CPU_KERNEL(twice, IdleKernel<float>, IdleKernel<int64_t>);
  });
  EXPECT_EQ(ResolveOp(parts).value().ImplicitTypes(),
            (kTypes<float16, uint8_t, int16_t, uint16_t, uint32_t>));
}

TEST(Registry, ARefusedDtypeIsExplained) {
  const Program program =
      ParseProgram("input x: uint64[1]\ny = range(Start=x, End=x, Step=x)");
  EXPECT_THAT(ErrorOf([&] { InferTypes(program); }),
              HasSubstr("shapes are computed in int64"));
}

TEST(Registry, AReplacementWinsInEitherOrder) {
  Registrations parts = CaptureRegistrations([] {
    REGISTER_OPERATOR(twice, UnchangedShapeOp, CopyMaker);
    REGISTER_OP_CPU_KERNEL(twice, IdleKernel<float>, IdleKernel<int>);
    REGISTER_ELEMENTWISE_GRADIENT(twice, grad);
    OARLOCK_REPLACE(REGISTER_OP_KERNELS(twice, PreparedIdleKernel, float));
    OARLOCK_REPLACE(REGISTER_OP_GRADIENT(twice, nullptr));
  });
  for (int turn = 0; turn < 2; ++turn) {
    const OpInfo op = ResolveOp(parts).value();
    ASSERT_EQ(op.KernelTypes() - op.ImplicitTypes(), (kTypes<float, int>));
    for (const KernelInfo& kernel : op.kernels) {
      EXPECT_EQ(*kernel.create.target<internal::KernelFactory>() ==
                    &internal::CreateKernel<PreparedIdleKernel>,
                kFloatTypes.contains(kernel.key.data_type_));
    }
    EXPECT_FALSE(op.gradient.make);
    std::ranges::reverse(parts);
  }
}

TEST(Registry, TwoReplacementsClash) {
  EXPECT_THAT(
      ErrorOfRegistering([] {
        OARLOCK_REPLACE(REGISTER_OP_CPU_KERNEL(relu, IdleKernel<float>));
        OARLOCK_REPLACE(REGISTER_OP_CPU_KERNEL(relu, IdleKernel<float>));
      }),
      HasSubstr("only one of them may be inside OARLOCK_REPLACE()"));
}

TEST(Registry, TheChangelogListsEveryOperator) {
  const std::string changelog =
      ReadFile(std::filesystem::path(OARLOCK_SOURCE_DIR) / "CHANGELOG.md");
  for (const auto& op : AllOps()) {
    EXPECT_TRUE(!op->is_built_in ||
                changelog.find("`" + op->type + "`") != std::string::npos)
        << op->type;
  }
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
