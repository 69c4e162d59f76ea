#include "oarlock/kernels/cpu/attention/score_block.h"

#include <algorithm>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "oarlock/kernels/cpu/attention/score_block.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
// Only after foreach_target.h.
#include "oarlock/kernels/cpu/simd/transcendental-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::kernels::HWY_NAMESPACE {
namespace {

constexpr int kCount = kInterleaved;
constexpr float kInfinity = std::numeric_limits<float>::infinity();

// Each stage of a softmax waits for the one before, so a few rows go together.
// The last row stands in for missing ones, since loads come before stores.
HWY_INLINE Vector NormalizeRows(const ScoreBlock& op, int64_t first) {
  const Floats d;
  const int64_t keys = op.keys;
  float* rows[kCount];
  const float* masks[kCount] = {};
  Vector greatest[kCount];
  Vector totals[kCount];
  OARLOCK_EACH {
    const int64_t row = std::min(first + i, op.rows - 1);
    rows[i] = op.scores + (row * op.pitch);
    if (op.mask != nullptr) masks[i] = op.mask + (row * op.mask_pitch);
    greatest[i] = Splat(-kInfinity);
    totals[i] = Splat(0);
  }
  const Vector scale = Splat(op.scale);
  Vector v[kCount];
  ForEachVector(keys, [&](auto lanes, int64_t key) OARLOCK_VECTOR_LAMBDA {
    OARLOCK_EACH v[i] = hn::Mul(lanes.Load(rows[i] + key), scale);
    if (masks[0] != nullptr) {
      OARLOCK_EACH v[i] = hn::Add(v[i], lanes.Load(masks[i] + key));
    }
    if (key + kLanes > keys) {
      OARLOCK_EACH v[i] =
          hn::IfThenElse(hn::FirstN(d, keys - key), v[i], Splat(-kInfinity));
    }
    OARLOCK_EACH AllLanes::Store(v[i], rows[i] + key);
    OARLOCK_EACH greatest[i] = hn::Max(greatest[i], v[i]);
  });
  OARLOCK_EACH greatest[i] = hn::MaxOfLanes(d, greatest[i]);

  // In parts, so that a long sum drifts little.
  constexpr int64_t kPart = 64 * kLanes;
  const float least = op.drops_tiny ? -75 : kLeastExponent;
  for (int64_t part = 0; part < keys; part += kPart) {
    Vector sums[kCount];
    OARLOCK_EACH sums[i] = Splat(0);
    for (int64_t key = part; key < std::min(part + kPart, keys);
         key += kLanes) {
      OARLOCK_EACH v[i] = hn::Sub(AllLanes::Load(rows[i] + key), greatest[i]);
      Exps(v, least);
      OARLOCK_EACH AllLanes::Store(v[i], rows[i] + key);
      OARLOCK_EACH sums[i] = hn::Add(sums[i], v[i]);
    }
    OARLOCK_EACH totals[i] = hn::Add(totals[i], sums[i]);
  }

  OARLOCK_EACH totals[i] = hn::Div(Splat(1), hn::SumOfLanes(d, totals[i]));
  for (int64_t key = 0; key < keys; key += kLanes) {
    OARLOCK_EACH v[i] = hn::Mul(AllLanes::Load(rows[i] + key), totals[i]);
    OARLOCK_EACH AllLanes::Store(v[i], rows[i] + key);
  }
  OARLOCK_EACH greatest[0] = hn::Min(greatest[0], greatest[i]);
  return greatest[0];
}

float NormalizeAll(const ScoreBlock& op) {
  Vector least = Splat(kInfinity);
  for (int64_t row = 0; row < op.rows; row += kCount) {
    least = hn::Min(least, NormalizeRows(op, row));
  }
  return hn::GetLane(least);
}

bool AllWithin(float bound, const float* x, int64_t count) {
  auto within = hn::FirstN(Floats(), kLanes);
  ForEachVector(count, [&](auto lanes, int64_t i) OARLOCK_VECTOR_LAMBDA {
    within = hn::And(within, hn::Lt(hn::Abs(lanes.Load(x + i)), Splat(bound)));
  });
  return hn::AllTrue(Floats(), within);
}

}  // namespace
}  // namespace oarlock::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oarlock::kernels {

float NormalizeBlock(const ScoreBlock& block) {
  OARLOCK_DISPATCH(NormalizeAll, block);
}

bool AreWithin(float bound, const float* x, int64_t count) {
  OARLOCK_DISPATCH(AllWithin, bound, x, count);
}

}  // namespace oarlock::kernels
#endif  // HWY_ONCE
