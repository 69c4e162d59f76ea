#include "oarlock/kernels/cpu/movement/fill.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "oarlock/kernels/cpu/movement/fill.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
// Only after foreach_target.h.
#include "hwy/cache_control.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::kernels::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// `out` and `count` are aligned to a cache line.
void FillWords(uint64_t word, bool bypass_cache, uint64_t* out, int64_t count) {
  const hn::CappedTag<uint64_t, 8> d;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  const auto words = hn::Set(d, word);
  if (bypass_cache) {
    for (int64_t i = 0; i < count; i += lanes) hn::Stream(words, d, out + i);
    hwy::FlushStream();
  } else {
    for (int64_t i = 0; i < count; i += lanes) hn::Store(words, d, out + i);
  }
}

}  // namespace
}  // namespace oarlock::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oarlock::kernels {
namespace {

constexpr size_t kLine = 64;

// A fill that the cache cannot keep is faster without reading each line first.
bool OutgrowsCache(size_t bytes) {
  // Other cores compete for the last level, and its size can be misreported.
  static const auto cache = static_cast<size_t>(
      std::clamp<int64_t>(sysconf(_SC_LEVEL3_CACHE_SIZE), 4 << 20, 32 << 20));
  return bytes > cache / 2;
}

}  // namespace

HWY_EXPORT(FillWords);

void FillElements(const CPUDeviceContext& cpu, const void* value,
                  size_t element_size, void* out, int64_t count) {
  // `out` is aligned to its elements, so every line holds the same bytes.
  std::array<std::byte, kLine> line{};
  for (size_t at = 0; at < kLine; at += element_size) {
    std::memcpy(&line[at], value, element_size);
  }
  uint64_t word = 0;
  std::memcpy(&word, line.data(), sizeof(word));

  auto* const start = static_cast<std::byte*>(out);
  const size_t bytes = count * element_size;
  const size_t head =
      std::min(bytes, -reinterpret_cast<uintptr_t>(out) % kLine);
  const size_t lines = (bytes - head) / kLine;
  const size_t tail = head + (lines * kLine);
  std::memcpy(start, line.data(), head);
  std::memcpy(start + tail, line.data(), bytes - tail);

  constexpr int64_t kWords = kLine / sizeof(word);
  const bool bypass_cache = OutgrowsCache(bytes);
  cpu.ParallelFor(static_cast<int64_t>(lines), /*cost=*/4,
                  [&](int64_t begin, int64_t end) {
                    auto* words = reinterpret_cast<uint64_t*>(start + head);
                    HWY_DYNAMIC_DISPATCH(FillWords)(word, bypass_cache,
                                                    words + (begin * kWords),
                                                    (end - begin) * kWords);
                  });
}

}  // namespace oarlock::kernels
#endif  // HWY_ONCE
