#ifndef TESTS_CUDA_SIMULATOR_HOST_PRELUDE_H_
#define TESTS_CUDA_SIMULATOR_HOST_PRELUDE_H_

// Lets the host's compiler build a generated kernel, and run its grid.

#include <math.h>

#include "oarlock/kernels/cuda/map_prelude.h"

#define __global__
#define __grid_constant__

static struct {
  unsigned x;
} gridDim, blockDim, blockIdx, threadIdx;

extern "C" void generated(int64_t count, oarlock::cuda::MapArguments args);

extern "C" void RunGrid(unsigned blocks, unsigned threads, int64_t count,
                        const void* argument) {
  gridDim.x = blocks;
  blockDim.x = threads;
  // A call copies the arguments, so a large grid is folded into one thread.
  if (blocks > 2) gridDim.x = blockDim.x = 1;
  for (blockIdx.x = 0; blockIdx.x < gridDim.x; ++blockIdx.x) {
    for (threadIdx.x = 0; threadIdx.x < blockDim.x; ++threadIdx.x) {
      generated(count,
                *static_cast<const oarlock::cuda::MapArguments*>(argument));
    }
  }
}

#endif  // TESTS_CUDA_SIMULATOR_HOST_PRELUDE_H_
