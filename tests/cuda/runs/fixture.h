#ifndef TESTS_CUDA_RUNS_FIXTURE_H_
#define TESTS_CUDA_RUNS_FIXTURE_H_

#include <dlfcn.h>

#include <random>

#include "tests/passes/rewritten.h"
#include "tests/support/gpu.h"

namespace oarlock {

// Null on a real GPU.
template <typename Function>
Function* Simulated(const char* name) {
  return reinterpret_cast<Function*>(
      dlsym(dlopen("liboarlock_cuda.so", RTLD_NOW | RTLD_NOLOAD), name));
}

// Counts the simulated GPU's calls from now on.
class Calls {
 public:
  explicit Calls(const char* function)
      : function_(function), before_(Total()) {}

  static auto* Counter() {
    return Simulated<int64_t(const char*)>("CountSimulatedCalls");
  }
  void Expect(int64_t count) const {
    if (Counter() == nullptr) return;
    EXPECT_EQ(Total() - before_, count) << function_;
  }

 private:
  int64_t Total() const {
    return Counter() == nullptr ? 0 : Counter()(function_);
  }

  const char* function_;
  int64_t before_;
};

class Gpu : public testing::Test {
 protected:
  void SetUp() override {
    if (!HasGpu()) GTEST_SKIP() << "there is no GPU";
  }

  static void ExpectLikeCpu(std::string_view text) {
    const Program program = ParseProgram(text);
    const Scope feeds = RandomFeeds(program);
    EXPECT_THAT(Fallbacks(program, kOnGpu), testing::IsEmpty());
    EXPECT_TRUE(Agree(Executor(kOnGpu).Run(program, feeds),
                      Executor({.optimize = false}).Run(program, feeds)));
  }

  std::mt19937 random{1};
};

}  // namespace oarlock

#endif  // TESTS_CUDA_RUNS_FIXTURE_H_
