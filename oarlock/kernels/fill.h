// Writes `count` copies of a value, on the CPU or with CUDA.

#ifndef OARLOCK_KERNELS_FILL_H_
#define OARLOCK_KERNELS_FILL_H_

#include <cstdint>
#include <type_traits>

#include "oarlock/kernels/cpu/fill.h"
#include "oarlock/kernels/for_each_index.h"

namespace oarlock::kernels {

template <typename T>
struct FillElement {
  OARLOCK_HOST_DEVICE void operator()(int64_t i) const {
    out[i * stride] = value;
  }

  T value;
  T* out;
  int64_t stride;
};

// The copies are `stride` elements apart.
template <typename Device, typename T>
void FillStrided(const Device& device, T value, T* out, int64_t count,
                 int64_t stride) {
  ForEachIndex(device, count, FillElement<T>{value, out, stride});
}

template <typename Device, typename T>
void Fill(const Device& device, T value, T* out, int64_t count) {
  if constexpr (std::is_same_v<Device, CPUDeviceContext>) {
    FillElements(device, &value, sizeof(T), out, count);
  } else {
    FillStrided(device, value, out, count, 1);
  }
}

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_FILL_H_
