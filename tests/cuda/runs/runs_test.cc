// Whole runs on a GPU. What only the simulated one can count is checked there.

#include <numeric>
#include <thread>

#include "absl/strings/substitute.h"
#include "oarlock/operators/elementwise.h"
#include "tests/cuda/runs/fixture.h"
#include "tests/passes/random_program.h"

namespace oarlock {
namespace {

struct Lerp {
  static void AddAttrs(OpProtoAndCheckerMaker& maker) {
    maker.AddAttr<float>("share", "Of Y.");
  }
  explicit Lerp(const OpContext& ctx) : share(ctx.Attr<float>("share")) {}
  float operator()(float x, float y) const { return x + (share * (y - x)); }

  float share;
};
REGISTER_OP_SOURCE(cuda, users_lerp, [](SourceContext& ctx) {
  return "x + " + ctx.Constant(ctx.Attr<float>("share")) + " * (y - x)";
});
REGISTER_ELEMENTWISE_OP(users_lerp, Lerp, "Between X and Y.", float);

struct Same {
  float operator()(float x) const { return x; }
};
REGISTER_ELEMENTWISE_OP(misspelt, Same, "X.", float);
REGISTER_OP_SOURCE(cuda, misspelt, "no_such_function(x)");

constexpr const char* kNetwork = R"(
    input x: float32[?, 3]
    const w: float32[3, 3] = [[1, 2, 3], [0, 1, 0], [-1, 0, 2]]
    a = matmul_v2(X=x, Y=w)
    b = softmax(X=a)
    c = transpose2(X=b, axis=[1, 0])
    flat = reshape2(X=c, shape=[-1])
    y = tanh(X=flat)
    output y)";

TEST_F(Gpu, ReplaysARunWhoseShapesRepeat) {
  Runner runner(Compile(
      kNetwork, {.place = CUDAPlace(0), .cuda_graphs = CudaGraphs::kCaptured}));
  std::vector<Tensor> outputs;
  const auto run = [&](int64_t rows) {
    const Scope feeds = {{"x", RandomFloats({rows, 3}, random)}};
    runner.Run(feeds, &outputs);
    EXPECT_TRUE(Agree(outputs, Compile(kNetwork).Run(feeds)));
  };
  const Calls recordings("cudaStreamBeginCapture");
  for (const int64_t rows : {2, 50, 5}) run(rows);
  recordings.Expect(0);
  run(5);

  const Calls kernels("cudaLaunchKernel");
  const Calls graphs("cudaGraphLaunch");
  const Calls allocations("cudaMallocFromPoolAsync");
  const Calls uploads("upload");
  const Calls downloads("download");
  const Calls waits("cudaStreamSynchronize");
  run(5);
  recordings.Expect(1);
  kernels.Expect(0);
  allocations.Expect(0);
  for (const Calls& once : {graphs, uploads, downloads, waits}) once.Expect(1);
  for (const int64_t rows : {4000, 4000, 4000, 5, 5}) run(rows);
}

TEST_F(Gpu, ReplaysNothingThatChangesOnTheHost) {
  Runner runner(Compile(R"(
      input x: float32[2]
      input factor: float32[1]
      a = softmax(X=x)
      b = scale(X=a, ScaleTensor=factor)
      noise = uniform_random(shape=[2])
      c = concat(X=[b, noise])
      output c)",
                        kOnGpu));
  std::vector<Tensor> outputs;
  std::set<float> noises;
  for (const float factor : {2, 4, 6, 8}) {
    runner.Run({{"x", Floats({1, 1})}, {"factor", Floats({factor})}}, &outputs);
    EXPECT_EQ(outputs[0].data<float>()[0], factor / 2);
    noises.insert(outputs[0].data<float>()[2]);
  }
  EXPECT_GT(noises.size(), 2);
}

TEST_F(Gpu, RecordsAgainWhenALaterSegmentMovesTheArena) {
  const char* text = R"(
      input x: float32[4]
      a = softmax(X=x)
      b = log_softmax(X=a)
      total = reduce_max(X=x, reduce_all=true, keep_dim=true)
      size = cast(X=total, out_dtype=int64)
      ones = constant_of_shape(Shape=size, value=1)
      long = concat(X=[b, ones])
      y = softmax(X=long)
      output y)";
  Runner runner(Compile(text, kOnGpu));
  std::vector<Tensor> outputs;
  for (const float size : {3, 3, 3, 5000, 5000, 5000, 4}) {
    const Scope feeds = {{"x", Floats({size, size - 1, size - 2, size})}};
    runner.Run(feeds, &outputs);
    EXPECT_TRUE(Agree(outputs, Compile(text).Run(feeds)));
  }
}

TEST_F(Gpu, TakesAndGivesTensorsThatAreOnIt) {
  Runner runner(
      Compile(kNetwork, {.place = CUDAPlace(0), .outputs_on_device = true}));
  std::vector<Tensor> kept;
  std::vector<Tensor> expected;
  for (int run = 0; run < 4; ++run) {
    const Tensor x = RandomFloats({7, 3}, random);
    const Scope feeds = {{"x", x.CopyTo(CUDAPlace(0))}};
    const Calls uploads("upload");
    const Calls downloads("download");
    std::vector<Tensor> outputs;
    runner.Run(feeds, &outputs);
    uploads.Expect(0);
    downloads.Expect(0);
    ASSERT_EQ(outputs[0].place(), CUDAPlace(0));
    kept.push_back(outputs[0]);
    // The CPU's program fetches such a feed.
    expected.push_back(Compile(kNetwork).Run(feeds)[0]);
  }
  for (Tensor& output : kept) output = output.CopyTo(CPUPlace());
  EXPECT_TRUE(Agree(kept, expected));
}

TEST_F(Gpu, CopiesMoreThanItsPinnedMemoryHolds) {
  std::vector<int32_t> values(9'000'001);
  std::iota(values.begin(), values.end(), 0);
  const Tensor there =
      Tensor::FromVector({values.size()}, values).CopyTo(CUDAPlace(0));
  EXPECT_TRUE(there.ToVector<int32_t>() == values);
}

TEST_F(Gpu, SurvivesRunningOutOfMemory) {
  Runner runner(Compile(R"(
      input size: int64[1]
      ones = constant_of_shape(Shape=size, value=1)
      y = reduce_sum(X=ones, reduce_all=true)
      output y)",
                        kOnGpu));
  std::vector<Tensor> outputs;
  try {
    runner.Run({{"size", Ints({int64_t{1} << 40})}}, &outputs);
    ADD_FAILURE();
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), ErrorCode::kResourceExhausted) << error.what();
  }
  runner.Run({{"size", Ints({100'000})}}, &outputs);
  EXPECT_EQ(outputs[0].at(0), 100'000.0);
}

TEST_F(Gpu, ReportsABadIndexFromAReplayToo) {
  Runner runner(Compile(R"(
      input ids: int64[2]
      const table: float32[3, 1] = [1, 2, 3]
      rows = lookup_table_v2(W=table, Ids=ids)
      y = scale(X=rows, scale=10)
      output y)",
                        kOnGpu));
  std::vector<Tensor> outputs;
  for (int run = 0; run < 3; ++run) {
    runner.Run({{"ids", Ints({0, 1})}}, &outputs);
  }
  EXPECT_THAT([&] { runner.Run({{"ids", Ints({0, 3})}}, &outputs); },
              ThrowsError("lookup_table_v2", "id 3 is not in [0, 3)"));
  runner.Run({{"ids", Ints({2, 1})}}, &outputs);
  EXPECT_THAT(outputs[0].ToVector<float>(), ElementsAre(30, 20));
}

TEST_F(Gpu, ReportsABadIndexInWorkThatIsDoneAhead) {
  const CompiledProgram program = Compile(R"(
      input x: float32[?, 1]
      const table: float32[3, 1] = [1, 2, 3]
      const zero: int64[1] = [0]
      const one: int64[1] = [1]
      count = size(Input=x)
      ids = range(Start=zero, End=count, Step=one)
      rows = lookup_table_v2(W=table, Ids=ids)
      sums = cumsum(X=rows, axis=0)
      y = elementwise_add(X=x, Y=sums)
      output y)",
                                          kOnGpu);
  EXPECT_THAT([&] { program.Run({{"x", RandomFloats({4, 1}, random)}}); },
              ThrowsError("id 3 is not in [0, 3)"));
}

TEST_F(Gpu, LetsMemoryOutliveTheContextThatGaveIt) {
  const std::shared_ptr<void> block =
      CUDADeviceContext(0).Allocate(sizeof(int));
  const int sent = 7;
  int back = 0;
  const Calls waits("cudaStreamSynchronize");
  CUDADeviceContext(0).CopyFromHost(&sent, block.get(), sizeof(int));
  // Outside a run, it is there when the call returns.
  waits.Expect(1);
  CUDADeviceContext(0).CopyToHost(block.get(), &back, sizeof(int));
  EXPECT_EQ(back, sent);
}

TEST_F(Gpu, IsSharedByThreads) {
  const CompiledProgram program = Compile(kNetwork, kOnGpu);
  std::vector<std::jthread> threads;
  for (int seed = 0; seed < 4; ++seed) {
    threads.emplace_back([&, seed] {
      std::mt19937 own(seed);
      Runner runner(program);
      std::vector<Tensor> outputs;
      for (int run = 0; run < 30; ++run) {
        const Tensor x = RandomFloats({1 + (run / 3), 3}, own);
        runner.Run({{"x", x.CopyTo(CUDAPlace(0))}}, &outputs);
        EXPECT_TRUE(Agree(outputs, Compile(kNetwork).Run({{"x", x}})));
      }
    });
  }
}

TEST_F(Gpu, UsesTf32OnlyIfAllowed) {
  const Program program = ParseProgram(R"(
      input x: float32[128, 128]
      input y: float32[128, 128]
      z = matmul_v2(X=x, Y=y)
      output z)");
  const Scope feeds = RandomFeeds(program);
  const auto worst = [&](bool allow_tf32) {
    const Tensor exact = Executor().Run(program, feeds)[0];
    const Tensor actual =
        Executor({.place = CUDAPlace(0), .allow_tf32 = allow_tf32})
            .Run(program, feeds)[0];
    float most = 0;
    for (int64_t i = 0; i < exact.numel(); ++i) {
      most = std::max(
          most, std::abs(exact.data<float>()[i] - actual.data<float>()[i]));
    }
    return most;
  };
  EXPECT_LT(worst(false), 1e-4);
  EXPECT_LT(worst(true), 0.1);
  // A real GPU need not take up the offer.
  EXPECT_TRUE(Calls::Counter() == nullptr || worst(true) > 1e-4);
}

TEST_F(Gpu, FusesAUsersOperatorByItsSource) {
  const char* text = R"(
      input x: float32[3, 70]
      input y: float32[70]
      mixed = users_lerp(X=x, Y=y, share=0.25)
      z = sigmoid(X=mixed)
      output z)";
  ExpectLikeCpu(text);
  EXPECT_THAT(StepsOf(Compile(text, kOnGpu)),
              testing::Contains("elementwise_chain cuda/float32"));
}

TEST_F(Gpu, ShowsWhyASourceDoesNotCompile) {
  const CompiledProgram program =
      Compile("input x: float32[1]\ny = misspelt(X=x)\noutput y", kOnGpu);
  EXPECT_THAT([&] { program.Run({{"x", Floats({1})}}); },
              ThrowsError("misspelt", "does not compile", "no_such_function"));
}

TEST_F(Gpu, ReducesLongRowsInParts) {
  ExpectLikeCpu(R"(
      input x: float32[2, 3, 101, 97]
      sum = reduce_sum(X=x, dim=[0, 2, 3])
      most = reduce_max(X=x, reduce_all=true)
      mean = pool2d(X=x, pooling_type="avg", global_pooling=true)
      output sum, most, mean)");
}

// Between them: each width of tile and of load, edges along every axis, and a
// depth that is whole or split.
TEST_F(Gpu, ConvolvesByTiles) {
  for (const auto& [image, filter] :
       {std::pair{DDim{2, 3, 33, 21}, DDim{13, 3, 7, 5}},
        {{1, 8, 130, 110}, {70, 8, 1, 1}},
        {{1, 5, 130, 110}, {70, 5, 2, 1}},
        {{3, 100, 5, 7}, {24, 100, 3, 3}},
        {{1, 67, 9, 9}, {130, 67, 3, 2}},
        {{1, 512, 1, 1}, {16, 512, 1, 1}}}) {
    ExpectLikeCpu("input x: float32" + image.ToString() + "\ninput w: float32" +
                  filter.ToString() + "\ninput b: float32" +
                  DDim{filter[0]}.ToString() + R"(
        a = conv2d(Input=x, Filter=w, strides=[2, 1], paddings=[3, 0, 1, 2],
                   dilations=[1, 2])
        c = conv2d(Input=x, Filter=w, Bias=b, strides=[2, 1],
                   paddings=[3, 0, 1, 2], dilations=[1, 2])
        sum = elementwise_add(X=c, Y=a)
        y = leaky_relu(X=sum)
        output a, y)");
  }
}

// The sum alone is 81,920, which a float16 cannot hold.
TEST_F(Gpu, AddsTheBiasOfHalvesBeforeItRounds) {
  for (const char* type : {"conv2d", "conv2d_transpose"}) {
    for (const auto& [channels, groups] :
         {std::pair{5, 1}, {20, 1}, {8, 1}, {64, 1}, {16, 2}, {20, 4}}) {
      for (const int size : {1, 56}) {
        const CompiledProgram program =
            Compile(absl::Substitute(R"(
            input x: float16[?, $0, ?, ?]
            w = fill_constant(shape=[$0, $1, 1, 1], value=$2, dtype=float16)
            b = fill_constant(shape=[$0], value=-40960, dtype=float16)
            y = $3(Input=x, Filter=w, Bias=b, groups=$4)
            output y)",
                                     channels, channels / groups,
                                     1280 * groups / channels, type, groups),
                    kOnGpu);
        const DDim dims = {2, channels, size, size};
        const Tensor x =
            Tensor::FromVector(dims, std::vector<float16>(dims.numel(), 64));
        EXPECT_TRUE(program.Run({{"x", x}})[0].ToVector<float16>() ==
                    std::vector<float16>(dims.numel(), 40960))
            << type << " of " << dims << " in " << groups;
      }
    }
  }
}

// Query 0 sees no key, and the others none in the first chunks.
TEST_F(Gpu, AttendsInOneStep) {
  for (const int size : {5, 48, 128}) {
    Program program = ParseProgram(
        "input x: float32" + DDim{2, 3, 70, size}.ToString() +
        "\ninput k: float32" + DDim{2, 1, 150, size}.ToString() + R"(
        input mask: float32[70, 150]
        const zero: float32[] = 0
        scores = matmul_v2(X=x, Y=k, trans_y=true)
        lower = scale(X=scores, scale=0.25)
        masked = elementwise_add(X=lower, Y=mask)
        shares = softmax(X=masked)
        bad = isnan_v2(X=shares)
        safe = where(Condition=bad, X=zero, Y=shares)
        mixed = matmul_v2(X=safe, Y=k)
        y = transpose2(X=mixed, axis=[0, 2, 1, 3])
        output y)");
    Scope feeds = RandomFeeds(program);
    float* mask = feeds.Var("mask").data<float>();
    for (int query = 0; query < 70; ++query) {
      std::fill_n(mask + (150 * query), query == 0 ? 150 : 2 * query,
                  -INFINITY);
    }
    const CompiledProgram fused = Executor(kOnGpu).Compile(program);
    EXPECT_THAT(StepsOf(fused),
                testing::Contains("tiled_attention cuda/float32"));
    EXPECT_TRUE(Agree(fused.Run(feeds),
                      Executor({.optimize = false}).Run(program, feeds)));
  }
}

TEST_F(Gpu, MultipliesBatchesThatBroadcastBothWays) {
  ExpectLikeCpu(R"(
      input x: float32[2, 1, 3, 5, 7]
      input y: float32[4, 1, 9, 7]
      z = matmul_v2(X=x, Y=y, trans_y=true)
      output z)");
}

TEST_F(Gpu, AgreesWithTheCpuOnRandomPrograms) {
  for (int seed = 0; seed < 40; ++seed) {
    RandomProgram drawn(seed);
    const Program program = drawn.program();
    const CompiledProgram plain =
        Executor({.optimize = false}).Compile(program);
    Runner runner(Executor(kOnGpu).Compile(program));
    std::vector<Tensor> results;
    // As it is, while it is recorded, and from the recording.
    for (int run = 0; run < 3; ++run) {
      const Scope feeds = drawn.feeds();
      runner.Run(feeds, &results);
      ASSERT_TRUE(Agree(results, plain.Run(feeds))) << "seed " << seed;
    }
  }
}

}  // namespace
}  // namespace oarlock
