#include "oarlock/kernels/cpu/simd/vector_math.h"

#include <algorithm>
#include <array>
#include <limits>
#include <numbers>

#include "oarlock/kernels/cpu/vectorized.h"
#include "oarlock/kernels/erf.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "oarlock/kernels/cpu/simd/vector_math.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
// Only after foreach_target.h.
#include "oarlock/kernels/cpu/simd/vector_ops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::kernels::HWY_NAMESPACE {
namespace {

// The exponential and its kin are within a few units in the last place, and
// NaN stays NaN.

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

// out[i] = function(in[i]...)
template <typename Function, typename... In>
HWY_INLINE void Apply(float* out, int64_t count, const Function& function,
                      const In*... in) {
  ForEachVector(count, [&](auto lanes, int64_t i) OARLOCK_VECTOR_LAMBDA {
    lanes.Store(function(lanes.Load(in + i)...), out + i);
  });
}

#define OARLOCK_BINARY_LOOP(Name, Function)                              \
  void Name(const float* x, const float* y, float* out, int64_t count) { \
    const auto function = [](Vector a, Vector b) OARLOCK_VECTOR_LAMBDA { \
      return Function(a, b);                                             \
    };                                                                   \
    Apply(out, count, function, x, y);                                   \
  }
OARLOCK_BINARY_LOOP(Add, hn::Add)
OARLOCK_BINARY_LOOP(Sub, hn::Sub)
OARLOCK_BINARY_LOOP(Mul, hn::Mul)
OARLOCK_BINARY_LOOP(Div, hn::Div)
OARLOCK_BINARY_LOOP(Max, Maximum)
OARLOCK_BINARY_LOOP(Min, Minimum)
#undef OARLOCK_BINARY_LOOP

void Prelu(const float* x, const float* slope, float* out, int64_t count) {
  const auto prelu = [](Vector v, Vector factor) OARLOCK_VECTOR_LAMBDA {
    const auto zero = Splat(0);
    return hn::IfThenElse(hn::Lt(v, zero), hn::Mul(v, factor), v);
  };
  Apply(out, count, prelu, x, slope);
}

void MulAdd(const float* x, const float* scale, const float* shift, float* out,
            int64_t count) {
  const auto mul_add = [](Vector a, Vector b, Vector c) OARLOCK_VECTOR_LAMBDA {
    return hn::MulAdd(a, b, c);
  };
  Apply(out, count, mul_add, x, scale, shift);
}

void Activate(const Activation& activation, const float* x, float* out,
              int64_t count) {
  WithActivation(activation, [&](const auto& activate) OARLOCK_VECTOR_LAMBDA {
    Apply(out, count, activate, x);
  });
}

void Exp(float shift, const float* x, float* out, int64_t count) {
  const auto exp = [shift](Vector v) OARLOCK_VECTOR_LAMBDA {
    return ExpOf(hn::Add(v, Splat(shift)));
  };
  Apply(out, count, exp, x);
}

void Sigmoid(const float* x, float* out, int64_t count) {
  Apply(
      out, count, [](Vector v) OARLOCK_VECTOR_LAMBDA { return SigmoidOf(v); },
      x);
}

void Swish(float beta, const float* x, float* out, int64_t count) {
  const auto swish = [beta](Vector v) OARLOCK_VECTOR_LAMBDA {
    const auto gate = hn::Mul(v, Splat(beta));
    return hn::Mul(v, SigmoidOf(gate));
  };
  Apply(out, count, swish, x);
}

void Tanh(const float* x, float* out, int64_t count) {
  Apply(
      out, count, [](Vector v) OARLOCK_VECTOR_LAMBDA { return TanhOf(v); }, x);
}

void Erf(const float* x, float* out, int64_t count) {
  Apply(out, count, [](Vector v) OARLOCK_VECTOR_LAMBDA { return ErfOf(v); }, x);
}

void Gelu(const float* x, float* out, int64_t count) {
  const auto gelu = [](Vector v) OARLOCK_VECTOR_LAMBDA {
    const Vector erf =
        ErfOf(hn::Mul(v, Splat(std::numbers::sqrt2_v<float> / 2)));
    return hn::Mul(hn::Mul(v, Splat(0.5F)), hn::Add(erf, Splat(1)));
  };
  Apply(out, count, gelu, x);
}

void Lstm(const float* gates, const float* addends, float* cell, float* state,
          int64_t count) {
  ForEachVector(count, [&](auto lanes, int64_t i) OARLOCK_VECTOR_LAMBDA {
    const auto gate = [&](int index) OARLOCK_VECTOR_LAMBDA {
      const int64_t at = (index * count) + i;
      return hn::Add(lanes.Load(gates + at), lanes.Load(addends + at));
    };
    const Vector kept =
        hn::MulAdd(SigmoidOf(gate(1)), lanes.Load(cell + i),
                   hn::Mul(SigmoidOf(gate(0)), TanhOf(gate(2))));
    lanes.Store(kept, cell + i);
    lanes.Store(hn::Mul(SigmoidOf(gate(3)), TanhOf(kept)), state + i);
  });
}

void Interleave(const float* planes, int64_t plane_step, float* out,
                int64_t count) {
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    hn::StoreInterleaved3(
        AllLanes::Load(planes + i), AllLanes::Load(planes + plane_step + i),
        AllLanes::Load(planes + (2 * plane_step) + i), Floats(), out + (3 * i));
  }
  for (i *= 3; i < 3 * count; ++i) {
    out[i] = planes[(i % 3 * plane_step) + (i / 3)];
  }
}

// A NaN may be missed by the maximum, but not by the sum.
void Softmax(float scale, const float* x, const float* addends, float* out,
             int64_t count) {
  const Floats d;
  const Vector least = Splat(-std::numeric_limits<float>::infinity());
  const auto within = [&](int64_t i, Vector v,
                          Vector beyond) OARLOCK_VECTOR_LAMBDA {
    return i + kLanes <= count
               ? v
               : hn::IfThenElse(hn::FirstN(d, count - i), v, beyond);
  };
  Vector greatest = least;
  ForEachVector(count, [&](auto lanes, int64_t i) OARLOCK_VECTOR_LAMBDA {
    Vector v = hn::Mul(lanes.Load(x + i), Splat(scale));
    if (addends != nullptr) v = hn::Add(v, lanes.Load(addends + i));
    lanes.Store(v, out + i);
    greatest = hn::Max(greatest, within(i, v, least));
  });
  greatest = hn::MaxOfLanes(d, greatest);

  // In parts, so that a long sum drifts little.
  constexpr int64_t kPart = 64 * kLanes;
  double total = 0;
  for (int64_t first = 0; first < count; first += kPart) {
    Vector sum = Splat(0);
    ForEachVector(std::min(kPart, count - first),
                  [&](auto lanes, int64_t i) OARLOCK_VECTOR_LAMBDA {
                    const Vector v =
                        ExpOf(hn::Sub(lanes.Load(out + first + i), greatest));
                    lanes.Store(v, out + first + i);
                    sum = hn::Add(sum, within(first + i, v, Splat(0)));
                  });
    total += hn::GetLane(hn::SumOfLanes(d, sum));
  }
  const Vector factor = Splat(static_cast<float>(1 / total));
  Apply(
      out, count,
      [&](Vector v) OARLOCK_VECTOR_LAMBDA { return hn::Mul(v, factor); }, out);
}

internal::VectorSet VectorSetOfTarget() {
  using enum internal::VectorSet;
  if (!HWY_ARCH_X86 || HWY_TARGET > HWY_AVX2) return kBaseline;
  return HWY_TARGET <= HWY_AVX3 ? kAvx512 : kAvx2;
}

}  // namespace
}  // namespace oarlock::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oarlock::kernels {

internal::VectorSet internal::ChosenVectorSet() {
  OARLOCK_DISPATCH(VectorSetOfTarget);
}

#define OARLOCK_EXPORT_BINARY(Name)                             \
  void Vector##Name(const float* x, const float* y, float* out, \
                    int64_t count) {                            \
    OARLOCK_DISPATCH(Name, x, y, out, count);                   \
  }
OARLOCK_EXPORT_BINARY(Add)
OARLOCK_EXPORT_BINARY(Sub)
OARLOCK_EXPORT_BINARY(Mul)
OARLOCK_EXPORT_BINARY(Div)
OARLOCK_EXPORT_BINARY(Max)
OARLOCK_EXPORT_BINARY(Min)
OARLOCK_EXPORT_BINARY(Prelu)
#undef OARLOCK_EXPORT_BINARY

void VectorMulAdd(const float* x, const float* scale, const float* shift,
                  float* out, int64_t count) {
  OARLOCK_DISPATCH(MulAdd, x, scale, shift, out, count);
}

void VectorActivate(const Activation& activation, const float* x, float* out,
                    int64_t count) {
  OARLOCK_DISPATCH(Activate, activation, x, out, count);
}

void VectorExp(float shift, const float* x, float* out, int64_t count) {
  OARLOCK_DISPATCH(Exp, shift, x, out, count);
}

#define OARLOCK_EXPORT_UNARY(Name)                               \
  void Vector##Name(const float* x, float* out, int64_t count) { \
    OARLOCK_DISPATCH(Name, x, out, count);                       \
  }
OARLOCK_EXPORT_UNARY(Sigmoid)
OARLOCK_EXPORT_UNARY(Tanh)
OARLOCK_EXPORT_UNARY(Erf)
OARLOCK_EXPORT_UNARY(Gelu)
#undef OARLOCK_EXPORT_UNARY

void VectorSwish(float beta, const float* x, float* out, int64_t count) {
  OARLOCK_DISPATCH(Swish, beta, x, out, count);
}

void VectorLstm(const float* gates, const float* addends, float* cell,
                float* state, int64_t count) {
  OARLOCK_DISPATCH(Lstm, gates, addends, cell, state, count);
}

void VectorInterleave(const float* planes, int64_t plane_step, float* out,
                      int64_t count) {
  OARLOCK_DISPATCH(Interleave, planes, plane_step, out, count);
}

void VectorSoftmax(float scale, const float* x, const float* addends,
                   float* out, int64_t count) {
  OARLOCK_DISPATCH(Softmax, scale, x, addends, out, count);
}

}  // namespace oarlock::kernels
#endif  // HWY_ONCE
