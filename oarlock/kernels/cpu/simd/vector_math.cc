#include "oarlock/kernels/cpu/simd/vector_math.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "oarlock/kernels/cpu/vectorized.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "oarlock/kernels/cpu/simd/vector_math.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
// Only after foreach_target.h.
#include "oarlock/kernels/cpu/simd/transcendental-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::kernels::HWY_NAMESPACE {
namespace {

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
  MapGroups(x, out, count, [shift](auto& group) OARLOCK_VECTOR_LAMBDA {
    OARLOCK_UNROLLED for (Vector& v : group) v = hn::Add(v, Splat(shift));
    Exps(group);
  });
}

void Swish(float beta, const float* x, float* out, int64_t count) {
  MapGroups(x, out, count, [beta](auto& group) OARLOCK_VECTOR_LAMBDA {
    Sigmoids<true>(group, beta);
  });
}

#define OARLOCK_UNARY_LOOP(Name, Function)                                 \
  void Name(const float* x, float* out, int64_t count) {                   \
    MapGroups(x, out, count,                                               \
              [](auto& group) OARLOCK_VECTOR_LAMBDA { Function(group); }); \
  }
OARLOCK_UNARY_LOOP(Sigmoid, Sigmoids<false>)
OARLOCK_UNARY_LOOP(Tanh, Tanhs)
OARLOCK_UNARY_LOOP(Erf, Erfs)
OARLOCK_UNARY_LOOP(Gelu, Gelus)
#undef OARLOCK_UNARY_LOOP

void Lstm(const float* gates, const float* addends, float* cell, float* state,
          int64_t count) {
  ForEachVector(count, [&](auto lanes, int64_t i) OARLOCK_VECTOR_LAMBDA {
    const auto gate = [&](int index) OARLOCK_VECTOR_LAMBDA {
      const int64_t at = (index * count) + i;
      return hn::Add(lanes.Load(gates + at), lanes.Load(addends + at));
    };
    Vector opened[] = {gate(0), gate(1), gate(3)};
    Vector value[] = {gate(2)};
    Sigmoids<false>(opened);
    Tanhs(value);
    value[0] = hn::MulAdd(opened[1], lanes.Load(cell + i),
                          hn::Mul(opened[0], value[0]));
    lanes.Store(value[0], cell + i);
    Tanhs(value);
    lanes.Store(hn::Mul(opened[2], value[0]), state + i);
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
SoftmaxTotals Softmax(float scale, const float* x, const float* addends,
                      float* out, int64_t count) {
  constexpr float kLeast = -std::numeric_limits<float>::infinity();
  const Floats d;
  const Vector least = Splat(kLeast);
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
  if (hn::GetLane(greatest) == kLeast &&
      std::all_of(out, out + count, [](float v) { return v == kLeast; })) {
    std::fill_n(out, count, std::numeric_limits<float>::quiet_NaN());
    return {kLeast, 0};
  }

  // In parts, so that a long sum drifts little.
  constexpr int64_t kPart = 64 * kLanes;
  double total = 0;
  for (int64_t first = 0; first < count; first += kPart) {
    Vector sum = Splat(0);
    const auto exponentiate = [&](auto& group) OARLOCK_VECTOR_LAMBDA {
      OARLOCK_UNROLLED for (Vector& v : group) v = hn::Sub(v, greatest);
      Exps(group);
      OARLOCK_UNROLLED for (const Vector& v : group) sum = hn::Add(sum, v);
    };
    MapGroups(out + first, out + first, std::min(kPart, count - first),
              exponentiate, kLeast);
    total += hn::GetLane(hn::SumOfLanes(d, sum));
  }
  const Vector factor = Splat(static_cast<float>(1 / total));
  Apply(
      out, count,
      [&](Vector v) OARLOCK_VECTOR_LAMBDA { return hn::Mul(v, factor); }, out);
  return {hn::GetLane(greatest), static_cast<float>(total)};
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

SoftmaxTotals VectorSoftmax(float scale, const float* x, const float* addends,
                            float* out, int64_t count) {
  OARLOCK_DISPATCH(Softmax, scale, x, addends, out, count);
}

}  // namespace oarlock::kernels
#endif  // HWY_ONCE
