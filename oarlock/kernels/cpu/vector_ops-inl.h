// Building blocks of the Highway loops. Compiled once per instruction set.

// NOLINTBEGIN(llvm-header-guard): Highway toggles this for each target.
#if defined(OARLOCK_KERNELS_CPU_VECTOR_OPS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OARLOCK_KERNELS_CPU_VECTOR_OPS_INL_H_
#undef OARLOCK_KERNELS_CPU_VECTOR_OPS_INL_H_
#else
#define OARLOCK_KERNELS_CPU_VECTOR_OPS_INL_H_
#endif
// NOLINTEND(llvm-header-guard)

#include <cstdint>

#include "hwy/highway.h"
#include "oarlock/kernels/activation.h"

// A lambda gets neither the instruction set nor the inlining of its function.
#undef OARLOCK_VECTOR_LAMBDA
#define OARLOCK_VECTOR_LAMBDA HWY_ATTR __attribute__((always_inline))

HWY_BEFORE_NAMESPACE();
namespace oarlock::kernels::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
inline constexpr int kLanes = hn::MaxLanes(Floats());

// Calls `body(tag, i)` on vectors that cover [0, count) exactly: full ones,
// then narrower ones for the rest.
template <typename Body>
HWY_INLINE void ForEachVector(int64_t count, const Body& body) {
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) body(Floats(), i);
  if constexpr (kLanes > 4) {
    for (; i + 4 <= count; i += 4) body(hn::CappedTag<float, 4>(), i);
  }
  for (; i < count; ++i) body(hn::CappedTag<float, 1>(), i);
}

// The greater and the lesser of `x` and `bound`, but NaN where `x` is NaN. That
// is what x86 does with its second operand; elsewhere it takes a comparison.
template <typename V>
HWY_INLINE V AtLeast(V x, V bound) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_SSSE3
  return hn::Max(bound, x);
#else
  return hn::IfThenElse(hn::Lt(x, bound), bound, x);
#endif
}

template <typename V>
HWY_INLINE V AtMost(V x, V bound) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_SSSE3
  return hn::Min(bound, x);
#else
  return hn::IfThenElse(hn::Gt(x, bound), bound, x);
#endif
}

// NaN where either is NaN.
template <typename V>
HWY_INLINE V Maximum(V x, V y) {
  return hn::IfThenElse(hn::IsNaN(y), y, AtLeast(x, y));
}

// Calls `body(activate)`, where `activate(v)` applies `activation` to a vector
// of any width. The choice of function is made once, outside `body`'s loops.
template <typename Body>
HWY_INLINE void WithActivation(const Activation& activation, const Body& body) {
  const Activation a = activation;  // Cannot alias what `body` stores.
  const auto clamp = [&](auto x) OARLOCK_VECTOR_LAMBDA {
    const hn::DFromV<decltype(x)> d;
    return AtMost(AtLeast(x, hn::Set(d, a.low)), hn::Set(d, a.high));
  };
  const auto ramp = [&](auto x) OARLOCK_VECTOR_LAMBDA {
    const hn::DFromV<decltype(x)> d;
    return clamp(hn::MulAdd(x, hn::Set(d, a.slope), hn::Set(d, a.offset)));
  };
  switch (a.kind) {
    case Activation::Kind::kIdentity:
      body([](auto x) OARLOCK_VECTOR_LAMBDA { return x; });
      break;
    case Activation::Kind::kClamp:
      body(clamp);
      break;
    case Activation::Kind::kRamp:
      body(ramp);
      break;
    case Activation::Kind::kGatedRamp:
      body([&](auto x) OARLOCK_VECTOR_LAMBDA { return hn::Mul(x, ramp(x)); });
      break;
    case Activation::Kind::kLeaky:
      body([&](auto x) OARLOCK_VECTOR_LAMBDA {
        const hn::DFromV<decltype(x)> d;
        return hn::IfThenElse(hn::Lt(x, hn::Zero(d)),
                              hn::Mul(x, hn::Set(d, a.slope)), x);
      });
      break;
  }
}

}  // namespace oarlock::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // OARLOCK_KERNELS_CPU_VECTOR_OPS_INL_H_
