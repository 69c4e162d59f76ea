#include "oarlock/kernels/cpu/simd/vector_math.h"

#include <algorithm>
#include <limits>
#include <numbers>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "oarlock/kernels/cpu/simd/vector_math.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
// Only after foreach_target.h.
#include "hwy/highway.h"
#include "oarlock/kernels/cpu/simd/vector_functions-inl.h"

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

void Add(const float* x, const float* y, float* out, int64_t count) {
  Apply(
      out, count,
      [](Vector a, Vector b) OARLOCK_VECTOR_LAMBDA { return hn::Add(a, b); }, x,
      y);
}

void Sub(const float* x, const float* y, float* out, int64_t count) {
  Apply(
      out, count,
      [](Vector a, Vector b) OARLOCK_VECTOR_LAMBDA { return hn::Sub(a, b); }, x,
      y);
}

void Mul(const float* x, const float* y, float* out, int64_t count) {
  Apply(
      out, count,
      [](Vector a, Vector b) OARLOCK_VECTOR_LAMBDA { return hn::Mul(a, b); }, x,
      y);
}

void Div(const float* x, const float* y, float* out, int64_t count) {
  Apply(
      out, count,
      [](Vector a, Vector b) OARLOCK_VECTOR_LAMBDA { return hn::Div(a, b); }, x,
      y);
}

void Max(const float* x, const float* y, float* out, int64_t count) {
  Apply(
      out, count,
      [](Vector a, Vector b) OARLOCK_VECTOR_LAMBDA { return Maximum(a, b); }, x,
      y);
}

void Min(const float* x, const float* y, float* out, int64_t count) {
  Apply(
      out, count,
      [](Vector a, Vector b) OARLOCK_VECTOR_LAMBDA { return Minimum(a, b); }, x,
      y);
}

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

bool IncludesAvx2() { return HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2; }

}  // namespace
}  // namespace oarlock::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oarlock::kernels {

HWY_EXPORT(IncludesAvx2);
bool UsesAvx2() { return HWY_DYNAMIC_DISPATCH(IncludesAvx2)(); }

#define OARLOCK_EXPORT_BINARY(Name)                             \
  HWY_EXPORT(Name);                                             \
  void Vector##Name(const float* x, const float* y, float* out, \
                    int64_t count) {                            \
    HWY_DYNAMIC_DISPATCH(Name)(x, y, out, count);               \
  }
OARLOCK_EXPORT_BINARY(Add)
OARLOCK_EXPORT_BINARY(Sub)
OARLOCK_EXPORT_BINARY(Mul)
OARLOCK_EXPORT_BINARY(Div)
OARLOCK_EXPORT_BINARY(Max)
OARLOCK_EXPORT_BINARY(Min)
OARLOCK_EXPORT_BINARY(Prelu)
#undef OARLOCK_EXPORT_BINARY

HWY_EXPORT(MulAdd);
void VectorMulAdd(const float* x, const float* scale, const float* shift,
                  float* out, int64_t count) {
  HWY_DYNAMIC_DISPATCH(MulAdd)(x, scale, shift, out, count);
}

HWY_EXPORT(Activate);
void VectorActivate(const Activation& activation, const float* x, float* out,
                    int64_t count) {
  HWY_DYNAMIC_DISPATCH(Activate)(activation, x, out, count);
}

HWY_EXPORT(Exp);
void VectorExp(float shift, const float* x, float* out, int64_t count) {
  HWY_DYNAMIC_DISPATCH(Exp)(shift, x, out, count);
}

#define OARLOCK_EXPORT_UNARY(Name)                               \
  HWY_EXPORT(Name);                                              \
  void Vector##Name(const float* x, float* out, int64_t count) { \
    HWY_DYNAMIC_DISPATCH(Name)(x, out, count);                   \
  }
OARLOCK_EXPORT_UNARY(Sigmoid)
OARLOCK_EXPORT_UNARY(Tanh)
OARLOCK_EXPORT_UNARY(Erf)
OARLOCK_EXPORT_UNARY(Gelu)
#undef OARLOCK_EXPORT_UNARY

HWY_EXPORT(Swish);
void VectorSwish(float beta, const float* x, float* out, int64_t count) {
  HWY_DYNAMIC_DISPATCH(Swish)(beta, x, out, count);
}

HWY_EXPORT(Lstm);
void VectorLstm(const float* gates, const float* addends, float* cell,
                float* state, int64_t count) {
  HWY_DYNAMIC_DISPATCH(Lstm)(gates, addends, cell, state, count);
}

HWY_EXPORT(Interleave);
void VectorInterleave(const float* planes, int64_t plane_step, float* out,
                      int64_t count) {
  HWY_DYNAMIC_DISPATCH(Interleave)(planes, plane_step, out, count);
}

HWY_EXPORT(Softmax);
void VectorSoftmax(float scale, const float* x, const float* addends,
                   float* out, int64_t count) {
  HWY_DYNAMIC_DISPATCH(Softmax)(scale, x, addends, out, count);
}

}  // namespace oarlock::kernels
#endif  // HWY_ONCE
