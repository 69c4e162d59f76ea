// In place of precompiled.cu: the same bodies, on one thread.

#include "oarlock/cuda/precompiled.h"

#include "oarlock/kernels/cuda/launch.h"
#include "tests/cuda/simulator/simulator.h"

namespace oarlock::cuda {
namespace {

template <typename Body>
void Run(unsigned /*blocks*/, unsigned /*threads*/, int64_t count,
         const void* argument) {
  const Body& body = *static_cast<const Body*>(argument);
  // Backward, since no index may count on another.
  for (int64_t i = count - 1; i >= 0; --i) {
    if constexpr (requires { body(i); }) {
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
