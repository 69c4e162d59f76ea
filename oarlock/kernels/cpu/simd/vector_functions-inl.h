// The exponential and its kin on float32 vectors, within a few units in the
// last place. NaN stays NaN. Compiled once per instruction set.

// NOLINTBEGIN(llvm-header-guard): Highway toggles this for each target.
#if defined(OARLOCK_KERNELS_CPU_SIMD_VECTOR_FUNCTIONS_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef OARLOCK_KERNELS_CPU_SIMD_VECTOR_FUNCTIONS_INL_H_
#undef OARLOCK_KERNELS_CPU_SIMD_VECTOR_FUNCTIONS_INL_H_
#else
#define OARLOCK_KERNELS_CPU_SIMD_VECTOR_FUNCTIONS_INL_H_
#endif
// NOLINTEND(llvm-header-guard)

#include <array>
#include <numbers>

#include "hwy/highway.h"
#include "oarlock/kernels/cpu/simd/vector_ops-inl.h"
#include "oarlock/kernels/erf.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::kernels::HWY_NAMESPACE {

// The highest power comes first.
template <size_t kCount>
HWY_INLINE Vector Polynomial(Vector x, const std::array<float, kCount>& c) {
  Vector sum = Splat(c[0]);
  OARLOCK_UNROLLED for (size_t i = 1; i < kCount; ++i) {
    sum = hn::MulAdd(sum, x, Splat(c[i]));
  }
  return sum;
}

// Adding this rounds to an integer, which is then in the lowest bits.
inline constexpr float kRounder = 0x1.8p23F;

// x * 2^n, for a whole n whose power may be beyond a float's range.
HWY_INLINE Vector TimesPowerOfTwo(Vector x, Vector n) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  return Vector{_mm512_scalef_ps(x.raw, n.raw)};
#else
  const auto power = [](Vector exponent) OARLOCK_VECTOR_LAMBDA {
    const auto bits = hn::BitCast(hn::RebindToUnsigned<Floats>(),
                                  hn::Add(exponent, Splat(kRounder + 127)));
    return hn::BitCast(Floats(), hn::ShiftLeft<23>(bits));
  };
  const Vector half =
      hn::Sub(hn::MulAdd(n, Splat(0.5F), Splat(kRounder)), Splat(kRounder));
  return hn::Mul(hn::Mul(x, power(half)), power(hn::Sub(n, half)));
#endif
}

// exp(x) is 2^n * (1 + rest).
struct Exponential {
  Vector n;
  Vector rest;
};

HWY_INLINE Exponential SplitExp(Vector x) {
  // ln 2 in two parts, the first so short that its multiples are exact.
  constexpr float kHigh = 0x1.62ep-1F;
  constexpr auto kLow = static_cast<float>(std::numbers::ln2 - kHigh);
  constexpr std::array<float, 6> kTaylor = {1.F / 5040, 1.F / 720, 1.F / 120,
                                            1.F / 24,   1.F / 6,   1.F / 2};
  const Vector n = hn::Sub(
      hn::MulAdd(x, Splat(std::numbers::log2e_v<float>), Splat(kRounder)),
      Splat(kRounder));
  const Vector r =
      hn::NegMulAdd(n, Splat(kLow), hn::NegMulAdd(n, Splat(kHigh), x));
  return {n, hn::MulAdd(hn::Mul(r, r), Polynomial(r, kTaylor), r)};
}

HWY_INLINE Vector ExpOf(Vector x) {
  // Beyond these it is 0 or infinite.
  const auto [n, rest] = SplitExp(Clamped(x, -105, 90));
  return TimesPowerOfTwo(hn::Add(rest, Splat(1)), n);
}

HWY_INLINE Vector SigmoidOf(Vector x) {
  return hn::Div(Splat(1), hn::Add(Splat(1), ExpOf(hn::Neg(x))));
}

// By way of exp(2x) - 1, which keeps its digits near zero.
HWY_INLINE Vector TanhOf(Vector x) {
  const Vector size = AtMost(hn::Abs(x), Splat(10));
  const auto [n, rest] = SplitExp(hn::Add(size, size));
  const Vector power = TimesPowerOfTwo(Splat(1), n);
  const Vector less_one = hn::MulAdd(power, rest, hn::Sub(power, Splat(1)));
  return hn::CopySignToAbs(hn::Div(less_one, hn::Add(less_one, Splat(2))), x);
}

HWY_INLINE Vector ErfOf(Vector x) {
  constexpr ErfFit kFit;
  const Vector size = hn::Abs(x);
  const Vector square = hn::Mul(x, x);
  const Vector fitted = hn::Div(hn::Mul(size, Polynomial(square, kFit.above)),
                                Polynomial(square, kFit.below));
  return hn::CopySignToAbs(hn::IfThenElse(hn::Gt(size, Splat(kFit.saturated)),
                                          Splat(1), AtMost(fitted, Splat(1))),
                           x);
}

}  // namespace oarlock::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // OARLOCK_KERNELS_CPU_SIMD_VECTOR_FUNCTIONS_INL_H_
