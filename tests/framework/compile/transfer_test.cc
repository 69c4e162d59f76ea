// Transfers and fallback, through a device that any machine has.

#include <algorithm>

#include "oarlock/framework/op_registry.h"
#include "tests/support/mirror_device.h"
#include "tests/support/programs.h"

namespace oarlock {
namespace {

class AddToMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kTypes<float>);
    AddInput("X", "").OfType("T");
    AddInput("Y", "Cast to T.");
    AddInput("Like", "").ShapeOnly().AsDispensable();
    AddOutput("Out", "").OfType("T");
  }
};

class AddToOp : public UnchangedShapeOp {
 public:
  OpKernelType GetKernelTypeForVar(
      const std::string& /*var_name*/, const Tensor& tensor,
      const OpKernelType& /*expected*/) const override {
    return {tensor.dtype(), tensor.place(), tensor.layout()};
  }
};

class MirrorAddKernel : public OpKernel<float> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    EXPECT_EQ(ctx.Input("X")->place(), ctx.GetPlace());
    EXPECT_EQ(ctx.Input("Y")->place(), ctx.GetPlace());
    std::vector<float> sum = ctx.Input("X")->ToVector<float>();
    const std::vector<float> y = ctx.Input("Y")->ToVector<float>();
    for (size_t i = 0; i < sum.size(); ++i) sum[i] += y[i];
    ctx.device_context<MirrorDevice>().CopyFromHost(
        sum.data(), ctx.Output("Out")->raw_data(), sum.size() * sizeof(float));
  }
};

REGISTER_DEVICE(MirrorDevice);
REGISTER_OPERATOR(add_to, AddToOp, AddToMaker);
REGISTER_OP_DEVICE_KERNEL(add_to, MirrorDevice, MirrorAddKernel);

const ExecutorOptions kOnMirror = {.place = Place("mirror", 1)};

TEST(Transfers, MoveEachValueOnceAndConstantsAhead) {
  const CompiledProgram program = Compile(R"(
      input x: float32[2]
      const c: float32[2] = [10, 20]
      a = add_to(X=x, Y=x)
      b = add_to(X=a, Y=c)
      output b)",
                                          kOnMirror);
  EXPECT_THAT(StepsOf(program),
              ElementsAre("@copy mirror/float32", "add_to mirror/float32",
                          "@copy mirror/float32", "add_to mirror/float32",
                          "@copy mirror/float32"));
  EXPECT_THAT(program.steps()[2].reason, HasSubstr("when compiling"));
  EXPECT_THAT(program.Run({{"x", Floats({1, 2})}})[0].ToVector<float>(),
              ElementsAre(12, 24));
}

TEST(Transfers, FallBackToTheCpuVisibly) {
  testing::internal::CaptureStderr();
  const CompiledProgram program = Compile(R"(
      input x: float32[2]
      a = add_to(X=x, Y=x)
      b = relu(X=a)
      c = add_to(X=b, Y=a)
      output c)",
                                          kOnMirror);
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              HasSubstr("fall back to the CPU: relu"));
  const StepInfo relu = program.steps()[3];
  EXPECT_TRUE(relu.is_fallback);
  EXPECT_THAT(relu.reason, HasSubstr("no mirror/float32 kernel"));
  EXPECT_THAT(program.Run({{"x", Floats({1, -2})}})[0].ToVector<float>(),
              ElementsAre(4, -4));
}

REGISTER_OP_DEVICE_KERNEL(depthwise_conv2d, MirrorDevice, MirrorAddKernel);

TEST(Transfers, PassesLeaveADeviceTheOperatorsThatItHas) {
  const auto steps = Executor(kOnMirror).Explain(ParseProgram(R"(
      input x: float32[1, 1, 2, 2]
      const w: float32[1, 1, 1, 1] = 2
      a = depthwise_conv2d(Input=x, Filter=w)
      b = relu(X=a)
      c = conv2d(Input=b, Filter=w)
      d = relu(X=c)
      output d)"));
  EXPECT_EQ(std::ranges::count(steps, "depthwise_conv2d", &StepInfo::type), 1);
  EXPECT_EQ(std::ranges::count(steps, "activated_conv2d", &StepInfo::type), 1);
}

TEST(Transfers, CastWhenAskedButNeverAShapeOnlyInput) {
  const CompiledProgram program = Compile(R"(
      input x: float32[2]
      input i: int64[2]
      input like: bool[1]
      y = add_to(X=x, Y=i, Like=like)
      output y)",
                                          kOnMirror);
  EXPECT_THAT(StepsOf(program),
              ElementsAre("@copy mirror/float32", "@cast cpu/float32",
                          "@copy mirror/float32", "add_to mirror/float32",
                          "@copy mirror/float32"));
  const Scope feeds = {
      {"x", Floats({0.5, 0.5})},
      {"i", Ints({1, 2})},
      {"like", Tensor::FromValues(DataType::kBool, {1}, {true})}};
  EXPECT_THAT(program.Run(feeds)[0].ToVector<float>(), ElementsAre(1.5, 2.5));
}

TEST(Transfers, UndoChannelsLastForKernelsThatNeverHeardOfIt) {
  const CompiledProgram program = Compile(R"(
      input x: float32[1, 2, 1, 2]
      pooled = pool2d(X=x, pooling_type="max")
      y = add_to(X=pooled, Y=x)
      output y)",
                                          kOnMirror);
  EXPECT_THAT(program.Run({{"x", Floats({1, 2, 3, 4}).Resize({1, 2, 1, 2})}})[0]
                  .ToVector<float>(),
              ElementsAre(2, 4, 6, 8));
}

}  // namespace
}  // namespace oarlock
