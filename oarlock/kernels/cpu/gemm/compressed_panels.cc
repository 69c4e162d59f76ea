#include "oarlock/kernels/cpu/gemm/compressed_panels.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "oarlock/kernels/cpu/gemm/compressed_panels.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
// Only after foreach_target.h.
#include "oarlock/kernels/cpu/simd/integer_ops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::kernels::HWY_NAMESPACE {
namespace {

constexpr int kMostVectors = kRegisters == 32 ? 4 : 3;

template <WeightFormat kFormat>
HWY_INLINE Vector LoadHalves(const uint16_t* from) {
  const auto bits = hn::LoadU(hn::Rebind<uint16_t, Floats>(), from);
  const auto wide = hn::PromoteTo(Ints(), bits);
  if constexpr (kFormat == WeightFormat::kBFloat16) {
    return hn::BitCast(Floats(), hn::ShiftLeft<16>(wide));
  } else {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
    return {OARLOCK_X86(cvtph_ps)(bits.raw)};
#else
    // The weights are finite. Shifted into place, only their exponent is off.
    const auto size = hn::ShiftLeft<13>(hn::And(wide, hn::Set(Ints(), 0x7FFF)));
    const auto sign = hn::ShiftLeft<31>(hn::ShiftRight<15>(wide));
    return hn::Or(hn::Mul(hn::BitCast(Floats(), size), Splat(0x1p112F)),
                  hn::BitCast(Floats(), sign));
#endif
  }
}

// Each decoder calls `take(k, weights)` for every row in turn, with the
// kVectors vectors of that row.
template <WeightFormat kFormat, int kVectors, typename Take>
HWY_INLINE void DecodeHalves(const CompressedPanel& panel, const Take& take) {
  const auto* halves = reinterpret_cast<const uint16_t*>(panel.data);
  for (int64_t k = 0; k < panel.depth; ++k, halves += kVectors * kLanes) {
    PrefetchStream<2 * kVectors * kLanes>(halves);
    Vector weights[kVectors];
    OARLOCK_UNROLLED for (int v = 0; v < kVectors; ++v) {
      weights[v] = LoadHalves<kFormat>(halves + (v * kLanes));
    }
    take(k, weights);
  }
}

template <int kBits, int kVectors, typename Take>
HWY_INLINE void DecodeBlocks(const CompressedPanel& panel, const Take& take) {
  constexpr int kStride = kVectors * kLanes;
  constexpr int kPerWord = 32 / kBits;
  const IntVector mask = hn::Set(Ints(), (1 << kBits) - 1);
  const auto* words = reinterpret_cast<const int32_t*>(panel.data);
  const auto floats_at = [](const int32_t* from) OARLOCK_VECTOR_LAMBDA {
    return hn::BitCast(Floats(), LoadInts(from));
  };
  for (int64_t k = 0; k < panel.depth;) {
    Vector scales[kVectors];
    Vector zeros[kVectors];
    OARLOCK_UNROLLED for (int v = 0; v < kVectors; ++v) {
      scales[v] = floats_at(words + (v * kLanes));
      zeros[v] = panel.has_zeros ? floats_at(words + kStride + (v * kLanes))
                                 : Splat(1 << (kBits - 1));
    }
    words += panel.has_zeros ? 2 * kStride : kStride;
    const int64_t end = std::min(k + panel.block_size, panel.depth);
    for (; k < end; words += kStride) {
      PrefetchStream<4 * kStride>(words);
      IntVector codes[kVectors];
      OARLOCK_UNROLLED for (int v = 0; v < kVectors; ++v) {
        codes[v] = LoadInts(words + (v * kLanes));
      }
      for (const int64_t last = std::min(k + kPerWord, end); k < last; ++k) {
        Vector weights[kVectors];
        OARLOCK_UNROLLED for (int v = 0; v < kVectors; ++v) {
          const Vector code = hn::ConvertTo(Floats(), hn::And(codes[v], mask));
          weights[v] = hn::Mul(hn::Sub(code, zeros[v]), scales[v]);
          codes[v] = hn::ShiftRight<kBits>(codes[v]);
        }
        take(k, weights);
      }
    }
  }
}

template <int kVectors, typename Take>
HWY_INLINE void Decode(const CompressedPanel& panel, const Take& take) {
  if (panel.format == WeightFormat::kFloat16) {
    return DecodeHalves<WeightFormat::kFloat16, kVectors>(panel, take);
  }
  if (panel.format == WeightFormat::kBFloat16) {
    return DecodeHalves<WeightFormat::kBFloat16, kVectors>(panel, take);
  }
  if (panel.bits == 2) return DecodeBlocks<2, kVectors>(panel, take);
  if (panel.bits == 4) return DecodeBlocks<4, kVectors>(panel, take);
  DecodeBlocks<8, kVectors>(panel, take);
}

template <int kVectors = kMostVectors>
void ExpandVectors(const CompressedPanel panel, float* out) {
  if constexpr (kVectors > 1) {
    if (panel.stride < kVectors * kLanes) {
      return ExpandVectors<kVectors - 1>(panel, out);
    }
  }
  Decode<kVectors>(
      panel, [out](int64_t k, const Vector* weights) OARLOCK_VECTOR_LAMBDA {
        OARLOCK_UNROLLED for (int v = 0; v < kVectors; ++v) {
          AllLanes::Store(weights[v], out + (((k * kVectors) + v) * kLanes));
        }
      });
}

// For whole blocks of 4 bits without zero points. It scales each block's sum
// rather than each weight.
template <int kVectors>
HWY_INLINE void MultiplySignedNibbles(const CompressedPanel& panel,
                                      const float* row,
                                      Vector (&sums)[kVectors]) {
  constexpr int kStride = kVectors * kLanes;
  // Flipping a code's top bit takes 8 from it, in two's complement.
  const IntVector top_bits = hn::Set(Ints(), static_cast<int32_t>(0x88888888));
  const auto* words = reinterpret_cast<const int32_t*>(panel.data);
  for (int64_t k = 0; k < panel.depth;) {
    const int32_t* scales = words;
    words += kStride;
    Vector parts[2][kVectors];
    OARLOCK_UNROLLED for (int v = 0; v < kVectors; ++v) {
      parts[0][v] = parts[1][v] = Splat(0);
    }
    for (const int64_t end = k + panel.block_size; k < end;
         k += 8, words += kStride) {
      PrefetchStream<5 * kStride>(words);
      IntVector codes[kVectors];
      OARLOCK_UNROLLED for (int v = 0; v < kVectors; ++v) {
        codes[v] = hn::Xor(LoadInts(words + (v * kLanes)), top_bits);
      }
      OARLOCK_UNROLLED for (int i = 0; i < 8; ++i) {
        const Vector x = Splat(row[k + i]);
        OARLOCK_UNROLLED for (int v = 0; v < kVectors; ++v) {
          const IntVector code =
              hn::ShiftRight<28>(hn::ShiftLeftSame(codes[v], 28 - (4 * i)));
          parts[i % 2][v] = InRegister(
              hn::MulAdd(x, hn::ConvertTo(Floats(), code), parts[i % 2][v]));
        }
      }
    }
    OARLOCK_UNROLLED for (int v = 0; v < kVectors; ++v) {
      const Vector scale =
          hn::BitCast(Floats(), LoadInts(scales + (v * kLanes)));
      sums[v] = hn::MulAdd(hn::Add(parts[0][v], parts[1][v]), scale, sums[v]);
    }
  }
}

template <int kVectors = kMostVectors>
void MultiplyVectors(const CompressedPanel panel, const float* row,
                     float* out) {
  if constexpr (kVectors > 1) {
    if (panel.stride < kVectors * kLanes) {
      return MultiplyVectors<kVectors - 1>(panel, row, out);
    }
  }
  Vector sums[kVectors];
  OARLOCK_UNROLLED for (Vector& sum : sums) sum = Splat(0);
  if (panel.bits == 4 && !panel.has_zeros &&
      panel.depth % panel.block_size == 0) {
    MultiplySignedNibbles(panel, row, sums);
  } else {
    Decode<kVectors>(
        panel, [&](int64_t k, const Vector* weights) OARLOCK_VECTOR_LAMBDA {
          OARLOCK_UNROLLED for (int v = 0; v < kVectors; ++v) {
            sums[v] = hn::MulAdd(Splat(row[k]), weights[v], sums[v]);
          }
        });
  }
  OARLOCK_UNROLLED for (int v = 0; v < kVectors; ++v) {
    AllLanes::Store(sums[v], out + (v * kLanes));
  }
}

void ExpandOfTarget(const CompressedPanel& panel, float* weights) {
  ExpandVectors(panel, weights);
}

void MultiplyOfTarget(const CompressedPanel& panel, const float* row,
                      float* sums) {
  MultiplyVectors(panel, row, sums);
}

}  // namespace
}  // namespace oarlock::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oarlock::kernels {

void ExpandPanel(const CompressedPanel& panel, float* weights) {
  OARLOCK_DISPATCH(ExpandOfTarget, panel, weights);
}

void MultiplyRowByPanel(const CompressedPanel& panel, const float* row,
                        float* sums) {
  OARLOCK_DISPATCH(MultiplyOfTarget, panel, row, sums);
}

}  // namespace oarlock::kernels
#endif  // HWY_ONCE
