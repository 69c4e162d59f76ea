// The limits of NVIDIA's libraries, other cards, and other users of the same
// one.

#include <thread>

#include "absl/strings/substitute.h"
#include "tests/cuda/runs/fixture.h"

namespace oarlock {
namespace {

// As it is, while it is recorded, and from the recording.
void ExpectRunsLikeCpu(std::string_view text, const ExecutorOptions& options,
                       int runs = 4) {
  const Program program = ParseProgram(text);
  Runner runner(Executor(options).Compile(program));
  std::vector<Tensor> outputs;
  for (int run = 0; run < runs; ++run) {
    Scope feeds = RandomFeeds(program);
    *feeds.Var("x").data<float>() = static_cast<float>(run);
    runner.Run(feeds, &outputs);
    EXPECT_TRUE(Agree(outputs, Executor().Run(program, feeds)));
  }
}

constexpr const char* kAroundAProduct = R"(
    input x: float32[4, 4]
    a = softmax(X=x)
    b = tanh(X=a)
    c = matmul_v2(X=b, Y=a)
    d = softmax(X=c)
    y = tanh(X=d)
    output y)";

TEST_F(Gpu, BuildsGraphsAroundTheLibrariesCalls) {
  const Calls graphs("cudaGraphLaunch");
  ExpectRunsLikeCpu(kAroundAProduct, kOnGpu);
  // Two in each run but the first.
  graphs.Expect(6);
}

TEST_F(Gpu, MakesNoGraphsIfTold) {
  const Calls graphs("cudaGraphLaunch");
  ExpectRunsLikeCpu(kAroundAProduct,
                    {.place = CUDAPlace(0), .cuda_graphs = CudaGraphs::kOff});
  graphs.Expect(0);
}

TEST_F(Gpu, LetsAnotherThreadWaitForTheDevice) {
  auto* const failed_waits = Simulated<int64_t(bool)>("SimulateAWaitingThread");
  if (failed_waits == nullptr) GTEST_SKIP() << "it needs the simulated GPU";
  failed_waits(true);
  ExpectRunsLikeCpu(kAroundAProduct, kOnGpu);
  EXPECT_EQ(failed_waits(true), 0);
  // A spoilt capture costs us only speed.
  ExpectRunsLikeCpu(kAroundAProduct, {.place = CUDAPlace(0),
                                      .cuda_graphs = CudaGraphs::kCaptured});
  EXPECT_EQ(failed_waits(false), 1);
}

// The simulated one also needs PTX, and has no memory pools.
TEST_F(Gpu, RunsOnASecondCardWithoutTouchingTheFirst) {
  if (ErrorOf([] {
        Tensor(DataType::kBool, {}, CUDAPlace(1));
      }).find("number of GPUs") != std::string::npos) {
    GTEST_SKIP() << "there is one GPU";
  }
  const Calls first("context 0");
  std::thread([] {
    ExpectRunsLikeCpu(kAroundAProduct, {.place = CUDAPlace(1)});
  }).join();
  first.Expect(0);
}

TEST_F(Gpu, MultipliesMoreMatricesThanAGridHolds) {
  ExpectRunsLikeCpu(R"(
      input x: float32[140000, 1, 3]
      input y: float32[140000, 3, 2]
      z = matmul_v2(X=x, Y=y)
      output z)",
                    kOnGpu, 1);
}

TEST_F(Gpu, TakesMoreStepsThanCudnnDoes) {
  ExpectRunsLikeCpu(R"(
      input x: float32[65536, 1, 1]
      const w: float32[3, 1] = [0.5, -1, 1]
      a = tanh(X=x)
      y, last = rnn(Input=a, WeightList=[w, w, w, w], mode="GRU", hidden_size=1, is_bidirec=true)
      z = tanh(X=y)
      output z, last)",
                    kOnGpu, 3);
}

TEST_F(Gpu, ReportsAZeroDivisorInAChainToo) {
  for (const char* type : {"div", "floordiv", "mod"}) {
    Runner runner(Compile(absl::Substitute(R"(
        input x: int64[3]
        a = elementwise_$0(X=x, Y=x)
        y = elementwise_mul(X=a, Y=x)
        output y)",
                                           type),
                          kOnGpu));
    std::vector<Tensor> outputs;
    EXPECT_THAT([&] { runner.Run({{"x", Ints({1, 0, 2})}}, &outputs); },
                ThrowsError("integer division by zero"));
    EXPECT_NO_THROW(runner.Run({{"x", Ints({1, 3, 2})}}, &outputs));
  }
}

TEST_F(Gpu, LeavesQuantisingAndArraysToTheCpuVisibly) {
  const char* text = R"(
      input x: float32[4, 4]
      a = softmax(X=x)
      codes, scale, zero = dynamic_quantize(X=a)
      b = cast(X=codes, out_dtype=float32)
      items = array_of(X=[a, b])
      c = array_to_tensor(Array=items)
      y = tanh(X=c)
      output y)";
  EXPECT_THAT(Fallbacks(ParseProgram(text), kOnGpu),
              testing::IsSupersetOf(
                  {HasSubstr("dynamic_quantize"), HasSubstr("array_of")}));
  ExpectRunsLikeCpu(text, kOnGpu);
}

}  // namespace
}  // namespace oarlock
