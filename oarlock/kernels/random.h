// Random numbers that depend only on a seed and an index, so that every device
// and every number of threads draws the same.

#ifndef OARLOCK_KERNELS_RANDOM_H_
#define OARLOCK_KERNELS_RANDOM_H_

#include <array>
#include <cmath>
#include <cstdint>
#include <numbers>

#include "oarlock/platform/cast.h"

namespace oarlock::kernels {

// Philox4x32-10, from Salmon et al., "Parallel random numbers: as easy as 1, 2,
// 3" (2011).
OARLOCK_HOST_DEVICE inline std::array<uint32_t, 4> Philox(
    uint64_t key, std::array<uint32_t, 4> words) {
  auto key_low = static_cast<uint32_t>(key);
  auto key_high = static_cast<uint32_t>(key >> 32);
  for (int round = 0; round < 10; ++round) {
    const uint64_t first = uint64_t{0xD2511F53} * words[0];
    const uint64_t second = uint64_t{0xCD9E8D57} * words[2];
    words = {static_cast<uint32_t>(second >> 32) ^ words[1] ^ key_low,
             static_cast<uint32_t>(second),
             static_cast<uint32_t>(first >> 32) ^ words[3] ^ key_high,
             static_cast<uint32_t>(first)};
    key_low += 0x9E3779B9;
    key_high += 0xBB67AE85;
  }
  return words;
}

// Two independent numbers in [0, 1).
OARLOCK_HOST_DEVICE inline std::array<double, 2> UniformPair(uint64_t seed,
                                                             int64_t index) {
  const std::array<uint32_t, 4> words = Philox(
      seed,
      {static_cast<uint32_t>(index), static_cast<uint32_t>(index >> 32), 0, 0});
  const auto unit = [](uint64_t high, uint64_t low) {
    return static_cast<double>(high << 21 | low >> 11) * 0x1p-53;
  };
  return {unit(words[0], words[1]), unit(words[2], words[3])};
}

// Of mean 0 and variance 1, by the Box-Muller transform.
OARLOCK_HOST_DEVICE inline double StandardNormal(uint64_t seed, int64_t index) {
  const std::array<double, 2> pair = UniformPair(seed, index);
  return std::sqrt(-2 * std::log(1 - pair[0])) *
         std::cos(2 * std::numbers::pi * pair[1]);
}

// Explicit fma() leaves compilers no choice in rounding, so devices agree.
template <typename T>
struct UniformElement {
  OARLOCK_HOST_DEVICE void operator()(int64_t i) const {
    const double unit = UniformPair(seed, i)[0];
    const auto low = Cast<double>(min);
    // Not a multiple of max - min, which can overflow.
    const T value =
        Cast<T>(std::fma(unit, Cast<double>(max), std::fma(-unit, low, low)));
    out[i] = value >= min && value < max ? value : min;
  }

  uint64_t seed;
  T min;
  T max;
  T* out;
};

template <typename T>
struct GaussianElement {
  OARLOCK_HOST_DEVICE void operator()(int64_t i) const {
    out[i] = Cast<T>(std::fma(StandardNormal(seed, i), deviation, mean));
  }

  uint64_t seed;
  double mean;
  double deviation;
  T* out;
};

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_RANDOM_H_
