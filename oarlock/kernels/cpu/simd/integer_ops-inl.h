// Building blocks of the Highway loops over bytes. Highway 1.0 lacks the dot
// products of integers, so x86's instructions for them are all named here.

// NOLINTBEGIN(llvm-header-guard): Highway toggles this for each target.
#if defined(OARLOCK_KERNELS_CPU_SIMD_INTEGER_OPS_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef OARLOCK_KERNELS_CPU_SIMD_INTEGER_OPS_INL_H_
#undef OARLOCK_KERNELS_CPU_SIMD_INTEGER_OPS_INL_H_
#else
#define OARLOCK_KERNELS_CPU_SIMD_INTEGER_OPS_INL_H_
#endif
// NOLINTEND(llvm-header-guard)

#include <cstdint>
#include <cstring>
#include <type_traits>

#include "hwy/highway.h"
#include "oarlock/kernels/cpu/simd/vector_ops-inl.h"

// The name of an intrinsic at this target's width.
#undef OARLOCK_X86
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
#define OARLOCK_X86(name) _mm512_##name
#elif HWY_ARCH_X86 && HWY_TARGET == HWY_AVX2
#define OARLOCK_X86(name) _mm256_##name
#elif HWY_ARCH_X86 && HWY_TARGET <= HWY_SSSE3
#define OARLOCK_X86(name) _mm_##name
#endif

HWY_BEFORE_NAMESPACE();
namespace oarlock::kernels::HWY_NAMESPACE {

// A lane holds one int32, two int16 or four bytes.
using Ints = hn::RebindToSigned<Floats>;
using IntVector = hn::Vec<Ints>;

HWY_INLINE IntVector LoadInts(const int32_t* from) {
  return hn::LoadU(Ints(), from);
}

// The four bytes at `from`, in every lane.
HWY_INLINE IntVector BroadcastWord(const uint8_t* from) {
  int32_t word = 0;
  std::memcpy(&word, from, sizeof(word));
  return hn::Set(Ints(), word);
}

// One uint8_t or int8_t in each lane.
template <typename Byte>
HWY_INLINE IntVector LoadBytes(const Byte* from) {
  return hn::PromoteTo(Ints(), hn::LoadU(hn::Rebind<Byte, Ints>(), from));
}

// Lane i of `pairs` gets a[i] and b[i], as two int16.
template <int kVectors>
HWY_INLINE void LoadBytePairs(const uint8_t* a, const uint8_t* b,
                              IntVector (&pairs)[kVectors]) {
#if HWY_ARCH_X86 && HWY_TARGET == HWY_AVX2
  if constexpr (kVectors == 2) {
    // Both halves of a vector get all 16 bytes, so no shuffle crosses them.
    const hn::ScalableTag<uint8_t> bytes;
    const __m256i first = hn::LoadDup128(bytes, a).raw;
    const __m256i second = hn::LoadDup128(bytes, b).raw;
    const __m256i order = _mm256_setr_epi8(
        0, -1, 8, -1, 1, -1, 9, -1, 2, -1, 10, -1, 3, -1, 11, -1,  //
        4, -1, 12, -1, 5, -1, 13, -1, 6, -1, 14, -1, 7, -1, 15, -1);
    pairs[0].raw =
        _mm256_shuffle_epi8(_mm256_unpacklo_epi64(first, second), order);
    pairs[1].raw =
        _mm256_shuffle_epi8(_mm256_unpackhi_epi64(first, second), order);
    return;
  }
#elif HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  // Each quarter of a vector gets all 16 bytes, and picks its own four.
  const hn::ScalableTag<uint8_t> bytes;
  const __m512i order =
      hn::Mul(hn::Iota(Ints(), 0), hn::Set(Ints(), 0x10001)).raw;
  constexpr __mmask64 kFirstBytes = 0x1111111111111111;
  OARLOCK_UNROLLED for (int v = 0; v < kVectors; ++v) {
    pairs[v].raw = _mm512_mask_shuffle_epi8(
        _mm512_maskz_shuffle_epi8(
            kFirstBytes, hn::LoadDup128(bytes, a + (v * kLanes)).raw, order),
        kFirstBytes << 2, hn::LoadDup128(bytes, b + (v * kLanes)).raw, order);
  }
  return;
#endif
  OARLOCK_UNROLLED for (int v = 0; v < kVectors; ++v) {
    pairs[v] = hn::Or(LoadBytes(a + (v * kLanes)),
                      hn::ShiftLeft<16>(LoadBytes(b + (v * kLanes))));
  }
}

// In each lane, the dot product of two int16 with two int16.
HWY_INLINE IntVector DotPairs(IntVector x, IntVector w) {
#ifdef OARLOCK_X86
  return {OARLOCK_X86(madd_epi16)(x.raw, w.raw)};
#else
  const auto low = [](IntVector v) OARLOCK_VECTOR_LAMBDA {
    return hn::ShiftRight<16>(hn::ShiftLeft<16>(v));
  };
  return hn::Add(hn::Mul(low(x), low(w)),
                 hn::Mul(hn::ShiftRight<16>(x), hn::ShiftRight<16>(w)));
#endif
}

// sum + addend, for a sum that stays in a register through a loop. Left to
// itself, GCC keeps two copies of each such sum, and spills them.
HWY_INLINE IntVector Accumulate(IntVector sum, IntVector addend) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  asm("vpaddd %1, %0, %0" : "+v"(sum.raw) : "v"(addend.raw));
  return sum;
#else
  return hn::Add(sum, addend);
#endif
}

#ifdef OARLOCK_X86
// Adds to each lane the dot product of kWords * 4 uint8 with as many int8. It
// is exact only if each half of the lane sums to an int16; see DotMethod.
template <int kWords>
HWY_INLINE IntVector AddDotBytes(IntVector sum, const IntVector (&x)[kWords],
                                 const IntVector* w, int w_step) {
  auto halves = OARLOCK_X86(maddubs_epi16)(x[0].raw, w[0].raw);
  if constexpr (kWords == 2) {
    halves = OARLOCK_X86(add_epi16)(
        halves, OARLOCK_X86(maddubs_epi16)(x[1].raw, w[w_step].raw));
  }
  return Accumulate(sum, DotPairs({halves}, hn::Set(Ints(), 0x10001)));
}

// Adds to each lane the dot product of four uint8 with four int8. As assembly,
// it needs no compiler target of its own; call it only if HasVnni().
HWY_INLINE IntVector AddDotVnni(IntVector sum, IntVector x, IntVector w) {
#if HWY_TARGET <= HWY_AVX3
  asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(x.raw), "v"(w.raw));
#else
  asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum.raw) : "x"(x.raw), "x"(w.raw));
#endif
  return sum;
}
#endif

// Keeps the compiler from fusing the multiplication that gave `v` with an
// addition, which would round differently on processors that have FMA.
HWY_INLINE Vector Rounded(Vector v) {
#if HWY_ARCH_ARM_A64
  asm("" : "+w"(v.raw));
#endif
  return InRegister(v);
}

// With ties to even. Sizes beyond 2^22 may come out as any other such size.
HWY_INLINE Vector RoundToEven(Vector v) {
#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128
  const Vector shift = Splat(0x1.8p23F);
  return hn::Sub(hn::Add(v, shift), shift);
#else
  return hn::Round(v);
#endif
}

// clamp(round(v), low, high), with ties to even, and `low` for NaN. Both bounds
// are whole numbers below 2^22 in size.
HWY_INLINE IntVector RoundClamped(Vector v, Vector low, Vector high) {
#ifdef OARLOCK_X86
  return {OARLOCK_X86(cvtps_epi32)(hn::Min(hn::Max(v, low), high).raw)};
#else
  // Adding this leaves the rounded value in the low bits.
  const Vector shift = Splat(0x1.8p23F);
  v = AtMost(hn::IfThenElse(hn::Gt(v, low), v, low), high);
  return hn::Sub(hn::BitCast(Ints(), hn::Add(v, shift)),
                 hn::BitCast(Ints(), shift));
#endif
}

// Stores the low byte of each lane, which holds an int8 or a uint8.
HWY_INLINE void StoreBytes(IntVector v, uint8_t* to) {
  const hn::Rebind<uint8_t, Ints> bytes;
  hn::StoreU(
      hn::TruncateTo(bytes, hn::BitCast(hn::RebindToUnsigned<Ints>(), v)),
      bytes, to);
}

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
// Packing four vectors into bytes interleaves them, a word at a time.
HWY_INLINE IntVector InSourceOrder(IntVector packed) {
#if HWY_TARGET == HWY_AVX2
  return {_mm256_permutevar8x32_epi32(
      packed.raw, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7))};
#else
  return {_mm512_permutexvar_epi32(
      _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15),
      packed.raw)};
#endif
}
#endif

// Rounds floats to bytes: clamp(round(x) + zero, low, high), with ties to even
// and `low` for NaN. kIsBounded promises that no x is 2^31 or more.
template <bool kIsBounded = false>
class ByteRounder {
 public:
  HWY_INLINE ByteRounder(int zero, int low, int high)
      : low_(Splat(static_cast<float>(low - zero))),
        high_(Splat(static_cast<float>(high - zero))),
        zero_(hn::Set(Ints(), zero)),
        above_low_(Repeated<int16_t>(zero - low)),
        span_(Repeated<uint8_t>(high - low)),
        low_byte_(Repeated<uint8_t>(low)) {}

  // Writes `count` bytes from `vector_at(i)`, for i = 0, kLanes and so on. The
  // last vector may reach beyond `count`.
  template <typename VectorAt>
  HWY_INLINE void Store(int64_t count, uint8_t* out,
                        const VectorAt& vector_at) const {
    int64_t i = 0;
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
    // Packing saturates at 0, so the bytes go through it counted from `low`.
    const auto pair_at = [&](int64_t at) OARLOCK_VECTOR_LAMBDA {
      const auto whole = [&](Vector v) OARLOCK_VECTOR_LAMBDA {
        return OARLOCK_X86(cvtps_epi32)(
            (kIsBounded ? v : AtMost(v, high_)).raw);
      };
      return OARLOCK_X86(adds_epi16)(
          OARLOCK_X86(packs_epi32)(whole(vector_at(at)),
                                   whole(vector_at(at + kLanes))),
          above_low_.raw);
    };
    const hn::ScalableTag<uint8_t> bytes;
    const auto bytes_of = [&](auto first, auto second) OARLOCK_VECTOR_LAMBDA {
      const IntVector ordered =
          InSourceOrder({OARLOCK_X86(packus_epi16)(first, second)});
      return hn::Add(
          hn::Min(hn::BitCast(bytes, ordered), hn::BitCast(bytes, span_)),
          hn::BitCast(bytes, low_byte_));
    };
    for (; i + (4 * kLanes) <= count; i += 4 * kLanes) {
      hn::StoreU(bytes_of(pair_at(i), pair_at(i + (2 * kLanes))), bytes,
                 out + i);
    }
    if (i + (2 * kLanes) <= count) {
      const auto pair = pair_at(i);
      hn::StoreU(hn::LowerHalf(bytes_of(pair, pair)),
                 hn::Half<decltype(bytes)>(), out + i);
      i += 2 * kLanes;
    }
#endif
    const auto rounded = [&](int64_t at) OARLOCK_VECTOR_LAMBDA {
      return hn::Add(RoundClamped(vector_at(at), low_, high_), zero_);
    };
    for (; i + kLanes <= count; i += kLanes) StoreBytes(rounded(i), out + i);
    if (i >= count) return;
    uint8_t last[kLanes];
    StoreBytes(rounded(i), last);
    std::memcpy(out + i, last, count - i);
  }

 private:
  // Each lane holds as many copies of `value` as fit.
  template <typename T>
  static HWY_INLINE IntVector Repeated(int value) {
    const uint32_t ones = sizeof(T) == 1 ? 0x01010101 : 0x00010001;
    return hn::Set(Ints(),
                   static_cast<int32_t>(
                       ones * static_cast<std::make_unsigned_t<T>>(value)));
  }

  Vector low_;
  Vector high_;
  IntVector zero_;
  IntVector above_low_;
  IntVector span_;
  IntVector low_byte_;
};

}  // namespace oarlock::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // OARLOCK_KERNELS_CPU_SIMD_INTEGER_OPS_INL_H_
