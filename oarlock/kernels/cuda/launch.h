#ifndef OARLOCK_KERNELS_CUDA_LAUNCH_H_
#define OARLOCK_KERNELS_CUDA_LAUNCH_H_

// Lets code that nvcc does not compile launch the back end's precompiled
// functors, which are called bodies.

#include <cstdint>

#include "oarlock/kernels/cuda/gpu.h"
#include "oarlock/kernels/cuda/pack.h"
#include "oarlock/kernels/for_each_index.h"

// Only fully unrolled loops keep an array in registers.
#ifdef __CUDA_ARCH__
#define OARLOCK_GPU_UNROLLED _Pragma("unroll")
#else
#define OARLOCK_GPU_UNROLLED
#endif

namespace oarlock::cuda {

// A row's body runs its loops on a team: a block of threads, or this single
// one.
struct Solo {
  OARLOCK_HOST_DEVICE static bool is_leader() { return true; }

  template <typename Visit>
  OARLOCK_HOST_DEVICE static void ForEach(int64_t count, const Visit& visit) {
    for (int64_t i = 0; i < count; ++i) visit(i);
  }

  // Reduces over the team, and gives every thread the result.
  template <typename T, typename Term, typename Combine>
  OARLOCK_HOST_DEVICE static T Reduce(int64_t count, T identity,
                                      const Term& term,
                                      const Combine& combine) {
    for (int64_t i = 0; i < count; ++i) identity = combine(identity, term(i));
    return identity;
  }
};

// Calls `body(team, row)` for each of `rows` rows of `length` elements.
template <typename Body>
void ForEachRow(Gpu& gpu, int64_t rows, int64_t length, const Body& body) {
  constexpr int64_t kLongestSolo = 32;
  static const BodyKernels kKernels = gpu.Find(typeid(Body));
  if (length <= kLongestSolo) {
    gpu.Launch(kKernels.by_threads, kernels::internal::BlocksFor(rows), rows,
               &body);
  } else {
    gpu.Launch(kKernels.by_blocks, kernels::internal::BlocksFor(rows, 1), rows,
               &body);
  }
}

// A body whose threads work together on a tile, through Body::Shared. It is
// called as `body(block, shared, tile)`. `block.InStep(work)` calls
// `work(thread, registers)` on every thread, each with a Body::Registers of its
// own, and then waits for all of them.
template <typename Body>
concept TileBody = requires { typename Body::Shared; };

template <TileBody Body>
void ForEachTile(Gpu& gpu, int tiles, const Body& body) {
  static const Kernel kKernel = gpu.Find(typeid(Body)).by_blocks;
  gpu.Launch(kKernel, tiles, tiles, &body);
}

template <typename Body>
void ForEachIndex(Gpu& gpu, int64_t count, const Body& body) {
  static const Kernel kKernel = gpu.Find(typeid(Body)).by_threads;
  gpu.Launch(kKernel, kernels::internal::BlocksFor(count), count, &body);
}

// Calls `visit.template operator()<T>()` for float32, float16 or bfloat16.
template <typename Visitor>
decltype(auto) VisitFloat(DataType dtype, const Visitor& visit) {
  if (dtype == DataType::kFloat16) return visit.template operator()<float16>();
  if (dtype == DataType::kBFloat16) {
    return visit.template operator()<bfloat16>();
  }
  return visit.template operator()<float>();
}

// Likewise `operator()<T, kWidth>()`, with whole packs if `run` divides into
// them, and else with single elements.
template <typename Visitor>
decltype(auto) VisitPacks(DataType dtype, int64_t run, const Visitor& visit) {
  return VisitFloat(dtype, [&]<typename T>() {
    return run % kPackWidth<T> == 0
               ? visit.template operator()<T, kPackWidth<T>>()
               : visit.template operator()<T, 1>();
  });
}

}  // namespace oarlock::cuda

// Under nvcc, for_each_index.h has this.
#ifndef __CUDACC__
namespace oarlock::kernels {

template <typename Body>
void ForEachIndex(const CUDADeviceContext& context, int64_t count,
                  const Body& body) {
  cuda::ForEachIndex(cuda::Gpu::Of(context), count, body);
}

}  // namespace oarlock::kernels
#endif

#endif  // OARLOCK_KERNELS_CUDA_LAUNCH_H_
