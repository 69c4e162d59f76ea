#include "oarlock/kernels/cpu/attention/cache_loops.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "oarlock/kernels/cpu/attention/cache_loops.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
// Only after foreach_target.h.
#include "oarlock/kernels/cpu/simd/vector_ops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::kernels::HWY_NAMESPACE {
namespace {

constexpr int kEntriesAhead = 16;

template <int kRows, int kEntries>
HWY_INLINE void DotTile(const CacheProduct& op, int64_t entry) {
  Vector sums[kEntries * kRows];
  OARLOCK_UNROLLED for (Vector& sum : sums) sum = Splat(0);
  ForEachVector(op.size, [&](auto lanes, int64_t i) OARLOCK_VECTOR_LAMBDA {
    OARLOCK_UNROLLED for (int e = 0; e < kEntries; ++e) {
      const float* from = op.cache + ((entry + e) * op.step) + i;
      Prefetch(from, kEntriesAhead * op.step);
      const Vector key = InRegister(lanes.Load(from));
      OARLOCK_UNROLLED for (int r = 0; r < kRows; ++r) {
        Vector& sum = sums[(e * kRows) + r];
        sum = hn::MulAdd(lanes.Load(op.in[r] + i), key, sum);
      }
    }
  });
  OARLOCK_UNROLLED for (int i = 0; i < kEntries * kRows; ++i) {
    op.out[i % kRows][entry + (i / kRows)] =
        hn::GetLane(hn::SumOfLanes(Floats(), sums[i]));
  }
}

template <int kRows>
void DotRows(const CacheProduct op) {
  int64_t entry = 0;
  for (; entry + 2 <= op.entries; entry += 2) DotTile<kRows, 2>(op, entry);
  if (entry < op.entries) DotTile<kRows, 1>(op, entry);
}

template <int kRows, int kVectors, typename Lanes>
HWY_INLINE void MixTile(const CacheProduct& op, int64_t first,
                        const Lanes& lanes) {
  Vector sums[kRows * kVectors];
  OARLOCK_UNROLLED for (Vector& sum : sums) sum = Splat(0);
  for (int64_t entry = 0; entry < op.entries; ++entry) {
    OARLOCK_UNROLLED for (int v = 0; v < kVectors; ++v) {
      const float* from = op.cache + (entry * op.step) + first + (v * kLanes);
      if (v * kLanes % 16 == 0) Prefetch(from, kEntriesAhead * op.step);
      const Vector value = lanes.Load(from);
      OARLOCK_UNROLLED for (int r = 0; r < kRows; ++r) {
        Vector& sum = sums[(r * kVectors) + v];
        sum = hn::MulAdd(Splat(op.in[r][entry]), value, sum);
      }
    }
  }
  OARLOCK_UNROLLED for (int i = 0; i < kRows * kVectors; ++i) {
    lanes.Store(sums[i],
                op.out[i / kVectors] + first + (i % kVectors * kLanes));
  }
}

template <int kRows>
void MixRows(const CacheProduct op) {
  constexpr int kVectors = kRows * 4 < kRegisters ? 4 : 2;
  int64_t first = 0;
  for (; first + (kVectors * kLanes) <= op.size; first += kVectors * kLanes) {
    MixTile<kRows, kVectors>(op, first, AllLanes());
  }
  ForEachVector(op.size - first,
                [&](auto lanes, int64_t i) OARLOCK_VECTOR_LAMBDA {
                  MixTile<kRows, 1>(op, first + i, lanes);
                });
}

void DotOfTarget(const CacheProduct& op) {
  constexpr std::array kByRows = {DotRows<1>, DotRows<2>, DotRows<3>,
                                  DotRows<4>};
  kByRows[op.rows - 1](op);
}

void MixOfTarget(const CacheProduct& op) {
  constexpr std::array kByRows = {MixRows<1>, MixRows<2>, MixRows<3>,
                                  MixRows<4>};
  kByRows[op.rows - 1](op);
}

}  // namespace
}  // namespace oarlock::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oarlock::kernels {

void DotEntries(const CacheProduct& product) {
  OARLOCK_DISPATCH(DotOfTarget, product);
}

void MixEntries(const CacheProduct& product) {
  OARLOCK_DISPATCH(MixOfTarget, product);
}

}  // namespace oarlock::kernels
#endif  // HWY_ONCE
