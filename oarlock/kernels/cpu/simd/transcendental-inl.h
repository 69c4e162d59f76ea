// The exponential and its kin, within a few units in the last place. NaN stays
// NaN. Each works in place on a few vectors, stage by stage: a single vector's
// long chain of dependent instructions would leave most of the processor idle.

// NOLINTBEGIN(llvm-header-guard): Highway toggles this for each target.
#if defined(OARLOCK_KERNELS_CPU_SIMD_TRANSCENDENTAL_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef OARLOCK_KERNELS_CPU_SIMD_TRANSCENDENTAL_INL_H_
#undef OARLOCK_KERNELS_CPU_SIMD_TRANSCENDENTAL_INL_H_
#else
#define OARLOCK_KERNELS_CPU_SIMD_TRANSCENDENTAL_INL_H_
#endif
// NOLINTEND(llvm-header-guard)

#include <array>
#include <numbers>

#include "oarlock/kernels/cpu/simd/vector_ops-inl.h"
#include "oarlock/kernels/erf.h"

#undef OARLOCK_EACH
#define OARLOCK_EACH OARLOCK_UNROLLED for (int i = 0; i < kCount; ++i)

HWY_BEFORE_NAMESPACE();
namespace oarlock::kernels::HWY_NAMESPACE {

// How many vectors it takes to hide that latency.
inline constexpr int kInterleaved = 4;

// The highest power comes first.
template <int kCount, size_t kTerms>
HWY_INLINE void Polynomials(const Vector (&x)[kCount],
                            const std::array<float, kTerms>& c,
                            Vector (&sums)[kCount]) {
  OARLOCK_EACH sums[i] = Splat(c[0]);
  OARLOCK_UNROLLED for (size_t term = 1; term < kTerms; ++term) {
    OARLOCK_EACH sums[i] = hn::MulAdd(sums[i], x[i], Splat(c[term]));
  }
}

// Adding this rounds to an integer, and leaves it in the lowest bits as the
// exponent of a float.
inline constexpr float kExponentRounder = 0x1.8p23F + 127;

// 2^n, given n + kExponentRounder. It is 0 for -127, and infinite for 128.
HWY_INLINE Vector PowerOfTwo(Vector rounded) {
  const auto bits = hn::BitCast(hn::RebindToUnsigned<Floats>(), rounded);
  return hn::BitCast(Floats(), hn::ShiftLeft<23>(bits));
}

// exp(x) is 2^n * (1 + r * slope).
template <int kCount>
struct Exponentials {  // NOLINT(*-member-init): the constructor's loops do.
  HWY_INLINE explicit Exponentials(const Vector (&x)[kCount]) {
    // ln 2 in two parts, the first so short that its multiples are exact.
    constexpr float kHigh = 0x1.62ep-1F;
    constexpr auto kLow = static_cast<float>(std::numbers::ln2 - kHigh);
    // Fitted for the least relative error.
    constexpr std::array kSlope = {0.00138825178F, 0.00836653821F,
                                   0.0416672006F,  0.166665435F,
                                   0.49999997F,    1.F};
    OARLOCK_EACH {
      rounded[i] = hn::MulAdd(x[i], Splat(std::numbers::log2e_v<float>),
                              Splat(kExponentRounder));
    }
    OARLOCK_EACH r[i] = hn::NegMulAdd(n(i), Splat(kHigh), x[i]);
    OARLOCK_EACH r[i] = hn::NegMulAdd(n(i), Splat(kLow), r[i]);
    Polynomials(r, kSlope, slope);
  }

  HWY_INLINE Vector n(int i) const {
    return hn::Sub(rounded[i], Splat(kExponentRounder));
  }
  HWY_INLINE Vector fraction(int i) const {
    return hn::MulAdd(r[i], slope[i], Splat(1));
  }

  Vector rounded[kCount];
  Vector r[kCount];
  Vector slope[kCount];
};

// Below this, exp() rounds to 0.
inline constexpr float kLeastExponent = -104;

// It gives 0 below `least`.
template <int kCount>
HWY_INLINE void Exps(Vector (&x)[kCount], float least = kLeastExponent) {
  Vector clamped[kCount];
  OARLOCK_EACH clamped[i] = Clamped(x[i], least, 90);
  const Exponentials<kCount> e(clamped);
  OARLOCK_EACH {
    // A product that underflows takes Intel's processors a hundred cycles.
    const Vector fraction =
        hn::IfThenZeroElse(hn::Lt(x[i], Splat(least)), e.fraction(i));
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
    x[i] = Vector{_mm512_scalef_ps(fraction.raw, e.n(i).raw)};
#else
    // In two factors, as 2^n may be beyond a float's range.
    const Vector half =
        hn::MulAdd(e.n(i), Splat(0.5F), Splat(kExponentRounder));
    const Vector rest =
        hn::Sub(e.rounded[i], hn::Sub(half, Splat(kExponentRounder)));
    x[i] = hn::Mul(hn::Mul(fraction, PowerOfTwo(half)), PowerOfTwo(rest));
#endif
  }
}

// x * sigmoid(beta * x) or, without kGates, the sigmoid alone.
template <bool kGates, int kCount>
HWY_INLINE void Sigmoids(Vector (&x)[kCount], float beta = 1) {
  Vector power[kCount];
  OARLOCK_EACH power[i] = Clamped(hn::Mul(x[i], Splat(-beta)), -88, 89);
  const Exponentials<kCount> e(power);
  OARLOCK_EACH {
    x[i] =
        hn::Div(kGates ? x[i] : Splat(1),
                hn::MulAdd(e.fraction(i), PowerOfTwo(e.rounded[i]), Splat(1)));
  }
}

// By way of exp(2x) - 1, which keeps its digits near zero.
template <int kCount>
HWY_INLINE void Tanhs(Vector (&x)[kCount]) {
  Vector twice[kCount];
  OARLOCK_EACH twice[i] = AtMost(hn::Abs(hn::Add(x[i], x[i])), Splat(20));
  const Exponentials<kCount> e(twice);
  OARLOCK_EACH {
    const Vector power = PowerOfTwo(e.rounded[i]);
    const Vector less_one = hn::MulAdd(hn::Mul(power, e.r[i]), e.slope[i],
                                       hn::Sub(power, Splat(1)));
    x[i] =
        hn::CopySignToAbs(hn::Div(less_one, hn::Add(less_one, Splat(2))), x[i]);
  }
}

// erf(size), for a size that is not negative.
template <int kCount>
HWY_INLINE void ErfsOfSizes(Vector (&size)[kCount]) {
  constexpr ErfFit kFit;
  Vector square[kCount];
  Vector above[kCount];
  Vector below[kCount];
  OARLOCK_EACH square[i] = hn::Mul(size[i], size[i]);
  Polynomials(square, kFit.above, above);
  Polynomials(square, kFit.below, below);
  OARLOCK_EACH {
    const Vector fitted = hn::Div(hn::Mul(size[i], above[i]), below[i]);
    size[i] = hn::IfThenElse(hn::Gt(size[i], Splat(kFit.saturated)), Splat(1),
                             AtMost(fitted, Splat(1)));
  }
}

template <int kCount>
HWY_INLINE void Erfs(Vector (&x)[kCount]) {
  Vector erf[kCount];
  OARLOCK_EACH erf[i] = hn::Abs(x[i]);
  ErfsOfSizes(erf);
  OARLOCK_EACH x[i] = hn::CopySignToAbs(erf[i], x[i]);
}

template <int kCount>
HWY_INLINE void Gelus(Vector (&x)[kCount]) {
  Vector erf[kCount];
  OARLOCK_EACH erf[i] =
      hn::Mul(hn::Abs(x[i]), Splat(std::numbers::sqrt2_v<float> / 2));
  ErfsOfSizes(erf);
  OARLOCK_EACH {
    const Vector half = hn::Mul(x[i], Splat(0.5F));
    x[i] = hn::MulAdd(hn::Abs(half), erf[i], half);
  }
}

// Calls `function` on a copy of each few of `vectors`, and keeps its results.
template <int kVectors, typename Function>
HWY_INLINE void InGroups(Vector (&vectors)[kVectors],
                         const Function& function) {
  constexpr int kCount = kVectors < kInterleaved ? kVectors : kInterleaved;
  OARLOCK_UNROLLED for (int first = 0; first < kVectors; first += kCount) {
    Vector group[kCount];
    OARLOCK_EACH group[i] = vectors[first + i];
    function(group);
    OARLOCK_EACH vectors[first + i] = group[i];
  }
}

// Writes to `out` what `function` makes of the floats of `x`, a few vectors at
// a time. In the last few, lanes beyond `count` hold `filler`.
template <typename Function>
HWY_INLINE void MapGroups(const float* x, float* out, int64_t count,
                          const Function& function, float filler = 0) {
  constexpr int kCount = kInterleaved;
  int64_t first = 0;
  for (; first + (kCount * kLanes) <= count; first += kCount * kLanes) {
    Vector group[kCount];
    OARLOCK_EACH group[i] = AllLanes::Load(x + first + (i * kLanes));
    function(group);
    OARLOCK_EACH AllLanes::Store(group[i], out + first + (i * kLanes));
  }
  ForEachVector(count - first, [&](auto lanes,
                                   int64_t i) OARLOCK_VECTOR_LAMBDA {
    Vector one[] = {hn::IfThenElse(hn::FirstN(Floats(), count - first - i),
                                   lanes.Load(x + first + i), Splat(filler))};
    function(one);
    lanes.Store(one[0], out + first + i);
  });
}

}  // namespace oarlock::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // OARLOCK_KERNELS_CPU_SIMD_TRANSCENDENTAL_INL_H_
