#ifndef OARLOCK_KERNELS_CPU_SORT_CANCELLABLE_ORDER_H_
#define OARLOCK_KERNELS_CPU_SORT_CANCELLABLE_ORDER_H_

#include <cstdint>
#include <functional>

#include "oarlock/platform/cancellation.h"

namespace oarlock::kernels {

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

#endif  // OARLOCK_KERNELS_CPU_SORT_CANCELLABLE_ORDER_H_
