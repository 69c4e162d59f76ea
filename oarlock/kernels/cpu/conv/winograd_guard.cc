#include "oarlock/kernels/cpu/conv/winograd_guard.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "oarlock/kernels/hand_made.h"

namespace oarlock::kernels {
namespace {

constexpr int kFilterTaps = 9;

// A weight below this share of its channel's gain counts as zero.
constexpr float kNegligible = 0x1p-11F;
// A filter must not rest on a few large weights among faint ones: their error
// would swamp an output whose inputs under them are zero. In trained filters
// at most a third are faint, and the sum is at least 7 times the L2 norm.
constexpr float kFaint = 0x1p-5F;
constexpr float kMostFaintShare = 0.4F;
constexpr float kLeastSumOverNorm = 5;
// A window needs this many inputs more than a filter has negligible weights, so
// that no output depends on only a few small terms.
constexpr int64_t kSpareTerms = 4;
// A window must hold at least this share of the whole tile's magnitude.
constexpr float kLeastShare = 1.F / 16;
// Below this, the squares of a tile's inputs start to underflow.
constexpr float kLeastSquares = 1e-30F;

// The magnitudes of the nine weights from one channel to one output.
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
    double squares = 0;
    for (int64_t c = 0; c < channels; ++c) {
      TapSizes taps;
      float own_squares = 0;
      for (int tap = 0; tap < kFilterTaps; ++tap) {
        taps.sum += size_at(o, c, tap);
        own_squares += size_at(o, c, tap) * size_at(o, c, tap);
        taps.least = std::min(taps.least, size_at(o, c, tap));
      }
      row[c] = taps;
      squares += own_squares;
      totals[o] += taps.sum;
    }
    // A filter of zeros gives zeros either way.
    if (totals[o] == 0) continue;
    // Below this, no transform of a tile that Allows() accepts can overflow.
    constexpr float kHugeWeights = 1e12F;
    if (!(totals[o] < kHugeWeights) ||
        totals[o] < kLeastSumOverNorm * std::sqrt(squares) ||
        LookHandMade({filter + (o * strides[0]), row.size() * kFilterTaps})) {
      return std::nullopt;
    }
    for (int64_t c = 0; c < channels; ++c) {
      guard.gains_[c] = std::max(guard.gains_[c], row[c].sum / totals[o]);
    }
  }

  int64_t most_negligible = 0;
  for (int64_t o = 0; o < outputs; ++o) {
    int64_t faint = 0;
    std::array<int64_t, kFilterTaps> negligible = {};
    for (int64_t c = 0; c < channels; ++c) {
      const float usual = guard.gains_[c] * totals[o] / kFilterTaps;
      if (sizes[(o * channels) + c].least >= kFaint * usual) continue;
      for (int tap = 0; tap < kFilterTaps; ++tap) {
        faint += size_at(o, c, tap) < kFaint * usual ? 1 : 0;
        negligible[tap] += size_at(o, c, tap) < kNegligible * usual ? 1 : 0;
      }
    }
    if (faint > kMostFaintShare * kFilterTaps * channels) return std::nullopt;
    // A block lies under one of the filter's four 2x2 corners.
    for (const int tap : {0, 1, 3, 4}) {
      most_negligible = std::max(most_negligible,
                                 negligible[tap] + negligible[tap + 1] +
                                     negligible[tap + 3] + negligible[tap + 4]);
    }
  }
  // After a relu, a 2x2 block is seldom spread over more inputs than it has
  // channels, so past half of that, few tiles would be allowed.
  if (most_negligible > channels / 2) return std::nullopt;
  guard.root_of_min_terms_ =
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
      if (block.sizes - (root_of_min_terms_ * std::sqrt(block.squares)) <
          share) {
        return false;
      }
    }
  }
  return true;
}

}  // namespace oarlock::kernels
