#ifndef OARLOCK_KERNELS_CPU_QUANTIZED_INTEGER_WEIGHTS_H_
#define OARLOCK_KERNELS_CPU_QUANTIZED_INTEGER_WEIGHTS_H_

#include <cstdint>
#include <span>
#include <vector>

#include "oarlock/kernels/cpu/quantized/integer_micro_kernels.h"
#include "oarlock/platform/data_type.h"
#include "oarlock/platform/ddim.h"
#include "oarlock/platform/system/aligned_vector.h"

namespace oarlock::kernels {

// The 8-bit filter of a convolution. A matrix is a filter of size 1x1.
struct IntegerFilter {
  const void* data = nullptr;
  // int8 or uint8. Transformed filters are int16.
  DataType dtype = DataType::kUInt8;
  // One for all output channels, or one for each.
  std::span<const int32_t> zero_points = {};
  // [out, in / groups, height, width]
  DDim dims;
  Strides strides;
  int64_t groups = 1;
  // Whether the taps of one line fall on neighbouring pixels.
  bool has_dense_lines = true;
  // Whether every stride and dilation is 1.
  bool has_unit_steps = false;
};

// A filter less its zero points, packed for MultiplyIntegerPanel().
class IntegerWeights {
 public:
  // Neighbouring output channels that read the same inputs.
  struct Columns {
    int64_t first;
    int64_t count;
    // The first input channel that they read.
    int64_t input;
    int vectors;
    // Where its rows and the list of its extra rows start.
    int64_t words_at;
    int64_t extras_at;
    int64_t extra_count = 0;
  };

  // Where the inputs for a row of the weights are, from a window's corner.
  struct Tap {
    int64_t y;
    int64_t x;
    // In elements.
    int64_t offset;
  };

  // Packs for the method that is fastest with these weights. It may be called
  // again, and then reuses its memory.
  void Pack(const IntegerFilter& filter);
  // The same for kPairs, which takes the least time to pack for.
  void PackQuickly(const IntegerFilter& filter);

  DotMethod method() const { return method_; }
  // If so, there is a matrix for each position of a tile, one after the other.
  bool is_winograd() const { return is_winograd_; }
  int64_t depth() const { return depth_; }
  // In the order of IntegerGemm::offsets.
  const std::vector<Tap>& taps() const { return taps_; }
  // Whether the last word of some tap goes beyond that tap's inputs.
  bool reads_beyond() const { return reads_beyond_; }
  const std::vector<Columns>& panels() const { return panels_; }
  IntegerPanel PanelOf(const Columns& columns) const {
    return {words_.data() + columns.words_at, columns.vectors,
            extra_rows_.data() + columns.extras_at, columns.extra_count};
  }
  // The sum of each output channel's weights. It wraps around.
  const std::vector<uint32_t>& sums() const { return sums_; }
  int64_t bytes() const { return std::ssize(words_) * 4; }

 private:
  class Packer;

  void PackForWinograd(const IntegerFilter& filter);

  bool is_winograd_ = false;
  DotMethod method_ = DotMethod::kPairs;
  int64_t depth_ = 0;
  bool reads_beyond_ = false;
  std::vector<Tap> taps_;
  std::vector<Columns> panels_;
  AlignedVector<int32_t> words_;
  std::vector<int32_t> extra_rows_;
  std::vector<uint32_t> sums_;
};

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_CPU_QUANTIZED_INTEGER_WEIGHTS_H_
