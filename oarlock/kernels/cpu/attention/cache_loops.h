// A few rows times the keys or the values of a cache, which are not packed.

#ifndef OARLOCK_KERNELS_CPU_ATTENTION_CACHE_LOOPS_H_
#define OARLOCK_KERNELS_CPU_ATTENTION_CACHE_LOOPS_H_

#include <array>
#include <cstdint>

namespace oarlock::kernels {

struct CacheProduct {
  static constexpr int kMostRows = 4;

  int rows;
  std::array<const float*, kMostRows> in;
  std::array<float*, kMostRows> out;
  // `entries` runs of `size` floats, `step` apart.
  const float* cache;
  int64_t entries;
  int64_t size;
  int64_t step;
};

// out[row][entry] = the sum of in[row][i] * cache[entry][i]
void DotEntries(const CacheProduct& product);
// out[row][i] = the sum of in[row][entry] * cache[entry][i]
void MixEntries(const CacheProduct& product);

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_CPU_ATTENTION_CACHE_LOOPS_H_
