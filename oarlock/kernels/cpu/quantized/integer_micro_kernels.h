// The innermost loops of matmuls and convolutions of 8-bit integers.

#ifndef OARLOCK_KERNELS_CPU_QUANTIZED_INTEGER_MICRO_KERNELS_H_
#define OARLOCK_KERNELS_CPU_QUANTIZED_INTEGER_MICRO_KERNELS_H_

#include <cstdint>

namespace oarlock::kernels {

// How bytes are multiplied. Each method is exact, so they all agree. Each works
// on 32-bit words of the input and of the weights.
enum class DotMethod : uint8_t {
  // A word is two int16. It runs on any processor, and takes any weights.
  kPairs,
  // A word is four bytes, and x86's pmaddubsw sums them two by two in 16 bits.
  // So among the weights that share such a sum, the positive ones may add up to
  // 128 at most, and the negative ones to -128.
  kBytes,
  // The same, but faster: two words, and so four weights, share each sum.
  kSmallBytes,
  // A word is four bytes, for VNNI. The weights must fit an int8.
  kVnni,
  // For a depthwise convolution: a word is two taps of the column's own
  // channel, as int16.
  kChannels,
};

// The fastest that this processor has for a dense layer.
DotMethod FastestDotMethod();

// The rows of weights that a method takes at a time.
constexpr int WordsPerStep(DotMethod method) {
  return method == DotMethod::kSmallBytes ? 2 : 1;
}
constexpr bool HasByteWords(DotMethod method) {
  return method != DotMethod::kPairs && method != DotMethod::kChannels;
}

struct IntegerTile {
  // The number of int32 in a vector.
  int lanes;
  // The most vectors of columns that a panel has.
  int vectors;
};
IntegerTile IntegerTileOf(DotMethod method);

// Some columns of the weights, in rows of one word for each column.
struct IntegerPanel {
  const int32_t* words;
  int vectors;
  // Weights beyond what the method takes are split. What is left over follows
  // in extra rows, and this says which row each of those belongs to.
  const int32_t* extra_rows;
  int64_t extra_count;
};

struct IntegerGemm {
  DotMethod method;
  // Where each row of the input starts. It is uint8, or int16 for kPairs.
  const uint8_t* const* rows;
  int64_t row_count;
  // How many bytes into those the panel's group of channels starts.
  int64_t group_offset;
  // For each row of the weights, how many bytes into a row of the input its
  // word is. kChannels has two for each, one for either tap.
  const int64_t* offsets;
  // The rows of the weights, without the extra ones. Both counts are whole
  // steps.
  int64_t depth;
  IntegerPanel panel;
  // What each column's sum starts from.
  const int32_t* initial;
  // Gets whole vectors, for each row of the input.
  int32_t* sums;
  int64_t sums_step;
  // Whether the next panel is needed soon, and is not in the cache yet.
  bool is_next_cold = false;
};

// Sums wrap around.
void MultiplyIntegerPanel(const IntegerGemm& gemm);

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_CPU_QUANTIZED_INTEGER_MICRO_KERNELS_H_
