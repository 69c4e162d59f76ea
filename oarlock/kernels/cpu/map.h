// Elementwise maps on the CPU.

#ifndef OARLOCK_KERNELS_CPU_MAP_H_
#define OARLOCK_KERNELS_CPU_MAP_H_

#include <array>
#include <cstddef>
#include <cstdint>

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

template <typename Functor, typename Out, typename... In>
[[gnu::always_inline]] inline void MapRange(const Functor& functor,
                                            Out* __restrict out, int64_t count,
                                            const In*... in) {
  for (int64_t i = 0; i < count; ++i) {
    out[i] = static_cast<Out>(functor(static_cast<ComputeType<In>>(in[i])...));
  }
}

// Blocks of a fixed length are what GCC vectorises even at -O2. The copy of the
// functor cannot alias the output.
template <typename Functor, typename Out, typename... In>
[[gnu::always_inline]] inline void MapBlocks(const Functor functor, Out* out,
                                             int64_t count, const In*... in) {
  constexpr int kBlock = 32;
  int64_t i = 0;
  for (; i + kBlock <= count; i += kBlock) {
    MapRange(functor, out + i, kBlock, (in + i)...);
  }
  MapRange(functor, out + i, count - i, (in + i)...);
}

#ifdef __x86_64__
// Whether the instruction set that Highway has chosen for the library includes
// AVX2. Highway's own dispatch cannot serve a template in an installed header.
bool UsesAvx2();

// Without FMA, so that results do not depend on the processor.
template <typename Functor, typename Out, typename... In>
[[gnu::target("avx2")]] void MapWithAvx2(const Functor& functor, Out* out,
                                         int64_t count, const In*... in) {
  MapBlocks(functor, out, count, in...);
}
#endif

// out[i] = functor(in[i]...), vectorised by the compiler for this processor.
template <typename Functor, typename Out, typename... In>
void MapDense(const Functor& functor, Out* out, int64_t count,
              const In*... in) {
  if constexpr ((kIsSmallFloat<In> || ... || kIsSmallFloat<Out>)) {
    MapRange(functor, out, count, in...);
  } else {
#ifdef __x86_64__
    if (UsesAvx2()) {
      MapWithAvx2(functor, out, count, in...);
      return;
    }
#endif
    MapBlocks(functor, out, count, in...);
  }
}

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_CPU_MAP_H_
