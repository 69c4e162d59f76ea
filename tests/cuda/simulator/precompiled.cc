// In place of precompiled.cu: the same bodies, on one thread.

#include "oarlock/cuda/precompiled.h"

#include <array>
#include <cstring>

#include "oarlock/kernels/cuda/launch.h"
#include "tests/cuda/simulator/simulator.h"

namespace oarlock::cuda {
namespace {

// The threads of a block take each step in turn.
template <typename Registers>
struct TileThreads {
  template <typename Work>
  void InStep(const Work& work) {
    for (int thread = std::ssize(registers) - 1; thread >= 0; --thread) {
      work(thread, registers[thread]);
    }
  }

  std::array<Registers, kernels::internal::kBlockThreads> registers;
};

template <typename Body>
void Run(unsigned /*blocks*/, unsigned /*threads*/, int64_t count,
         const void* argument) {
  const Body& body = *static_cast<const Body*>(argument);
  // Backward, since no index may count on another.
  for (int64_t i = count - 1; i >= 0; --i) {
    if constexpr (TileBody<Body>) {
      TileThreads<typename Body::Registers> block = {};
      // NaN shows a read of what no thread has stored.
      typename Body::Shared shared;
      std::memset(&shared, 0xFF, sizeof(shared));
      body(block, shared, static_cast<int>(i));
    } else if constexpr (requires { body(i); }) {
      body(i);
    } else {
      body(Solo(), i);
    }
  }
}

struct Kernels {
  template <typename Body>
  static BodyKernels Of() {
    static_assert(std::is_trivially_copyable_v<Body>);
    static constexpr simulator::Kernel kKernel = {sizeof(Body), &Run<Body>};
    return {&kKernel, &kKernel};
  }
};

}  // namespace

const KernelTable& PrecompiledKernels() {
  static const auto* const table = new KernelTable(TabulateBodies<Kernels>());
  return *table;
}

}  // namespace oarlock::cuda
