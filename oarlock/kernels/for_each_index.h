// ForEachIndex(device, count, body) calls `body(i)` for each i below `count`,
// in no particular order. `body` is a functor whose operator() is
// OARLOCK_HOST_DEVICE, so one kernel source serves the CPU and CUDA.

#ifndef OARLOCK_KERNELS_FOR_EACH_INDEX_H_
#define OARLOCK_KERNELS_FOR_EACH_INDEX_H_

#include <algorithm>
#include <cstdint>

#include "oarlock/platform/cuda_device_context.h"
#include "oarlock/platform/device_context.h"
#include "oarlock/platform/host_device.h"

namespace oarlock::kernels {

template <typename Body>
void ForEachIndex(const CPUDeviceContext& cpu, int64_t count,
                  const Body& body) {
  cpu.ParallelFor(count, /*cost=*/2, [&body](int64_t begin, int64_t end) {
    const Body local = body;  // Cannot alias what it writes.
    for (int64_t i = begin; i < end; ++i) local(i);
  });
}

namespace internal {
inline constexpr int kBlockThreads = 256;

// Beyond the most, each block takes several shares.
inline unsigned BlocksFor(int64_t count, int per_block = kBlockThreads) {
  constexpr int64_t kMostBlocks = 1 << 20;
  return static_cast<unsigned>(
      std::min<int64_t>(((count - 1) / per_block) + 1, kMostBlocks));
}
}  // namespace internal

#ifdef __CUDACC__
template <typename Body>
__global__ void ForEachIndexKernel(int64_t count, Body body) {
  const int64_t step = int64_t{gridDim.x} * blockDim.x;
  for (int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x; i < count;
       i += step) {
    body(i);
  }
}

template <typename Body>
void ForEachIndex(const CUDADeviceContext& gpu, int64_t count,
                  const Body& body) {
  if (count <= 0) return;
  ForEachIndexKernel<<<internal::BlocksFor(count), internal::kBlockThreads, 0,
                       gpu.stream()>>>(count, body);
  CheckCuda(cudaGetLastError(), "a kernel launch");
}
#endif

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_FOR_EACH_INDEX_H_
