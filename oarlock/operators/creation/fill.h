// Writes `count` copies of a value, on the CPU or with CUDA.

#ifndef OARLOCK_OPERATORS_CREATION_FILL_H_
#define OARLOCK_OPERATORS_CREATION_FILL_H_

#include <cstdint>
#include <cstring>
#include <type_traits>

#include "oarlock/kernels/cpu/movement/fill.h"
#include "oarlock/kernels/cuda/fill.h"
#include "oarlock/kernels/cuda/launch.h"

namespace oarlock::kernels {

// The copies are `stride` elements apart.
template <typename Device, typename T>
void FillStrided(const Device& device, T value, T* out, int64_t count,
                 int64_t stride) {
  ForEachIndex(device, count, FillElement<T>{value, out, stride});
}

// On a GPU, `out` is the start of a tensor.
template <typename Device, typename T>
void Fill(const Device& device, T value, T* out, int64_t count) {
  if constexpr (std::is_same_v<Device, CPUDeviceContext>) {
    FillElements(device, &value, sizeof(T), out, count);
  } else {
    constexpr int kWidth = FillBytes::kWidth;
    FillBytes fill = {{},
                      reinterpret_cast<uint8_t*>(out),
                      count * static_cast<int64_t>(sizeof(T))};
    for (size_t i = 0; i < kWidth; i += sizeof(T)) {
      std::memcpy(&fill.pattern.at[i], &value, sizeof(T));
    }
    ForEachIndex(device, (fill.bytes + kWidth - 1) / kWidth, fill);
  }
}

}  // namespace oarlock::kernels

#endif  // OARLOCK_OPERATORS_CREATION_FILL_H_
