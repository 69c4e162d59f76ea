#include "oarlock/kernels/cpu/simd/halves.h"

#include <cmath>
#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "oarlock/kernels/cpu/simd/halves.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
// Only after foreach_target.h.
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::kernels::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
using Words = hn::RebindToUnsigned<Floats>;
using HalfWords = hn::Rebind<uint16_t, Floats>;

// `convert(i)` does the vector at `i`, and returns it as floats. Instructions
// keep other bits of a NaN than Cast() does, so NaNs are converted again.
template <typename From, typename To, typename Convert>
HWY_INLINE void ConvertAll(const From* x, To* out, int64_t count,
                           const Convert& convert) {
  const Floats d;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  // A NaN among the values stays in their sum, which is cheaper than a test.
  auto even = hn::Zero(d);
  auto odd = hn::Zero(d);
  int64_t done = 0;
  for (; done + (2 * lanes) <= count; done += 2 * lanes) {
    even = hn::Add(even, convert(done));
    odd = hn::Add(odd, convert(done + lanes));
  }
  if (!hn::AllFalse(d, hn::IsNaN(hn::Add(even, odd)))) {
    for (int64_t i = 0; i < done; ++i) {
      if (std::isnan(static_cast<float>(x[i]))) out[i] = x[i];
    }
  }
  for (int64_t i = done; i < count; ++i) out[i] = x[i];
}

template <typename T>
HWY_INLINE T Combined(HalfOperation operation, T x, T y) {
  if constexpr (std::is_same_v<T, float>) {
    if (operation == HalfOperation::kAdd) return x + y;
    return operation == HalfOperation::kSubtract ? x - y : x * y;
  } else {
    if (operation == HalfOperation::kAdd) return hn::Add(x, y);
    return operation == HalfOperation::kSubtract ? hn::Sub(x, y)
                                                 : hn::Mul(x, y);
  }
}

// The upper half of each word is the nearest bfloat16. Adding just under half a
// unit, and the last bit that is kept, rounds ties to even.
HWY_INLINE hn::Vec<Words> RoundedWords(hn::Vec<Floats> wide) {
  const Words d;
  const auto words = hn::BitCast(d, wide);
  const auto last = hn::And(hn::ShiftRight<16>(words), hn::Set(d, 1));
  return hn::Add(hn::Add(words, hn::Set(d, 0x7FFF)), last);
}

// Without F16C, Highway's conversions neither round nor keep infinities.
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2 && !defined(HWY_DISABLE_F16C)

using Halves = hn::Rebind<hwy::float16_t, Floats>;

void WidenFloat16(const float16* x, float* out, int64_t count) {
  const auto* bits = reinterpret_cast<const uint16_t*>(x);
  ConvertAll(x, out, count, [=](int64_t i) HWY_ATTR {
    const auto wide = hn::PromoteTo(
        Floats(), hn::BitCast(Halves(), hn::LoadU(HalfWords(), bits + i)));
    hn::StoreU(wide, Floats(), out + i);
    return wide;
  });
}

void NarrowFloat16(const float* x, float16* out, int64_t count) {
  auto* bits = reinterpret_cast<uint16_t*>(out);
  ConvertAll(x, out, count, [=](int64_t i) HWY_ATTR {
    const auto wide = hn::LoadU(Floats(), x + i);
    hn::StoreU(hn::BitCast(HalfWords(), hn::DemoteTo(Halves(), wide)),
               HalfWords(), bits + i);
    return wide;
  });
}

// Returns how many elements it has done.
int64_t CombineFloat16Vectors(HalfOperation operation, const uint16_t* x,
                              const uint16_t* y, uint16_t* out, int64_t count) {
  const auto lanes = static_cast<int64_t>(hn::Lanes(Floats()));
  const auto load = [](const uint16_t* from) HWY_ATTR {
    return hn::PromoteTo(Floats(),
                         hn::BitCast(Halves(), hn::LoadU(HalfWords(), from)));
  };
  int64_t i = 0;
  for (; i + lanes <= count; i += lanes) {
    const auto result = Combined(operation, load(x + i), load(y + i));
    hn::StoreU(hn::BitCast(HalfWords(), hn::DemoteTo(Halves(), result)),
               HalfWords(), out + i);
  }
  return i;
}

#else

int64_t CombineFloat16Vectors(HalfOperation /*operation*/,
                              const uint16_t* /*x*/, const uint16_t* /*y*/,
                              uint16_t* /*out*/, int64_t /*count*/) {
  return 0;
}

void WidenFloat16(const float16* x, float* out, int64_t count) {
  for (int64_t i = 0; i < count; ++i) out[i] = x[i];
}

void NarrowFloat16(const float* x, float16* out, int64_t count) {
  for (int64_t i = 0; i < count; ++i) out[i] = x[i];
}

#endif

void WidenBFloat16(const bfloat16* x, float* out, int64_t count) {
  const auto* bits = reinterpret_cast<const uint16_t*>(x);
  const auto lanes = static_cast<int64_t>(hn::Lanes(Floats()));
  int64_t i = 0;
  for (; i + lanes <= count; i += lanes) {
    const auto words = hn::PromoteTo(Words(), hn::LoadU(HalfWords(), bits + i));
    hn::StoreU(hn::BitCast(Floats(), hn::ShiftLeft<16>(words)), Floats(),
               out + i);
  }
  for (; i < count; ++i) out[i] = x[i];
}

void NarrowBFloat16(const float* x, bfloat16* out, int64_t count) {
  auto* bits = reinterpret_cast<uint16_t*>(out);
  ConvertAll(x, out, count, [=](int64_t i) HWY_ATTR {
    const auto wide = hn::LoadU(Floats(), x + i);
    const auto rounded = hn::ShiftRight<16>(RoundedWords(wide));
    hn::StoreU(hn::DemoteTo(HalfWords(),
                            hn::BitCast(hn::RebindToSigned<Words>(), rounded)),
               HalfWords(), bits + i);
    return wide;
  });
}

void CombineFloat16(HalfOperation operation, const float16* x, const float16* y,
                    float16* out, int64_t count) {
  int64_t i =
      CombineFloat16Vectors(operation, reinterpret_cast<const uint16_t*>(x),
                            reinterpret_cast<const uint16_t*>(y),
                            reinterpret_cast<uint16_t*>(out), count);
  for (; i < count; ++i) out[i] = Combined<float>(operation, x[i], y[i]);
}

// Each word holds two elements, which are worked on where they lie. A NaN that
// comes of bfloat16 operands has no low bits, so rounding keeps it.
void CombineBFloat16(HalfOperation operation, const bfloat16* x,
                     const bfloat16* y, bfloat16* out, int64_t count) {
  int64_t i = 0;
#if HWY_TARGET != HWY_SCALAR
  const Words d;
  const hn::Repartition<uint16_t, Words> pairs;
  const auto lanes = static_cast<int64_t>(hn::Lanes(pairs));
  const auto upper = hn::Set(d, 0xFFFF0000);
  const auto load = [&](const bfloat16* from) HWY_ATTR {
    return hn::BitCast(
        d, hn::LoadU(pairs, reinterpret_cast<const uint16_t*>(from)));
  };
  const auto combine = [&](auto a, auto b) HWY_ATTR {
    return RoundedWords(Combined(operation, hn::BitCast(Floats(), a),
                                 hn::BitCast(Floats(), b)));
  };
  for (; i + lanes <= count; i += lanes) {
    const auto a = load(x + i);
    const auto b = load(y + i);
    const auto low = combine(hn::ShiftLeft<16>(a), hn::ShiftLeft<16>(b));
    const auto high = combine(hn::And(a, upper), hn::And(b, upper));
    hn::StoreU(hn::BitCast(pairs, hn::Or(hn::ShiftRight<16>(low),
                                         hn::And(high, upper))),
               pairs, reinterpret_cast<uint16_t*>(out + i));
  }
#endif
  for (; i < count; ++i) out[i] = Combined<float>(operation, x[i], y[i]);
}

}  // namespace
}  // namespace oarlock::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oarlock::kernels {

HWY_EXPORT(WidenFloat16);
void WidenHalves(const float16* x, float* out, int64_t count) {
  HWY_DYNAMIC_DISPATCH(WidenFloat16)(x, out, count);
}

HWY_EXPORT(WidenBFloat16);
void WidenHalves(const bfloat16* x, float* out, int64_t count) {
  HWY_DYNAMIC_DISPATCH(WidenBFloat16)(x, out, count);
}

HWY_EXPORT(NarrowFloat16);
void NarrowToHalves(const float* x, float16* out, int64_t count) {
  HWY_DYNAMIC_DISPATCH(NarrowFloat16)(x, out, count);
}

HWY_EXPORT(NarrowBFloat16);
void NarrowToHalves(const float* x, bfloat16* out, int64_t count) {
  HWY_DYNAMIC_DISPATCH(NarrowBFloat16)(x, out, count);
}

HWY_EXPORT(CombineFloat16);
void CombineHalves(HalfOperation operation, const float16* x, const float16* y,
                   float16* out, int64_t count) {
  HWY_DYNAMIC_DISPATCH(CombineFloat16)(operation, x, y, out, count);
}

HWY_EXPORT(CombineBFloat16);
void CombineHalves(HalfOperation operation, const bfloat16* x,
                   const bfloat16* y, bfloat16* out, int64_t count) {
  HWY_DYNAMIC_DISPATCH(CombineBFloat16)(operation, x, y, out, count);
}

}  // namespace oarlock::kernels
#endif  // HWY_ONCE
