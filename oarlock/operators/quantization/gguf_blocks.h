// GGUF's block formats, as ONNX's DequantizePacked specifies them.

#ifndef OARLOCK_OPERATORS_QUANTIZATION_GGUF_BLOCKS_H_
#define OARLOCK_OPERATORS_QUANTIZATION_GGUF_BLOCKS_H_

#include <cstdint>
#include <span>
#include <string_view>

namespace oarlock {

struct BlockFormat {
  std::string_view name;
  // Of one block.
  int elements;
  int bytes;
  void (*decode)(const uint8_t* block, float* out);
};

// All but those that look groups of elements up in a codebook.
std::span<const BlockFormat> GgufFormats();

}  // namespace oarlock

#endif  // OARLOCK_OPERATORS_QUANTIZATION_GGUF_BLOCKS_H_
