// Elementwise maps on the CPU.

#ifndef OARLOCK_KERNELS_CPU_MAP_H_
#define OARLOCK_KERNELS_CPU_MAP_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "oarlock/kernels/cpu/vectorized.h"
#include "oarlock/kernels/strided_space.h"
#include "oarlock/platform/device_context.h"
#include "oarlock/platform/small_float.h"

namespace oarlock::kernels {

using MapInputs = std::array<const void*, kMaxOperands>;

// All that is particular to one map: a loop over dense arrays.
struct MapLoop {
  void (*run)(const void* functor, const MapInputs& in, void* out,
              int64_t count);
  int in_size;
  int out_size;
};

// The one driver of all maps. It broadcasts operands over small dense
// tiles, so that even short rows reach `loop` as long runs.
void Map(const CPUDeviceContext& cpu, const StridedSpace& space, MapLoop loop,
         const void* functor, const MapInputs& in, void* out);

// Runs a float32 `loop` on `arity` arrays of float16 or bfloat16, through small
// tiles. A result of floats is rounded to Half; one of bools is left as it is.
template <typename Half>
void MapHalves(MapLoop loop, const void* functor, int arity,
               const MapInputs& in, void* out, int64_t count);

// out[i] = functor(in[i]...), vectorised by the compiler for this processor.
template <typename Functor, typename Out, typename... In>
void MapDense(const Functor& functor, Out* out, int64_t count,
              const In*... in) {
  const auto loop = [=] {
    [&](Out* __restrict to) {
      for (int64_t i = 0; i < count; ++i) {
        to[i] =
            static_cast<Out>(functor(static_cast<ComputeType<In>>(in[i])...));
      }
    }(out);
  };
  if constexpr ((kIsSmallFloat<In> || ... || kIsSmallFloat<Out>)) {
    loop();
  } else {
    // Only float32 is common enough to repay compiling a third loop.
    Vectorized<(std::is_same_v<In, float> && ...)>(loop);
  }
}

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_CPU_MAP_H_
