#ifndef OARLOCK_CUDA_PRECOMPILED_H_
#define OARLOCK_CUDA_PRECOMPILED_H_

// The bodies that the built-in kernels launch.

#include <map>
#include <string_view>

#include "oarlock/kernels/cuda/attention.h"
#include "oarlock/kernels/cuda/fill.h"
#include "oarlock/kernels/cuda/gather.h"
#include "oarlock/kernels/cuda/gpu.h"
#include "oarlock/kernels/cuda/images.h"
#include "oarlock/kernels/cuda/matmul.h"
#include "oarlock/kernels/cuda/resample.h"
#include "oarlock/kernels/cuda/rows.h"
#include "oarlock/kernels/cuda/tiled_convolution.h"
#include "oarlock/kernels/progressions.h"
#include "oarlock/kernels/random.h"

namespace oarlock::cuda {

// By the mangled name of the body.
using KernelTable = std::map<std::string_view, BodyKernels>;

const KernelTable& PrecompiledKernels();

// `Kernels::Of<Body>()` gives the kernels of one.
template <typename Kernels>
KernelTable TabulateBodies() {
  KernelTable table;
  const auto add = [&]<typename... Bodies>() {
    (table.emplace(typeid(Bodies).name(), Kernels::template Of<Bodies>()), ...);
  };
  add.template operator()<kernels::FillBytes, GatherBytes<1>, GatherBytes<2>,
                          GatherBytes<4>, GatherBytes<8>, GatherBytes<16>>();
  ForEachDataType<kEveryType.bits>([&]<typename T>() {
    add.template operator()<kernels::FillElement<T>>();
  });
  ForEachDataType<kNumberTypes.bits>([&]<typename T>() {
    add.template operator()<kernels::RangeElement<T>>();
  });
  ForEachDataType<kEveryNumberType.bits>([&]<typename T>() {
    add.template operator()<kernels::LinspaceElement<T>>();
  });
  ForEachDataType<kFloatTypes.bits>([&]<typename T>() {
    add.template
    operator()<kernels::UniformElement<T>, kernels::GaussianElement<T>>();
  });
  ForEachDataType<kGpuFloatTypes.bits>([&]<typename T>() {
    constexpr int kWidth = kPackWidth<T>;
    add.template operator()<
        ConvolvePixel<T, 1>, ConvolvePixel<T, kWidth>, PoolPixel<T, 1>,
        PoolPixel<T, kWidth>, ResampleElement<T, 1>, ResampleElement<T, kWidth>,
        MatmulElement<T>, ReduceRow<T>, SoftmaxRow<T>, LayerNormRow<T>>();
  });
  add.template
  operator()<MatmulElement<int32_t>, MatmulElement<int64_t>, ReduceRow<bool>,
             ReduceRow<int32_t>, ReduceRow<int64_t>>();
  add.template operator()<ConvolveTile<1, 1>, ConvolveTile<1, 4>,
                          ConvolveTile<2, 1>, ConvolveTile<2, 4>,
                          ConvolveTile<4, 1>, ConvolveTile<4, 4>, SumParts>();
  add.template
  operator()<AttendTile<32>, AttendTile<64>, AttendTile<kMostHeadSize>>();
  return table;
}

}  // namespace oarlock::cuda

#endif  // OARLOCK_CUDA_PRECOMPILED_H_
