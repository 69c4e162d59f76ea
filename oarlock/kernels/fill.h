// Fill(device, value, out, count) writes `count` copies of `value`.

#ifndef OARLOCK_KERNELS_FILL_H_
#define OARLOCK_KERNELS_FILL_H_

#include <cstdint>

#include "oarlock/kernels/cpu/fill.h"
#include "oarlock/kernels/for_each_index.h"

namespace oarlock::kernels {

template <typename T>
void Fill(const CPUDeviceContext& cpu, T value, T* out, int64_t count) {
  FillElements(cpu, &value, sizeof(T), out, count);
}

#ifdef __CUDACC__
template <typename T>
struct FillElement {
  OARLOCK_HOST_DEVICE void operator()(int64_t i) const { out[i] = value; }

  T value;
  T* out;
};

template <typename T>
void Fill(const CUDADeviceContext& gpu, T value, T* out, int64_t count) {
  ForEachIndex(gpu, count, FillElement<T>{value, out});
}
#endif

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_FILL_H_
