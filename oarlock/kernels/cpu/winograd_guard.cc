#include "oarlock/kernels/cpu/winograd_guard.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "oarlock/kernels/hand_made.h"

namespace oarlock::kernels {
namespace {

constexpr int kFilterTaps = 9;

// A weight below this share of its channel's gain counts as zero.
constexpr float kNegligible = 0x1p-11F;
// Beyond the negligible weights, so that no output rests on a few others that
// happen to be small.
constexpr int64_t kSpareTerms = 4;
// The least that a window keeps beside the whole tile.
constexpr float kLeastShare = 1.F / 16;
// Below this, the squares of a tile's inputs start to underflow.
constexpr float kLeastSquares = 1e-30F;

// The sizes of the nine weights from one channel to one output.
struct TapSizes {
  float sum = 0;
  float least = INFINITY;
};

}  // namespace

std::optional<WinogradGuard> WinogradGuard::Of(const float* filter,
                                               const DDim& dims,
                                               const Strides& strides) {
  const int64_t outputs = dims[0];
  const int64_t channels = dims[1];
  const auto size_at = [&](int64_t output, int64_t channel, int tap) {
    return std::abs(filter[(output * strides[0]) + (channel * strides[1]) +
                           (tap * strides[3])]);
  };

  WinogradGuard guard;
  guard.gains_.resize(channels);
  std::vector<TapSizes> sizes(outputs * channels);
  std::vector<float> totals(outputs);
  for (int64_t o = 0; o < outputs; ++o) {
    const auto row = std::span(sizes).subspan(o * channels, channels);
    for (int64_t c = 0; c < channels; ++c) {
      TapSizes taps;
      for (int tap = 0; tap < kFilterTaps; ++tap) {
        taps.sum += size_at(o, c, tap);
        taps.least = std::min(taps.least, size_at(o, c, tap));
      }
      row[c] = taps;
      totals[o] += taps.sum;
    }
    // A filter of zeros gives zeros either way.
    if (totals[o] == 0) continue;
    // Below this, no transform of a tile that Allows() accepts can overflow.
    constexpr float kHugeWeights = 1e12F;
    if (!(totals[o] < kHugeWeights) ||
        LookHandMade({filter + (o * strides[0]), row.size() * kFilterTaps})) {
      return std::nullopt;
    }
    for (int64_t c = 0; c < channels; ++c) {
      guard.gains_[c] = std::max(guard.gains_[c], row[c].sum / totals[o]);
    }
  }

  int64_t most_negligible = 0;
  for (int64_t o = 0; o < outputs; ++o) {
    int64_t negligible = 0;
    for (int64_t c = 0; c < channels; ++c) {
      const float bound =
          kNegligible * guard.gains_[c] * totals[o] / kFilterTaps;
      if (sizes[(o * channels) + c].least >= bound) continue;
      for (int tap = 0; tap < kFilterTaps; ++tap) {
        negligible += size_at(o, c, tap) < bound ? 1 : 0;
      }
    }
    most_negligible = std::max(most_negligible, negligible);
  }
  // After a relu, a 2x2 block is seldom spread over more inputs than it has
  // channels, so hardly a tile would be allowed.
  if (most_negligible > channels) return std::nullopt;
  guard.least_spread_ =
      std::sqrt(static_cast<float>(most_negligible + kSpareTerms));
  return guard;
}

bool WinogradGuard::Allows(const float* image, const TileOnImage& tile,
                           int64_t rows, int64_t columns) const {
  const TileNorms norms = MeasureTile(image, tile, gains_);
  if (!(norms.squares >= kLeastSquares && norms.squares < INFINITY)) {
    return false;
  }
  const float share = kLeastShare * std::sqrt(norms.squares);
  for (int64_t y = 0; 2 * y < rows; ++y) {
    for (int64_t x = 0; 2 * x < columns; ++x) {
      // Any n terms add up to at most the root of n times the sum of squares.
      const TileNorms::Block& block = norms.blocks[y][x];
      if (block.sizes - (least_spread_ * std::sqrt(block.squares)) < share) {
        return false;
      }
    }
  }
  return true;
}

}  // namespace oarlock::kernels
