#include "oarlock/kernels/cpu/sort/order_keys.h"

#include <bit>
#include <cmath>
#include <type_traits>

namespace oarlock::kernels {

void ReadOrderKeys(DataType dtype, const void* data, int64_t first,
                   int64_t stride, std::span<int64_t> keys) {
  VisitDataType(dtype, [&]<typename T>() {
    int64_t at = first;
    for (int64_t& key : keys) {
      const T element = static_cast<const T*>(data)[at];
      at += stride;
      if constexpr (std::is_same_v<T, uint64_t>) {
        key = static_cast<int64_t>(element ^ (uint64_t{1} << 63));
      } else if constexpr (std::is_integral_v<T>) {
        key = Cast<int64_t>(element);
      } else {
        const auto value = Cast<double>(element);
        const auto magnitude = std::bit_cast<int64_t>(std::abs(value));
        key = value < 0 ? -magnitude : magnitude;
        if (std::isnan(value)) key = kNanKey;
      }
    }
  });
}

}  // namespace oarlock::kernels
