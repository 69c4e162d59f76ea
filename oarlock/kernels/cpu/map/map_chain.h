#ifndef OARLOCK_KERNELS_CPU_MAP_MAP_CHAIN_H_
#define OARLOCK_KERNELS_CPU_MAP_MAP_CHAIN_H_

// Elementwise maps, one after another, in a single pass over memory: each tile
// goes through all of them while it is in the first cache.

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "oarlock/kernels/cpu/map.h"
#include "oarlock/kernels/matrix.h"

namespace oarlock::kernels {

// An input or the output, along the axes that all of them have in common.
struct ChainOperand {
  // A space with this operand alone.
  StridedSpace space;
  int element_size;
  const void* data = nullptr;
};

struct ChainStep {
  decltype(MapLoop::run) run;
  const void* functor;
  // Values are numbered: the inputs, then each step's result.
  std::array<int, kMaxOperands> inputs;
  // The size in bytes of an element of the result.
  int element_size;
  // Which of the tiles for results it writes.
  int tile = 0;
};

class MapChain {
 public:
  static constexpr int kMostInputs = 16;
  static constexpr int kMostSteps = 32;

  // The last step's result is the output.
  MapChain(int inputs, std::vector<ChainStep> steps);

  // `strides` has those of each input along `dims`, and then the output's,
  // which are `dense` but may have gaps between the runs of its innermost axis.
  static std::vector<StridedSpace> SpacesOf(const DDim& dims,
                                            const Strides& dense,
                                            std::vector<Strides> strides);

  // `operands` are the inputs and then the output, which may be one of them.
  void Run(const CPUDeviceContext& cpu,
           std::span<const ChainOperand> operands) const;

  // Binds the next input after the first to a constant element. Once all are
  // bound, the chain is a function of one float.
  void Bind(const void* element, size_t size);
  // Applies that function, in place and on the calling thread.
  void Apply(float* data, RowStarts starts, int64_t rows,
             int64_t columns) const;

 private:
  std::vector<ChainStep> steps_;
  int tiles_ = 0;
  // For Apply(): a tile of each constant.
  std::vector<std::vector<double>> constants_;
};

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_CPU_MAP_MAP_CHAIN_H_
