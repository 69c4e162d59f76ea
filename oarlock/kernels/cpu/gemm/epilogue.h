#ifndef OARLOCK_KERNELS_CPU_GEMM_EPILOGUE_H_
#define OARLOCK_KERNELS_CPU_GEMM_EPILOGUE_H_

#include "oarlock/kernels/activation.h"

namespace oarlock::kernels {

class MapChain;

// What follows a float32 product and its bias, in this order, before the
// results have left the cache.
struct Epilogue {
  // Is added. It is laid out like the output, which it may be.
  const float* residual = nullptr;
  Activation activation = {};
  // Any function of one float.
  const MapChain* function = nullptr;
};

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_CPU_GEMM_EPILOGUE_H_
