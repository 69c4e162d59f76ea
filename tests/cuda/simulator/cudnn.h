#ifndef TESTS_CUDA_SIMULATOR_CUDNN_H_
#define TESTS_CUDA_SIMULATOR_CUDNN_H_

#include <cudnn.h>

#include <array>
#include <cstdint>

#include "tests/cuda/simulator/simulator.h"

// NOLINTBEGIN(readability-identifier-naming): the names are NVIDIA's.

// Of a filter too.
struct cudnnTensorStruct {
  int64_t Index(int64_t n, int64_t c, int64_t h, int64_t w) const {
    return (n * strides[0]) + (c * strides[1]) + (h * strides[2]) +
           (w * strides[3]);
  }

  oarlock::DataType dtype = oarlock::DataType::kFloat32;
  std::array<int64_t, 4> dims = {};
  std::array<int64_t, 4> strides = {};
};

#define DEFINE_CUDNN_DESCRIPTOR(Name)           \
  cudnnStatus_t cudnnCreate##Name##Descriptor(  \
      cudnn##Name##Descriptor_t* out) {         \
    *out = new cudnn##Name##Struct;             \
    return CUDNN_STATUS_SUCCESS;                \
  }                                             \
  cudnnStatus_t cudnnDestroy##Name##Descriptor( \
      cudnn##Name##Descriptor_t old) {          \
    delete old;                                 \
    return CUDNN_STATUS_SUCCESS;                \
  }

// NOLINTEND(readability-identifier-naming)

#endif  // TESTS_CUDA_SIMULATOR_CUDNN_H_
