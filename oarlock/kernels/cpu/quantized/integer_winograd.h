// Winograd's F(2,3) over integers: a 3x3 convolution with 2.25 times fewer
// multiplications. Doubling the filter's matrix makes every entry whole, so the
// transformed sums are exactly four times the direct ones.

#ifndef OARLOCK_KERNELS_CPU_QUANTIZED_INTEGER_WINOGRAD_H_
#define OARLOCK_KERNELS_CPU_QUANTIZED_INTEGER_WINOGRAD_H_

#include <array>
#include <cstdint>

namespace oarlock::kernels {

// A tile is 4x4 pixels of the input, and 2x2 of the output.
inline constexpr int kTilePositions = 16;
// With more input channels, four times a sum might not fit an int32.
inline constexpr int64_t kMostWinogradInputs = 900;

// Takes one 3x3 filter, less its zero point.
std::array<int16_t, kTilePositions> TransformIntegerFilter(
    const std::array<int, 9>& filter);

// Neighbouring elements of a transformed tile are channels. Steps are counted
// in elements.
struct TransformedTiles {
  int64_t count;
  int64_t channels;
  int64_t tile_step;
  int64_t position_step;
};

// Reads channels-last bytes from each of `corners`. Both transforms work on
// whole vectors, so up to 31 elements beyond the last channel.
void TransformIntegerInput(const uint8_t* const* corners, int64_t line_step,
                           const TransformedTiles& tiles, int16_t* out);

// Writes the two lines of sums, each starting from its channel's `initial`.
// Their pixels are tiles.tile_step apart.
void TransformIntegerOutput(const int32_t* in, const TransformedTiles& tiles,
                            const int32_t* initial, int32_t* upper,
                            int32_t* lower);

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_CPU_QUANTIZED_INTEGER_WINOGRAD_H_
