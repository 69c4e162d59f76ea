#ifndef OARLOCK_KERNELS_ACTIVATION_H_
#define OARLOCK_KERNELS_ACTIVATION_H_

#include <cstdint>
#include <limits>

#include "oarlock/platform/host_device.h"

namespace oarlock::kernels {

// The piecewise-polynomial activations in one form, cheap enough to apply to a
// result while it is still in a register. All of them leave NaN in place.
struct Activation {
  enum class Kind : uint8_t {
    kIdentity,
    // clamp(x, low, high)
    kClamp,
    // clamp(slope * x + offset, low, high)
    kRamp,
    // x * (clamp(x + offset, low, high) * slope). In this order, hard-swish is
    // exact wherever it is as written, with a division by 6.
    kGatedRamp,
    // x < 0 ? slope * x : x
    kLeaky,
  };

  Kind kind = Kind::kIdentity;
  float slope = 1;
  float offset = 0;
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();
};

template <typename T>
OARLOCK_HOST_DEVICE T Clamp(T x, T low, T high) {
  const T raised = x < low ? low : x;
  return raised > high ? high : raised;
}

template <typename T>
OARLOCK_HOST_DEVICE T Activate(const Activation& a, T x) {
  using Kind = Activation::Kind;
  if (a.kind == Kind::kIdentity) return x;
  if (a.kind == Kind::kLeaky) return x < 0 ? a.slope * x : x;
  if (a.kind == Kind::kClamp) return Clamp<T>(x, a.low, a.high);
  if (a.kind == Kind::kRamp) {
    return Clamp<T>((a.slope * x) + a.offset, a.low, a.high);
  }
  return x * (Clamp<T>(x + a.offset, a.low, a.high) * a.slope);
}

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_ACTIVATION_H_
