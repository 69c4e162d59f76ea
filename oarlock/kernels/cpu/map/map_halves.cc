#include <algorithm>
#include <array>

#include "oarlock/kernels/cpu/map.h"
#include "oarlock/kernels/cpu/simd/halves.h"

namespace oarlock::kernels {

template <typename Half>
void MapHalves(MapLoop loop, const void* functor, int arity,
               const MapInputs& in, void* out, int64_t count) {
  // Four such tiles stay in the first cache.
  constexpr int64_t kWidened = 512;
  alignas(64) std::array<std::array<float, kWidened>, kMaxOperands + 1> tiles;
  const MapInputs wide = {tiles[0].data(), tiles[1].data(), tiles[2].data()};
  float* result = tiles.back().data();
  for (int64_t first = 0; first < count; first += kWidened) {
    const int64_t size = std::min(kWidened, count - first);
    for (int i = 0; i < arity; ++i) {
      WidenHalves(static_cast<const Half*>(in[i]) + first, tiles[i].data(),
                  size);
    }
    if (loop.out_size == sizeof(bool)) {
      loop.run(functor, wide, static_cast<bool*>(out) + first, size);
    } else {
      loop.run(functor, wide, result, size);
      NarrowToHalves(result, static_cast<Half*>(out) + first, size);
    }
  }
}

template void MapHalves<float16>(MapLoop, const void*, int, const MapInputs&,
                                 void*, int64_t);
template void MapHalves<bfloat16>(MapLoop, const void*, int, const MapInputs&,
                                  void*, int64_t);

}  // namespace oarlock::kernels
