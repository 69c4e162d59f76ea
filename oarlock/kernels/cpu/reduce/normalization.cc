#include "oarlock/kernels/cpu/reduce/normalization.h"

#include <algorithm>
#include <numeric>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "oarlock/kernels/cpu/reduce/normalization.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
// Only after foreach_target.h.
#include "oarlock/kernels/cpu/simd/vector_ops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::kernels::HWY_NAMESPACE {
namespace {

// Two running sums hide the latency of an addition.
template <bool kSquares>
HWY_INLINE double SumAround(const float* x, int64_t count, double centre) {
  double sum = 0;
  int64_t i = 0;
#if HWY_HAVE_FLOAT64
  const hn::ScalableTag<double> d;
  const hn::Rebind<float, decltype(d)> narrow;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  const auto add = [&](const float* from, auto total) OARLOCK_VECTOR_LAMBDA {
    const auto wide = hn::PromoteTo(d, hn::LoadU(narrow, from));
    const auto offset = hn::Sub(wide, hn::Set(d, centre));
    return kSquares ? hn::MulAdd(offset, offset, total) : hn::Add(wide, total);
  };
  auto even = hn::Zero(d);
  auto odd = even;
  for (; i + (2 * lanes) <= count; i += 2 * lanes) {
    even = add(x + i, even);
    odd = add(x + i + lanes, odd);
  }
  if (i + lanes <= count) {
    even = add(x + i, even);
    i += lanes;
  }
  sum = hn::GetLane(hn::SumOfLanes(d, hn::Add(even, odd)));
#endif
  for (; i < count; ++i) {
    sum += kSquares ? (x[i] - centre) * (x[i] - centre) : x[i];
  }
  return sum;
}

double SumFloats(const float* x, int64_t count) {
  return SumAround<false>(x, count, 0);
}

double SumSquaredFloats(const float* x, int64_t count, double centre) {
  return SumAround<true>(x, count, centre);
}

float MaxFloat(const float* x, int64_t count) {
  const hn::ScalableTag<float> d;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  auto greatest = hn::Set(d, x[0]);
  int64_t i = 0;
  for (; i + lanes <= count; i += lanes) {
    greatest = hn::Max(greatest, hn::LoadU(d, x + i));
  }
  float result = hn::GetLane(hn::MaxOfLanes(d, greatest));
  for (; i < count; ++i) result = std::max(result, x[i]);
  return result;
}

void MapFloats(RowMap<float> map, const float* x, int64_t count, float* out) {
  ForEachVector(count, [&](auto lanes, int64_t i) OARLOCK_VECTOR_LAMBDA {
    Vector v = hn::MulAdd(hn::Sub(lanes.Load(x + i), Splat(map.centre)),
                          Splat(map.factor), Splat(map.shift));
    if (map.scales != nullptr) v = hn::Mul(v, lanes.Load(map.scales + i));
    if (map.shifts != nullptr) v = hn::Add(v, lanes.Load(map.shifts + i));
    lanes.Store(v, out + i);
  });
}

}  // namespace
}  // namespace oarlock::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oarlock::kernels {

double RowSum(const float* x, int64_t count) {
  OARLOCK_DISPATCH(SumFloats, x, count);
}

double RowSum(const double* x, int64_t count) {
  return std::accumulate(x, x + count, 0.0);
}

double RowSquares(const float* x, int64_t count, double centre) {
  OARLOCK_DISPATCH(SumSquaredFloats, x, count, centre);
}

double RowSquares(const double* x, int64_t count, double centre) {
  double sum = 0;
  for (int64_t i = 0; i < count; ++i) sum += (x[i] - centre) * (x[i] - centre);
  return sum;
}

float RowMax(const float* x, int64_t count) {
  OARLOCK_DISPATCH(MaxFloat, x, count);
}

double RowMax(const double* x, int64_t count) {
  return *std::max_element(x, x + count);
}

void MapRow(const RowMap<float>& map, const float* x, int64_t count,
            float* out) {
  OARLOCK_DISPATCH(MapFloats, map, x, count, out);
}

void MapRow(const RowMap<double>& map, const double* x, int64_t count,
            double* out) {
  for (int64_t i = 0; i < count; ++i) {
    out[i] = ((x[i] - map.centre) * map.factor) + map.shift;
    if (map.scales != nullptr) out[i] *= map.scales[i];
    if (map.shifts != nullptr) out[i] += map.shifts[i];
  }
}

}  // namespace oarlock::kernels
#endif  // HWY_ONCE
