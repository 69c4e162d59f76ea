#include "oarlock/kernels/cpu/quantized/quantized_math.h"

#include <algorithm>
#include <cstring>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "oarlock/kernels/cpu/quantized/quantized_math.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
// Only after foreach_target.h.
#include "oarlock/kernels/cpu/simd/integer_ops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::kernels::HWY_NAMESPACE {
namespace {

using Bytes = hn::ScalableTag<uint8_t>;
constexpr int kByteLanes = hn::MaxLanes(Bytes());

// Calls `run(i, count, pointers...)` so that it may read whole vectors: the
// last few elements of each array go through a padded copy.
template <typename Run, typename... T>
HWY_INLINE void InWholeVectors(int64_t count, const Run& run, const T*... in) {
  const int64_t whole = count / kLanes * kLanes;
  run(0, whole, in...);
  if (whole == count) return;
  const auto padded = [&]<typename U>(const U* from) {
    std::array<U, kLanes> copy{};
    std::copy(from + whole, from + count, copy.begin());
    return copy;
  };
  run(whole, count - whole, padded(in).data()...);
}

// Writes `count` bytes, rounded from the floats that `vector_at(i)` gives.
template <typename VectorAt>
HWY_INLINE void RoundToBytes(ByteRange range, int64_t count, void* out,
                             const VectorAt& vector_at) {
  ByteRounder(range.zero, range.low, range.high)
      .Store(count, static_cast<uint8_t*>(out), vector_at);
}

HWY_INLINE Vector ToFloats(IntVector v) { return hn::ConvertTo(Floats(), v); }

template <typename Visit>
HWY_INLINE void VisitBytes(const void* data, bool is_signed,
                           const Visit& visit) {
  if (is_signed) return visit(static_cast<const int8_t*>(data));
  visit(static_cast<const uint8_t*>(data));
}

void QuantizeEachOf(const float* x, const float* scales, const float* zeros,
                    int low, int high, void* out, int64_t count) {
  const auto run = [=](int64_t at, int64_t size, const float* in,
                       const float* scale, const float* zero) HWY_ATTR {
    RoundToBytes({0, low, high}, size, static_cast<uint8_t*>(out) + at,
                 [&](int64_t i) OARLOCK_VECTOR_LAMBDA {
                   const Vector ratio = hn::Div(AllLanes::Load(in + i),
                                                AllLanes::Load(scale + i));
                   return hn::Add(RoundToEven(ratio), AllLanes::Load(zero + i));
                 });
  };
  InWholeVectors(count, run, x, scales, zeros);
}

void QuantizeAllOf(const float* x, float scale, ByteRange range, void* out,
                   int64_t count) {
  const auto run = [=](int64_t at, int64_t size, const float* in) HWY_ATTR {
    const Vector scales = Splat(scale);
    RoundToBytes(range, size, static_cast<uint8_t*>(out) + at,
                 [&](int64_t i) OARLOCK_VECTOR_LAMBDA {
                   return hn::Div(AllLanes::Load(in + i), scales);
                 });
  };
  InWholeVectors(count, run, x);
}

void DequantizeEachOf(const void* x, bool is_signed, const float* scales,
                      const float* zeros, float* out, int64_t count) {
  const auto run = [=](int64_t at, int64_t size, const auto* in,
                       const float* scale, const float* zero) HWY_ATTR {
    ForEachVector(size, [&](auto lanes, int64_t i) OARLOCK_VECTOR_LAMBDA {
      const Vector centred =
          hn::Sub(ToFloats(LoadBytes(in + i)), AllLanes::Load(zero + i));
      lanes.Store(hn::Mul(centred, AllLanes::Load(scale + i)), out + at + i);
    });
  };
  VisitBytes(x, is_signed, [&](const auto* in) HWY_ATTR {
    InWholeVectors(count, run, in, scales, zeros);
  });
}

std::array<float, 2> RangeOf(const float* x, int64_t count) {
  // Several of each hide the latency of the comparison.
  constexpr int kWays = 4;
  Vector least[kWays];
  Vector most[kWays];
  OARLOCK_UNROLLED for (int w = 0; w < kWays; ++w) {
    least[w] = most[w] = Splat(0);
  }
  const auto take = [&](int w, Vector v) OARLOCK_VECTOR_LAMBDA {
    least[w] = AtMost(least[w], v);
    most[w] = AtLeast(most[w], v);
  };
  int64_t i = 0;
  for (; i + (kWays * kLanes) <= count; i += kWays * kLanes) {
    OARLOCK_UNROLLED for (int w = 0; w < kWays; ++w) {
      take(w, AllLanes::Load(x + i + (w * kLanes)));
    }
  }
  ForEachVector(count - i, [&](auto lanes, int64_t j) OARLOCK_VECTOR_LAMBDA {
    take(0, lanes.Load(x + i + j));
  });
  OARLOCK_UNROLLED for (int w = 1; w < kWays; ++w) {
    take(0, least[w]);
    take(0, most[w]);
  }
  return {hn::GetLane(hn::MinOfLanes(Floats(), least[0])),
          hn::GetLane(hn::MaxOfLanes(Floats(), most[0]))};
}

template <bool kMultiplies, typename X, typename Y>
void CombineAs(const QuantizedArithmetic& op, const X* x, const Y* y, void* out,
               int64_t count) {
  const auto run = [op, out](int64_t at, int64_t size, const X* a,
                             const Y* b) HWY_ATTR {
    const auto number = [](const auto* byte,
                           ByteFormat format) OARLOCK_VECTOR_LAMBDA {
      return Rounded(hn::Mul(
          ToFloats(hn::Sub(LoadBytes(byte), hn::Set(Ints(), format.zero))),
          Splat(format.scale)));
    };
    const QuantizedArithmetic own = op;  // Cannot alias what is stored.
    RoundToBytes(own.out, size, static_cast<uint8_t*>(out) + at,
                 [&](int64_t i) OARLOCK_VECTOR_LAMBDA {
                   const Vector first = number(a + i, own.x);
                   const Vector second = number(b + i, own.y);
                   return hn::Div(kMultiplies ? hn::Mul(first, second)
                                              : hn::Add(first, second),
                                  Splat(own.out_scale));
                 });
  };
  InWholeVectors(count, run, x, y);
}

void CombineOf(const QuantizedArithmetic& op, const void* x, const void* y,
               void* out, int64_t count) {
  VisitBytes(x, op.x.is_signed, [&](const auto* a) HWY_ATTR {
    VisitBytes(y, op.y.is_signed, [&](const auto* b) HWY_ATTR {
      if (op.multiplies) return CombineAs<true>(op, a, b, out, count);
      CombineAs<false>(op, a, b, out, count);
    });
  });
}

void LookUpOf(const uint8_t* table, const uint8_t* x, uint8_t* out,
              int64_t count) {
  int64_t i = 0;
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  // A shuffle looks up 16 entries, and gives 0 for an index of 128 or more. A
  // saturating addition leaves just one sixteenth of the bytes below that.
  const Bytes d;
  for (; i + (2 * kByteLanes) <= count; i += 2 * kByteLanes) {
    hn::Vec<Bytes> index[2];
    hn::Vec<Bytes> found[2];
    OARLOCK_UNROLLED for (int v = 0; v < 2; ++v) {
      index[v] = hn::LoadU(d, x + i + (v * kByteLanes));
      found[v] = hn::Zero(d);
    }
    OARLOCK_UNROLLED for (int part = 0; part < 256; part += 16) {
      const auto entries = hn::LoadDup128(d, table + part);
      OARLOCK_UNROLLED for (int v = 0; v < 2; ++v) {
        found[v] =
            hn::Or(found[v],
                   hn::TableLookupBytesOr0(
                       entries, hn::SaturatedAdd(index[v], hn::Set(d, 0x70))));
        index[v] = hn::Sub(index[v], hn::Set(d, 16));
      }
    }
    OARLOCK_UNROLLED for (int v = 0; v < 2; ++v) {
      hn::StoreU(found[v], d, out + i + (v * kByteLanes));
    }
  }
#endif
  for (; i < count; ++i) out[i] = table[x[i]];
}

template <bool kHasBias>
HWY_INLINE Vector Scaled(const SumBlock& block, int64_t row, int64_t column) {
  const Vector scaled =
      hn::Mul(ToFloats(LoadInts(block.sums + (row * block.sums_step) + column)),
              AllLanes::Load(block.scales + column));
  if constexpr (!kHasBias) return scaled;
  return hn::Add(Rounded(scaled), AllLanes::Load(block.biases + column));
}

template <bool kHasBias, bool kIsBounded>
void RequantizeRows(const SumBlock block, ByteRange range, uint8_t* out) {
  const ByteRounder<kIsBounded> rounder(range.zero, range.low, range.high);
  for (int64_t row = 0; row < block.rows; ++row) {
    rounder.Store(block.columns, out + (row * block.pitch),
                  [&](int64_t column) OARLOCK_VECTOR_LAMBDA {
                    return Scaled<kHasBias>(block, row, column);
                  });
  }
}

void RequantizeOf(const SumBlock& block, ByteRange range, void* out) {
  auto* bytes = static_cast<uint8_t*>(out);
  if (block.biases != nullptr) {
    return RequantizeRows<true, false>(block, range, bytes);
  }
  if (block.are_scales_small) {
    return RequantizeRows<false, true>(block, range, bytes);
  }
  RequantizeRows<false, false>(block, range, bytes);
}

void DequantizeSumsOf(const SumBlock& given, const float* residual,
                      const Activation& activation, float* out) {
  const SumBlock block = given;  // Cannot alias what is stored.
  WithActivation(activation, [&](const auto& activate) OARLOCK_VECTOR_LAMBDA {
    for (int64_t row = 0; row < block.rows; ++row) {
      const int64_t first = row * block.pitch;
      ForEachVector(block.columns,
                    [&](auto lanes, int64_t c) OARLOCK_VECTOR_LAMBDA {
                      Vector y = block.biases != nullptr
                                     ? Scaled<true>(block, row, c)
                                     : Rounded(Scaled<false>(block, row, c));
                      if (residual != nullptr) {
                        y = hn::Add(y, lanes.Load(residual + first + c));
                      }
                      lanes.Store(activate(y), out + first + c);
                    });
    }
  });
}

void CopyFlippedOf(const uint8_t* x, uint8_t flip, uint8_t* out,
                   int64_t count) {
  const Bytes d;
  int64_t i = 0;
  for (; i + kByteLanes <= count; i += kByteLanes) {
    hn::StoreU(hn::Xor(hn::LoadU(d, x + i), hn::Set(d, flip)), d, out + i);
  }
  for (; i < count; ++i) out[i] = x[i] ^ flip;
}

void WidenFlippedOf(const uint8_t* x, uint8_t flip, int16_t* out,
                    int64_t count) {
  const hn::ScalableTag<int16_t> d;
  const hn::Rebind<uint8_t, decltype(d)> narrow;
  const int64_t lanes = hn::MaxLanes(d);
  int64_t i = 0;
  for (; i + lanes <= count; i += lanes) {
    const auto bytes = hn::Xor(hn::LoadU(narrow, x + i), hn::Set(narrow, flip));
    hn::StoreU(hn::PromoteTo(d, bytes), d, out + i);
  }
  for (; i < count; ++i) out[i] = static_cast<int16_t>(x[i] ^ flip);
}

template <typename Visit>
HWY_INLINE void ForEachPixel(const ByteWindow& window, int64_t channel,
                             const Visit& visit) {
  for (int64_t y = 0; y < window.lines; ++y) {
    const uint8_t* line = window.first + (y * window.line_step) + channel;
    for (int64_t x = 0; x < window.pixels; ++x) {
      visit(line + (x * window.pixel_step));
    }
  }
}

// Takes the channels from `first` on with vectors `d`, and the rest with
// narrower ones.
template <typename D>
HWY_INLINE void MaxOfChannels(D d, const ByteWindow& window, int64_t first,
                              uint8_t* out) {
  constexpr int64_t kCount = hn::MaxLanes(D());
  // Flipping the top bit makes int8 compare as uint8.
  const auto flip = hn::Set(d, window.is_signed ? 0x80 : 0);
  for (; first + kCount <= window.channels; first += kCount) {
    auto most = hn::Zero(d);
    ForEachPixel(window, first,
                 [&](const uint8_t* pixel) OARLOCK_VECTOR_LAMBDA {
                   most = hn::Max(most, hn::Xor(hn::LoadU(d, pixel), flip));
                 });
    hn::StoreU(hn::Xor(most, flip), d, out + first);
  }
  if constexpr (kCount > 1) MaxOfChannels(hn::Half<D>(), window, first, out);
}

void MaxOf(const ByteWindow& given, void* out) {
  const ByteWindow window = given;  // Cannot alias what is stored.
  MaxOfChannels(Bytes(), window, 0, static_cast<uint8_t*>(out));
}

// The sum over the window of `count` channels, each less `zero`.
template <typename Byte>
HWY_INLINE Vector SumOfChannels(const ByteWindow& window, int64_t first,
                                int64_t count, int zero) {
  // An int32 holds the sum of this many bytes.
  constexpr int64_t kMostTerms = 1 << 23;
  Vector total = Splat(0);
  IntVector sum = hn::Zero(Ints());
  int64_t terms = 0;
  const auto flush = [&]() OARLOCK_VECTOR_LAMBDA {
    total = hn::Add(
        total, ToFloats(hn::Sub(
                   sum, hn::Set(Ints(), static_cast<int32_t>(terms * zero)))));
    sum = hn::Zero(Ints());
    terms = 0;
  };
  ForEachPixel(window, first, [&](const uint8_t* pixel) OARLOCK_VECTOR_LAMBDA {
    const auto* bytes = reinterpret_cast<const Byte*>(pixel);
    if (count == kLanes) {
      sum = hn::Add(sum, LoadBytes(bytes));
    } else {
      Byte last[kLanes] = {};
      std::copy_n(bytes, count, last);
      sum = hn::Add(sum, LoadBytes(last));
    }
    if (++terms == kMostTerms) flush();
  });
  flush();
  return total;
}

void MeanOf(const ByteWindow& given, int zero, float factor, ByteRange range,
            void* out) {
  const ByteWindow window = given;  // Cannot alias what is stored.
  RoundToBytes(range, window.channels, out, [&](int64_t c) HWY_ATTR {
    const int64_t count = std::min<int64_t>(window.channels - c, kLanes);
    return hn::Mul(window.is_signed
                       ? SumOfChannels<int8_t>(window, c, count, zero)
                       : SumOfChannels<uint8_t>(window, c, count, zero),
                   Splat(factor));
  });
}

}  // namespace
}  // namespace oarlock::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oarlock::kernels {

void QuantizeEach(const float* x, const float* scales, const float* zeros,
                  int low, int high, void* out, int64_t count) {
  OARLOCK_DISPATCH(QuantizeEachOf, x, scales, zeros, low, high, out, count);
}

void QuantizeAll(const float* x, float scale, ByteRange range, void* out,
                 int64_t count) {
  OARLOCK_DISPATCH(QuantizeAllOf, x, scale, range, out, count);
}

void DequantizeEach(const void* x, bool is_signed, const float* scales,
                    const float* zeros, float* out, int64_t count) {
  OARLOCK_DISPATCH(DequantizeEachOf, x, is_signed, scales, zeros, out, count);
}

std::array<float, 2> RangeWithZero(const float* x, int64_t count) {
  OARLOCK_DISPATCH(RangeOf, x, count);
}

void CombineBytes(const QuantizedArithmetic& arithmetic, const void* x,
                  const void* y, void* out, int64_t count) {
  OARLOCK_DISPATCH(CombineOf, arithmetic, x, y, out, count);
}

void LookUpBytes(const uint8_t* table, const void* x, void* out,
                 int64_t count) {
  OARLOCK_DISPATCH(LookUpOf, table, static_cast<const uint8_t*>(x),
                   static_cast<uint8_t*>(out), count);
}

void Requantize(const SumBlock& block, ByteRange range, void* out) {
  OARLOCK_DISPATCH(RequantizeOf, block, range, out);
}

void DequantizeSums(const SumBlock& block, const float* residual,
                    const Activation& activation, float* out) {
  OARLOCK_DISPATCH(DequantizeSumsOf, block, residual, activation, out);
}

void CopyFlipped(const uint8_t* x, uint8_t flip, uint8_t* out, int64_t count) {
  OARLOCK_DISPATCH(CopyFlippedOf, x, flip, out, count);
}

void WidenFlipped(const uint8_t* x, uint8_t flip, int16_t* out, int64_t count) {
  OARLOCK_DISPATCH(WidenFlippedOf, x, flip, out, count);
}

void MaxOfWindow(const ByteWindow& window, void* out) {
  OARLOCK_DISPATCH(MaxOf, window, out);
}

void MeanOfWindow(const ByteWindow& window, int zero, float factor,
                  ByteRange range, void* out) {
  OARLOCK_DISPATCH(MeanOf, window, zero, factor, range, out);
}

}  // namespace oarlock::kernels
#endif  // HWY_ONCE
