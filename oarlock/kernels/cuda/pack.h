#ifndef OARLOCK_KERNELS_CUDA_PACK_H_
#define OARLOCK_KERNELS_CUDA_PACK_H_

// Neighbouring elements, which a thread loads or stores in one access.

#include <cstdint>
#include <type_traits>

#include "oarlock/platform/cast.h"

namespace oarlock::cuda {

template <typename T>
inline constexpr int kPackWidth = 16 / sizeof(T);

template <typename T, int kWidth>
struct alignas(sizeof(T) * kWidth) Pack {
  OARLOCK_HOST_DEVICE static Pack Load(const T* from) {
    return *reinterpret_cast<const Pack*>(from);
  }
  OARLOCK_HOST_DEVICE void Store(T* to) const {
    *reinterpret_cast<Pack*>(to) = *this;
  }

  T at[kWidth];
};

// These are as Cast(), with the GPU's own instructions for halves.

template <typename T>
OARLOCK_HOST_DEVICE ComputeType<T> Widen(T value) {
#ifdef __CUDA_ARCH__
  if constexpr (std::is_same_v<T, float16>) {
    float wide;
    asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(value.bits()));
    return wide;
  } else
#endif
    return value;
}

template <typename T, typename From>
OARLOCK_HOST_DEVICE T Narrow(From value) {
#if __CUDA_ARCH__ >= 800
  if constexpr (std::is_same_v<From, float> && kIsSmallFloat<T> &&
                sizeof(T) == 2) {
    uint16_t bits;
    if constexpr (std::is_same_v<T, float16>) {
      asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    } else {
      asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    }
    return T::FromBits(bits);
  } else
#endif
    return Cast<T>(value);
}

}  // namespace oarlock::cuda

#endif  // OARLOCK_KERNELS_CUDA_PACK_H_
