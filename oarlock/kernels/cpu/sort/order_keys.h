// Integers that sort as elements do, so that one sort serves every dtype, and a
// comparison for them.

#ifndef OARLOCK_KERNELS_CPU_SORT_ORDER_KEYS_H_
#define OARLOCK_KERNELS_CPU_SORT_ORDER_KEYS_H_

#include <cstdint>
#include <functional>
#include <limits>
#include <span>

#include "oarlock/platform/cancellation.h"
#include "oarlock/platform/data_type.h"

namespace oarlock::kernels {

// Among floats, every NaN has this key, and nothing else does.
inline constexpr int64_t kNanKey = std::numeric_limits<int64_t>::max();

// Fills `keys` from the elements `first`, `first + stride` and so on. Both
// zeros have one key, and ~key sorts the other way.
void ReadOrderKeys(DataType dtype, const void* data, int64_t first,
                   int64_t stride, std::span<int64_t> keys);

// A comparison that lets a long sort be cancelled. Pass it by std::ref(), since
// sorts copy their comparison, and it counts its calls.
template <typename Less = std::less<>>
struct CancellableOrder {
  template <typename T>
  bool operator()(const T& a, const T& b) {
    if (++calls == 0) ThrowIfCancelled();
    return is_less(a, b);
  }

  Less is_less = {};
  uint16_t calls = 0;
};

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_CPU_SORT_ORDER_KEYS_H_
