// Rows rounded to int8, times weights of 4 bits, in integer arithmetic.

#ifndef OARLOCK_KERNELS_CPU_GEMM_ROUNDED_ROWS_H_
#define OARLOCK_KERNELS_CPU_GEMM_ROUNDED_ROWS_H_

#include <array>
#include <cstdint>

#include "oarlock/kernels/cpu/gemm/compressed_panels.h"

namespace oarlock::kernels {

// A stretch of a row, whose elements are about `scale` times `codes`.
struct RoundedRun {
  static constexpr int kLength = 32;

  // Of every eight, the even ones come first, as a word's low nibbles do.
  std::array<uint8_t, kLength> codes;
  // NaN if an element is not finite.
  float scale;
  // Of the codes.
  float sum;
};

// Whether the functions below can take such a panel, on this processor.
bool TakesRoundedRows(const CompressedPanel& panel);

// The last run is padded with zeros.
void RoundRow(const float* row, int64_t depth, RoundedRun* runs);

// `sums` gets `panel.stride` for each row.
void MultiplyRoundedRows(const CompressedPanel& panel, const RoundedRun* runs,
                         int64_t rows, float* sums);

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_CPU_GEMM_ROUNDED_ROWS_H_
