#include "oarlock/kernels/hand_made.h"

#include <algorithm>
#include <cmath>

#include "absl/container/inlined_vector.h"

namespace oarlock::kernels {
namespace {

bool HasFewValues(std::span<const float> weights) {
  constexpr size_t kMostValues = 16;
  const size_t most = std::min(kMostValues, weights.size() / 2);
  absl::InlinedVector<float, kMostValues> seen;
  for (const float weight : weights) {
    if (std::ranges::count(seen, weight) > 0) continue;
    if (seen.size() == most) return false;
    seen.push_back(weight);
  }
  return true;
}

// Whether one fixed-point format of 16 bits holds them all.
bool AreFixedPoint(std::span<const float> weights) {
  constexpr double kRange = 1 << 16;
  double largest = 0;
  double unit = INFINITY;
  for (const double weight : weights) {
    if (!std::isfinite(weight)) return false;
    if (weight == 0) continue;
    largest = std::max(largest, std::abs(weight));
    unit = std::min(unit, std::ldexp(1.0, std::ilogb(weight)));
    while (weight / unit != std::trunc(weight / unit)) unit /= 2;
    if (largest / unit >= kRange) return false;
  }
  return true;
}

bool IsRound(float weight) {
  int exponent = 0;
  return weight == std::trunc(weight) ||
         std::abs(std::frexp(weight, &exponent)) == 0.5F;
}

}  // namespace

bool LookHandMade(std::span<const float> weights) {
  return HasFewValues(weights) || AreFixedPoint(weights) ||
         std::ranges::all_of(weights, IsRound);
}

}  // namespace oarlock::kernels
