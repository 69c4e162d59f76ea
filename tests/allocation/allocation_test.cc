// A program of its own, since it watches every allocation in the process.

#include <dlfcn.h>
#include <malloc.h>

#include <atomic>
#include <cstdlib>
#include <filesystem>

#include "tests/support/programs.h"

namespace {

std::atomic<int64_t> allocations = 0;

template <typename Function>
Function* Next(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

}  // namespace

// NOLINTBEGIN(readability-*): these stand in for the C library's.
extern "C" void* malloc(size_t bytes) noexcept {
  static auto* const next = Next<void*(size_t)>("malloc");
  ++allocations;
  return next(bytes);
}

extern "C" int posix_memalign(void** block, size_t alignment,
                              size_t bytes) noexcept {
  static auto* const next = Next<int(void**, size_t, size_t)>("posix_memalign");
  ++allocations;
  return next(block, alignment, bytes);
}
// NOLINTEND(readability-*)

namespace oarlock {
namespace {

void ExpectNoAllocations(const Program& program, const Scope& feeds) {
  for (const int threads : {1, 2}) {
    for (const bool optimize : {false, true}) {
      Runner runner(Executor({.threads = threads, .optimize = optimize})
                        .Compile(program));
      std::vector<Tensor> outputs;
      const int64_t at_start = allocations;
      runner.Run(feeds, &outputs);
      const int64_t after_first = allocations;
      for (int run = 0; run < 3; ++run) runner.Run(feeds, &outputs);
      EXPECT_EQ(allocations - after_first, 0);
      EXPECT_GT(after_first, at_start) << "allocations are not being counted";
    }
  }
}

TEST(RunsAfterTheFirst, DoNotAllocate) {
  ExpectNoAllocations(
      ParseProgram(R"(
      input x: float32[n, 4, 64, 64]
      input w: float32[4, 4, 3, 3]
      input count: int64[1]
      a = conv2d(Input=x, Filter=w)
      b = scale(X=a, scale=2)
      c = concat(X=[a, b], axis=1)
      d = softmax(X=c, axis=1)
      wide = cast(X=d, out_dtype=float64)
      product = matmul_v2(X=wide, Y=wide)
      twice = elementwise_add(X=count, Y=count)
      ones = fill_constant(ShapeTensor=twice, value=1)
      noise = uniform_random(shape=[8])
      output product, ones, noise)"),
      {{"x", Floats(std::vector<float>(4 * 64 * 64)).Resize({1, 4, 64, 64})},
       {"w", Floats(std::vector<float>(144)).Resize({4, 4, 3, 3})},
       {"count", Ints({5})}});
}

TEST(RunsAfterTheFirst, DoNotAllocateInPublishedModels) {
  const char* models = std::getenv("OARLOCK_MODELS");
  if (models == nullptr) GTEST_SKIP() << "OARLOCK_MODELS is not set";
  for (const char* name :
       {"ppocr_mobile_v2_cls", "ppocr_v3_det", "facemask_ssd_fluid",
        "mtcnn_rnet_fluid", "fit_a_line_fluid"}) {
    SCOPED_TRACE(name);
    const std::filesystem::path folder = std::filesystem::path(models) / name;
    const Program program = LoadProgram(folder);
    ExpectNoAllocations(program,
                        {{program.inputs[0], ReadNpy(folder / "input_0.npy")}});
  }
}

TEST(RunsAtChangingSizes, NeedNoMoreMemoryThanTheLargest) {
  const CompiledProgram program = Compile(R"(
      input x: float32[1, 16, 12, width]
      input w: float32[16, 16, 3, 3]
      a = conv2d(Input=x, Filter=w, paddings=[1, 1])
      b = swish(X=a)
      c = concat(X=[b, x], axis=1)
      y = pool2d(X=c, pooling_type="max", ksize=[2, 2])
      output y)");
  const auto zeros = [](const DDim& dims) {
    return Tensor::FromVector(dims, std::vector<float>(dims.numel()));
  };
  Runner runner(program);
  std::vector<Tensor> outputs;
  const auto bytes_after = [&](int width) {
    runner.Run(std::vector{zeros({1, 16, 12, width}), zeros({16, 16, 3, 3})},
               &outputs);
    const struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
  };
  // The allocator keeps some small blocks at hand.
  const size_t bound = bytes_after(400) + (64 << 10);
  for (int run = 0; run < 1000; ++run) {
    ASSERT_LE(bytes_after(2 + (run * 137 % 399)), bound);
  }
}

}  // namespace
}  // namespace oarlock
