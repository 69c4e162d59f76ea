#ifndef OARLOCK_KERNELS_CPU_QUANTIZED_INTEGER_CONVOLUTION_H_
#define OARLOCK_KERNELS_CPU_QUANTIZED_INTEGER_CONVOLUTION_H_

#include <cstdint>
#include <span>
#include <vector>

#include "oarlock/kernels/cpu/gemm/epilogue.h"
#include "oarlock/kernels/cpu/quantized/integer_weights.h"
#include "oarlock/kernels/cpu/quantized/integer_winograd.h"
#include "oarlock/kernels/cpu/quantized/quantized_math.h"
#include "oarlock/kernels/window.h"
#include "oarlock/platform/data_type.h"
#include "oarlock/platform/device_context.h"

namespace oarlock::kernels {

// What becomes of a layer's sums before they have left the cache.
struct IntegerEpilogue {
  // int32 for the sums as they are, float32, int8 or uint8.
  DataType dtype;
  // Added to the sums, one for each channel, or empty.
  std::span<const int32_t> integer_biases = {};
  // Unless it is int32: one for all channels, or one for each.
  std::span<const float> scales = {};
  // Added after scaling, one for each channel, or empty.
  std::span<const float> biases = {};
  // The rest of a float32 output.
  Epilogue floats = {};
  // The rest of a byte output, in this order. The last three may be null.
  ByteRange range = {};
  const uint8_t* table = nullptr;
  const QuantizedArithmetic* add_residual = nullptr;
  // Laid out like the output.
  const void* residual = nullptr;
};

// A channels-last convolution of 8-bit integers, at fixed shapes. Its int32
// sums are exact. The rows of a matmul are the pixels of a 1x1 convolution.
//
// Where there is padding, or the method needs the input in another form, it is
// first copied, so that every output pixel has all its taps at fixed offsets.
class IntegerConvolution {
 public:
  struct Input {
    int64_t images;
    int64_t channels;
    Windows windows;
    bool is_signed = false;
  };

  // `weights` must outlive it, and may only be packed again from a filter of
  // the same shape, by PackQuickly(). Output pixels are `pitch` elements apart.
  IntegerConvolution(const IntegerWeights* weights, const Input& input,
                     int64_t pitch);

  int64_t ScratchBytes(const CPUDeviceContext& cpu) const;

  void Run(const CPUDeviceContext& cpu, const void* input, int zero_point,
           const IntegerEpilogue& epilogue, void* scratch, void* output) const;

 private:
  struct Operands;

  // The panels from `first` up to `end`, whose sums are finished together.
  struct Band {
    size_t first;
    size_t end;
    int64_t first_column;
    int64_t columns;
  };

  // The size in bytes of a copy of the input, if one is needed.
  int64_t CopyBytes() const;
  void CopyInput(const CPUDeviceContext& cpu, const uint8_t* input,
                 uint8_t padding, uint8_t* copy) const;
  void FindRows(const uint8_t* input, int64_t first, int64_t count,
                const uint8_t** rows) const;
  void RunTask(const Operands& operands, int64_t first_row, int64_t row_count,
               const uint8_t* const* rows, Band band) const;
  void RunDirectly(const CPUDeviceContext& cpu, const Operands& operands,
                   const uint8_t* input) const;
  // What each thread needs for Winograd's transformed tiles.
  int64_t TileBytes() const;
  void RunWinograd(const CPUDeviceContext& cpu, const Operands& operands,
                   const uint8_t* input, std::byte* scratch) const;
  void RunTiles(const Operands& operands, int64_t first_tile,
                const TransformedTiles& tiles, const int16_t* transformed,
                Band band, int32_t* products) const;
  // Applies the epilogue to the sums of neighbouring output pixels.
  void Finish(const Operands& operands, const int32_t* sums, int64_t first_row,
              int64_t row_count, Band band) const;

  const IntegerWeights* weights_;
  Input input_;
  int64_t pitch_;
  int64_t outputs_;
  // Where the rows of the matmul lie: each output pixel's window, or each of
  // Winograd's tiles.
  Windows windows_;
  int64_t rows_;
  bool copies_input_;
  // Of what the micro-kernels read: the input or its copy.
  int64_t height_;
  int64_t width_;
  int64_t element_size_;
  std::vector<int64_t> offsets_;
  std::vector<Band> bands_;
};

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_CPU_QUANTIZED_INTEGER_CONVOLUTION_H_
