// Views, steps in place and concatenation in place, seen by where results lie.

#include <map>
#include <numeric>
#include <string>

#include "oarlock/framework/op_registry.h"
#include "tests/support/programs.h"

namespace oarlock {
namespace {

std::map<std::string, const float*> addresses;

// Notes where X is, and gives its first element.
struct LocateMaker : OpProtoAndCheckerMaker {
  void Make() override {
    AddTypeVar("T", kTypes<float>);
    AddInput("X", "").OfType("T");
    AddOutput("Out", "").OfType("T");
    AddAttr<std::string>("label", "");
    AddComment("For tests.");
  }
};

struct LocateOp : OperatorWithKernel {
  void InferShape(InferShapeContext* ctx) const override {
    ctx->SetOutputDim("Out", {});
  }
};

struct LocateKernel : OpKernel<float> {
  static constexpr DataLayout kLayout = DataLayout::kAnyLayout;

  void Compute(const ExecutionContext& ctx) const override {
    const float* x = addresses[ctx.Attr<std::string>("label")] =
        ctx.Input("X")->data<float>();
    *ctx.Output("Out")->data<float>() = *x;
  }
};

// Notes where its result is: a copy of X.
struct PlacedKernel : OpKernel<float> {
  void Compute(const ExecutionContext& ctx) const override {
    float* out = ctx.Output("Out")->data<float>();
    addresses[ctx.Attr<std::string>("label")] = out;
    std::copy_n(ctx.Input("X")->data<float>(), ctx.Input("X")->numel(), out);
  }
};

REGISTER_OPERATOR(locate, LocateOp, LocateMaker);
REGISTER_OP_CPU_KERNEL(locate, LocateKernel);
REGISTER_OPERATOR(placed, UnchangedShapeOp, LocateMaker);
REGISTER_OP_CPU_KERNEL(placed, PlacedKernel);

constexpr int kCount = 1 << 15;

// Feeds x = 1, 2, 3...
std::vector<Tensor> RunOnLarge(const std::string& body) {
  std::vector<float> values(kCount);
  std::iota(values.begin(), values.end(), 1);
  const Tensor x = Floats(values);
  std::vector<Tensor> results =
      Compile("input x: float32[32768]\n" + body, {.optimize = false})
          .Run({{"x", x}});
  EXPECT_EQ(x.ToVector<float>(), values);
  addresses["x"] = x.data<float>();
  return results;
}

TEST(MemorySharing, AReshapeIsAViewUnlessItIsAnOutput) {
  const auto results = RunOnLarge(R"(
      a = reshape2(X=x, shape=[2, -1])
      b = flatten_contiguous_range(X=a, start_axis=0, stop_axis=1)
      seen = locate(X=b, label="view")
      output seen, b)");
  EXPECT_NE(addresses["view"], addresses["x"]);
  RunOnLarge(R"(
      a = reshape2(X=x, shape=[2, -1])
      b = unsqueeze2(X=a, axes=[0])
      seen = locate(X=b, label="view")
      c = scale(X=b, scale=2)
      d = relu(X=c)
      output seen, d)");
  EXPECT_EQ(addresses["view"], addresses["x"]);
}

TEST(MemorySharing, AnElementwiseStepOverwritesAnInputThatDies) {
  const auto results = RunOnLarge(R"(
      a = placed(X=x, label="before")
      view = reshape2(X=a, shape=[2, -1])
      b = elementwise_add(X=view, Y=view)
      seen = locate(X=b, label="after")
      output seen)");
  EXPECT_EQ(addresses["after"], addresses["before"]);
  EXPECT_EQ(results[0].at(0), 2.0);
}

TEST(MemorySharing, AViewKeepsWhatItShowsFromBeingOverwritten) {
  const auto results = RunOnLarge(R"(
      a = placed(X=x, label="before")
      view = reshape2(X=a, shape=[2, -1])
      b = scale(X=a, scale=2)
      doubled = locate(X=b, label="after")
      kept = locate(X=view, label="view")
      output doubled, kept)");
  EXPECT_EQ(results[0].at(0), 2.0);
  EXPECT_EQ(results[1].at(0), 1.0);
}

TEST(MemorySharing, PartsAreWrittenWhereTheyAreJoined) {
  RunOnLarge(R"(
      a = placed(X=x, label="first")
      b = placed(X=x, label="second")
      whole = concat(X=[a, x, b])
      seen = locate(X=whole, label="whole")
      output seen)");
  EXPECT_EQ(addresses["first"], addresses["whole"]);
  EXPECT_EQ(addresses["second"], addresses["whole"] + (2 * kCount));
}

}  // namespace
}  // namespace oarlock
