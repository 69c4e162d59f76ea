#include "oarlock/operators/custom_op.h"

#include <algorithm>

#include "oarlock/autodiff/eager.h"
#include "oarlock/framework/registry/registry.h"
#include "tests/support/programs.h"

namespace oarlock {
namespace {

void DeclareUnary(OpProtoAndCheckerMaker& maker) {
  maker.AddInput("X", "Any tensor.");
  maker.AddOutput("Out", "The result.");
}

CustomOp Filling(const std::string& type, float value,
                 const std::string& owner) {
  const auto fill = [value](const ExecutionContext& ctx) {
    std::fill_n(ctx.Output("Out")->data<float>(), ctx.Output("Out")->numel(),
                value);
  };
  return {.type = type,
          .declare = DeclareUnary,
          .kernels = {{kTypes<float>, fill}},
          .owner = owner};
}

CompiledProgram CompileUse(const std::string& type,
                           const ExecutorOptions& options = {}) {
  return Compile("input x: float32[2]\ny = " + type + "(X=x)\noutput y",
                 options);
}

float FirstResult(const CompiledProgram& program) {
  return program.Run({{"x", Floats({0, 0})}})[0].ToVector<float>()[0];
}

TEST(RegisterOp, KernelsCarryStateAndOwnersReplaceTheirOwn) {
  RegisterOp(Filling("filling", 1, "first"));
  const CompiledProgram earlier = CompileUse("filling");
  RegisterOp(Filling("filling", 2, "first"));
  EXPECT_THAT([] { RegisterOp(Filling("filling", 3, "second")); },
              ThrowsError("registered twice", "custom_op_test.cc"));
  EXPECT_EQ(FirstResult(earlier), 1);
  EXPECT_EQ(FirstResult(CompileUse("filling")), 2);
}

TEST(RegisterOp, AFaultLeavesNothing) {
  CustomOp op = Filling("faulty", 1, "");
  op.kernels.push_back({kTypes<double>});
  EXPECT_THAT([&] { RegisterOp(op); },
              ThrowsError("faulty", "`compute` or `create`"));
  EXPECT_FALSE(HasOp("faulty"));
}

TEST(RegisterOp, AKernelThatSizesItsOutputKeepsToTheRule) {
  RegisterOp(
      {.type = "misshapen",
       .declare = DeclareUnary,
       .infer_shape =
           [](InferShapeContext* ctx) { ctx->SetOutputDim("Out", {-1, 2}); },
       .kernels = {{kTypes<float>, [](const ExecutionContext& ctx) {
                      *ctx.Output("Out") =
                          Tensor::FromVector<float>({1, 3}, {1, 2, 3});
                    }}}});
  EXPECT_THAT([] { FirstResult(CompileUse("misshapen")); },
              ThrowsError("output Out has shape [1, 3]", "[?, 2]"));
}

TEST(Kernel, AnOutputWithoutAShapeIsNamed) {
  CustomOp op = Filling("unshaped", 1, "");
  op.infer_shape = [](InferShapeContext* /*ctx*/) {};
  RegisterOp(op);
  EXPECT_THAT([] { FirstResult(CompileUse("unshaped")); },
              ThrowsError("did not set the shape of output Out"));
}

TEST(Kernel, ItsEagerCallsHaveTheRunsThreads) {
  RegisterOp(
      {.type = "count_threads",
       .declare = DeclareUnary,
       .kernels = {{kTypes<float>, [](const ExecutionContext& ctx) {
                      std::fill_n(
                          ctx.Output("Out")->data<float>(), 2,
                          ctx.device_context<CPUDeviceContext>().threads());
                    }}}});
  RegisterOp({.type = "calls_another",
              .declare = DeclareUnary,
              .kernels = {{kTypes<float>, [](const ExecutionContext& ctx) {
                             *ctx.Output("Out") = eager::Value(
                                 Apply("count_threads", Expr(*ctx.Input("X"))));
                           }}}});
  for (const int threads : {1, 3}) {
    EXPECT_EQ(FirstResult(CompileUse("calls_another", {.threads = threads})),
              threads);
  }
}

}  // namespace
}  // namespace oarlock
