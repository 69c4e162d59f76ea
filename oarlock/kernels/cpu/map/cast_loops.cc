// A cast goes through one of five wide types that holds every value of its
// source. So it rounds once, and needs no loop for each pair of dtypes.

#include "oarlock/kernels/cpu/map/cast_loops.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <type_traits>

#include "oarlock/kernels/cpu/simd/halves.h"

namespace oarlock::kernels {
namespace {

template <typename T>
using CastThrough = std::conditional_t<
    std::is_floating_point_v<ComputeType<T>> || sizeof(T) == 8, ComputeType<T>,
    std::conditional_t<std::is_same_v<T, uint32_t>, int64_t, int32_t>>;

template <typename To>
struct CastElement {
  template <typename From>
  To operator()(From x) const {
    if constexpr (std::is_same_v<From, float> && std::is_integral_v<To> &&
                  !std::is_same_v<To, bool> && sizeof(To) < 4) {
      // Clamping as floats leaves the compiler no branch.
      constexpr auto kLow = static_cast<float>(std::numeric_limits<To>::min());
      constexpr auto kHigh = static_cast<float>(std::numeric_limits<To>::max());
      const float number = std::isnan(x) ? 0 : x;
      return static_cast<To>(
          static_cast<int32_t>(std::min(std::max(number, kLow), kHigh)));
    } else {
      return Cast<To>(x);
    }
  }
};

template <typename From, typename To>
void CastDirectly(const void* /*functor*/, const MapInputs& in, void* out,
                  int64_t count) {
  const auto* x = static_cast<const From*>(in[0]);
  auto* y = static_cast<To*>(out);
  if constexpr (requires { WidenHalves(x, y, count); }) {
    WidenHalves(x, y, count);
  } else if constexpr (requires { NarrowToHalves(x, y, count); }) {
    NarrowToHalves(x, y, count);
  } else if constexpr (std::is_arithmetic_v<From> && std::is_arithmetic_v<To> &&
                       sizeof(From) <= 4 && sizeof(To) <= 4) {
    MapDense(CastElement<To>(), y, count, x);
  } else {
    for (int64_t i = 0; i < count; ++i) y[i] = Cast<To>(x[i]);
  }
}

template <typename From, typename To>
constexpr MapLoop kDirectCast = {&CastDirectly<From, To>, sizeof(From),
                                 sizeof(To)};

// Its functor is the loop from the wide type to the result.
template <typename From>
void CastInTiles(const void* functor, const MapInputs& in, void* out,
                 int64_t count) {
  constexpr int64_t kWidened = 1024;
  const MapLoop& finish = *static_cast<const MapLoop*>(functor);
  alignas(64) std::array<CastThrough<From>, kWidened> tile;
  for (int64_t first = 0; first < count; first += kWidened) {
    const int64_t size = std::min(kWidened, count - first);
    CastDirectly<From, CastThrough<From>>(
        nullptr, {static_cast<const From*>(in[0]) + first}, tile.data(), size);
    finish.run(nullptr, {tile.data()},
               static_cast<std::byte*>(out) + (first * finish.out_size), size);
  }
}

}  // namespace

CastLoop FindCastLoop(DataType from, DataType to) {
  return VisitDataType(from, [to]<typename From>() -> CastLoop {
    using Wide = CastThrough<From>;
    if (to == kDataTypeOf<Wide>) return {kDirectCast<From, Wide>, nullptr};
    const MapLoop* finish =
        VisitDataType(to, []<typename To>() { return &kDirectCast<Wide, To>; });
    if constexpr (std::is_same_v<From, Wide>) {
      return {*finish, nullptr};
    } else {
      return {{&CastInTiles<From>, sizeof(From), finish->out_size}, finish};
    }
  });
}

}  // namespace oarlock::kernels
