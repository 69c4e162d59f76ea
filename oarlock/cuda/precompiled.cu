// Gives each body its threads. This is all the code that only nvcc compiles.

#include <cub/block/block_reduce.cuh>

#include "oarlock/cuda/precompiled.h"
#include "oarlock/kernels/cuda/launch.h"

namespace oarlock::cuda {
namespace {

using kernels::internal::kBlockThreads;

// A team like Solo, made of the threads of a block.
struct Block {
  __device__ static bool is_leader() { return threadIdx.x == 0; }

  template <typename Visit>
  __device__ static void ForEach(int64_t count, const Visit& visit) {
    for (int64_t i = threadIdx.x; i < count; i += kBlockThreads) visit(i);
  }

  template <typename T, typename Term, typename Combine>
  __device__ static T Reduce(int64_t count, T own, const Term& term,
                             const Combine& combine) {
    using Tree = cub::BlockReduce<T, kBlockThreads>;
    __shared__ typename Tree::TempStorage storage;
    __shared__ T shared;
    ForEach(count, [&](int64_t i) { own = combine(own, term(i)); });
    const T result = Tree(storage).Reduce(own, combine);
    if (is_leader()) shared = result;
    __syncthreads();
    own = shared;
    // The next call overwrites the shared memory, so all must have read it.
    __syncthreads();
    return own;
  }
};

template <typename Body>
concept RowBody = !std::is_invocable_v<const Body&, int64_t>;

template <typename Body>
__global__ void ByThreads(int64_t count, const __grid_constant__ Body body) {
  for (int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x; i < count;
       i += int64_t{gridDim.x} * blockDim.x) {
    if constexpr (RowBody<Body>) {
      body(Solo(), i);
    } else {
      body(i);
    }
  }
}

template <typename Body>
__global__ void ByBlocks(int64_t count, const __grid_constant__ Body body) {
  for (int64_t i = blockIdx.x; i < count; i += gridDim.x) body(Block(), i);
}

template <typename Registers>
struct TileThread {
  template <typename Work>
  __device__ void InStep(const Work& work) {
    work(static_cast<int>(threadIdx.x), registers);
    __syncthreads();
  }

  Registers registers;
};

template <typename Body>
__global__ __launch_bounds__(kBlockThreads, 2) void ByTiles(
    int64_t /*count*/, const __grid_constant__ Body body) {
  __shared__ typename Body::Shared shared;
  TileThread<typename Body::Registers> thread;
  body(thread, shared, static_cast<int>(blockIdx.x));
}

struct Kernels {
  template <TileBody Body>
  static BodyKernels Of() {
    return {.by_blocks = reinterpret_cast<Kernel>(&ByTiles<Body>)};
  }

  template <typename Body>
  static BodyKernels Of() {
    BodyKernels kernels = {reinterpret_cast<Kernel>(&ByThreads<Body>)};
    if constexpr (RowBody<Body>) {
      kernels.by_blocks = reinterpret_cast<Kernel>(&ByBlocks<Body>);
    }
    return kernels;
  }
};

}  // namespace

const KernelTable& PrecompiledKernels() {
  static const auto* const table = new KernelTable(TabulateBodies<Kernels>());
  return *table;
}

}  // namespace oarlock::cuda
