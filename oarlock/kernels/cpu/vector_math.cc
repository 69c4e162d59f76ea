#include "oarlock/kernels/cpu/vector_math.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "oarlock/kernels/cpu/vector_math.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
// Only after foreach_target.h.
#include "hwy/contrib/math/math-inl.h"
#include "hwy/highway.h"
#include "oarlock/kernels/cpu/vector_ops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::kernels::HWY_NAMESPACE {
namespace {

// out[i] = function(in[i]...)
template <typename Function, typename... In>
HWY_INLINE void Apply(float* out, int64_t count, const Function& function,
                      const In*... in) {
  ForEachVector(count, [&](auto d, int64_t i) OARLOCK_VECTOR_LAMBDA {
    hn::StoreU(function(hn::LoadU(d, in + i)...), d, out + i);
  });
}

// Highway's Exp is defined only up to 104, which already overflows, and not for
// NaN or infinities.
template <typename V>
HWY_INLINE V ExpOf(V x) {
  const hn::DFromV<V> d;
  const V finite =
      hn::Min(hn::Max(hn::IfThenZeroElse(hn::IsNaN(x), x), hn::Set(d, -105.0F)),
              hn::Set(d, 100.0F));
  return hn::IfThenElse(hn::IsNaN(x), x, hn::Exp(d, finite));
}

template <typename V>
HWY_INLINE V SigmoidOf(V x) {
  const V one = hn::Set(hn::DFromV<V>(), 1.0F);
  return hn::Div(one, hn::Add(one, ExpOf(hn::Neg(x))));
}

void Add(const float* x, const float* y, float* out, int64_t count) {
  Apply(
      out, count,
      [](auto a, auto b) OARLOCK_VECTOR_LAMBDA { return hn::Add(a, b); }, x, y);
}

void Sub(const float* x, const float* y, float* out, int64_t count) {
  Apply(
      out, count,
      [](auto a, auto b) OARLOCK_VECTOR_LAMBDA { return hn::Sub(a, b); }, x, y);
}

void Mul(const float* x, const float* y, float* out, int64_t count) {
  Apply(
      out, count,
      [](auto a, auto b) OARLOCK_VECTOR_LAMBDA { return hn::Mul(a, b); }, x, y);
}

void Div(const float* x, const float* y, float* out, int64_t count) {
  Apply(
      out, count,
      [](auto a, auto b) OARLOCK_VECTOR_LAMBDA { return hn::Div(a, b); }, x, y);
}

void Max(const float* x, const float* y, float* out, int64_t count) {
  Apply(
      out, count,
      [](auto a, auto b) OARLOCK_VECTOR_LAMBDA { return Maximum(a, b); }, x, y);
}

void Min(const float* x, const float* y, float* out, int64_t count) {
  const auto minimum = [](auto a, auto b) OARLOCK_VECTOR_LAMBDA {
    return hn::IfThenElse(hn::IsNaN(b), b, AtMost(a, b));
  };
  Apply(out, count, minimum, x, y);
}

void Prelu(const float* x, const float* slope, float* out, int64_t count) {
  const auto prelu = [](auto v, auto factor) OARLOCK_VECTOR_LAMBDA {
    const auto zero = hn::Zero(hn::DFromV<decltype(v)>());
    return hn::IfThenElse(hn::Lt(v, zero), hn::Mul(v, factor), v);
  };
  Apply(out, count, prelu, x, slope);
}

void MulAdd(const float* x, const float* scale, const float* shift, float* out,
            int64_t count) {
  const auto mul_add = [](auto a, auto b, auto c) OARLOCK_VECTOR_LAMBDA {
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
  const auto exp = [shift](auto v) OARLOCK_VECTOR_LAMBDA {
    return ExpOf(hn::Add(v, hn::Set(hn::DFromV<decltype(v)>(), shift)));
  };
  Apply(out, count, exp, x);
}

void Sigmoid(const float* x, float* out, int64_t count) {
  Apply(
      out, count, [](auto v) OARLOCK_VECTOR_LAMBDA { return SigmoidOf(v); }, x);
}

void Swish(float beta, const float* x, float* out, int64_t count) {
  const auto swish = [beta](auto v) OARLOCK_VECTOR_LAMBDA {
    const auto gate = hn::Mul(v, hn::Set(hn::DFromV<decltype(v)>(), beta));
    return hn::Mul(v, SigmoidOf(gate));
  };
  Apply(out, count, swish, x);
}

void Tanh(const float* x, float* out, int64_t count) {
  const auto tanh = [](auto v) OARLOCK_VECTOR_LAMBDA {
    const auto number = hn::IfThenZeroElse(hn::IsNaN(v), v);
    return hn::IfThenElse(hn::IsNaN(v), v,
                          hn::Tanh(hn::DFromV<decltype(v)>(), number));
  };
  Apply(out, count, tanh, x);
}

}  // namespace
}  // namespace oarlock::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oarlock::kernels {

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

HWY_EXPORT(Sigmoid);
void VectorSigmoid(const float* x, float* out, int64_t count) {
  HWY_DYNAMIC_DISPATCH(Sigmoid)(x, out, count);
}

HWY_EXPORT(Swish);
void VectorSwish(float beta, const float* x, float* out, int64_t count) {
  HWY_DYNAMIC_DISPATCH(Swish)(beta, x, out, count);
}

HWY_EXPORT(Tanh);
void VectorTanh(const float* x, float* out, int64_t count) {
  HWY_DYNAMIC_DISPATCH(Tanh)(x, out, count);
}

}  // namespace oarlock::kernels
#endif  // HWY_ONCE
