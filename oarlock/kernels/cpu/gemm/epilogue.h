#ifndef OARLOCK_KERNELS_CPU_GEMM_EPILOGUE_H_
#define OARLOCK_KERNELS_CPU_GEMM_EPILOGUE_H_

#include "oarlock/kernels/activation.h"

namespace oarlock::kernels {

class MapChain;

// What is applied after a float32 GEMM and its bias, in this order, while the
// results are still in the cache.
struct Epilogue {
  // An addend with the output's layout. It may be the output itself.
  const float* residual = nullptr;
  Activation activation = {};
  // Any function of one float.
  const MapChain* function = nullptr;
};

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_CPU_GEMM_EPILOGUE_H_
