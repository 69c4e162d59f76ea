#ifndef OARLOCK_OPERATORS_CONVOLUTION_GPU_TILED_CONVOLUTION_H_
#define OARLOCK_OPERATORS_CONVOLUTION_GPU_TILED_CONVOLUTION_H_

#include <optional>

#include "oarlock/operators/gpu/gpu_map.h"

namespace oarlock {

// Plans kernels/cuda/tiled_convolution.h for one shape.
struct GpuTiledConvolution {
  // Whether it supports that convolution, and should beat cuDNN.
  static bool Suits(const cuda::Convolution& shape);

  Launch Prepare(const ExecutionContext& ctx, const cuda::Convolution& shape,
                 GpuScratch* scratch) const;

  GpuView input;
  // Laid out as for cuDNN.
  GpuView filter;
  // It may be null.
  const Tensor* bias;
  std::optional<GpuView> residual;
  kernels::Activation activation;
  GpuView out;
};

}  // namespace oarlock

#endif  // OARLOCK_OPERATORS_CONVOLUTION_GPU_TILED_CONVOLUTION_H_
