#include "oarlock/kernels/cpu/attention/scores.h"

#include <algorithm>
#include <cstring>

#include "oarlock/kernels/cpu/vectorized.h"
#include "oarlock/kernels/math.h"

namespace oarlock::kernels {
namespace {

template <typename T>
const T* ElementOf(const T* matrix, MatrixStrides strides, int64_t row,
                   int64_t column) {
  return matrix + (row * strides.row) + (column * strides.column);
}

}  // namespace

ScoreRows::ScoreRows(const AttentionShape& shape,
                     const AttentionOperands& operands, int64_t head)
    : shape_(shape), mask_(operands.mask), condition_(operands.condition) {
  if (mask_ != nullptr) mask_ += StartOf(shape.mask, head);
  if (condition_ != nullptr) condition_ += StartOf(shape.condition, head);
}

SoftmaxTotals ScoreRows::Normalize(int64_t query, int64_t first, int64_t count,
                                   float* line) const {
  if (!is_plain()) {
    Mask(query, first, count, line);
    return VectorSoftmax(1, line, nullptr, line, count);
  }
  const float* mask = mask_ == nullptr
                          ? nullptr
                          : ElementOf(mask_, shape_.mask.strides, query, first);
  return VectorSoftmax(shape_.scale, line, mask, line, count);
}

float ScoreRows::Normalize(int64_t query, ScoreBlock block) const {
  if (is_plain()) {
    block.scale = shape_.scale;
    if (mask_ != nullptr) {
      block.mask = ElementOf(mask_, shape_.mask.strides, query, 0);
    }
    block.mask_pitch = shape_.mask.strides.row;
  } else {
    for (int64_t row = 0; row < block.rows; ++row) {
      Mask(query + row, 0, block.keys, block.scores + (row * block.pitch));
    }
  }
  return NormalizeBlock(block);
}

void ScoreRows::Mask(int64_t query, int64_t first, int64_t count,
                     float* line) const {
  // Calls `visit` with each key and its element of a row. GCC vectorises the
  // first loop.
  const auto for_each = [=](const auto* matrix, MatrixStrides strides,
                            const auto& visit) {
    Vectorized([=, row = ElementOf(matrix, strides, query, first)] {
      if (strides.column == 1) {
        for (int64_t key = 0; key < count; ++key) visit(key, row[key]);
      } else {
        for (int64_t key = 0; key < count; ++key) {
          visit(key, row[key * strides.column]);
        }
      }
    });
  };
  float scale = shape_.scale;
  if (mask_ != nullptr) {
    for_each(mask_, shape_.mask.strides, [=](int64_t key, float addend) {
      line[key] = (scale * line[key]) + addend;
    });
    scale = 1;
  }
  if (condition_ == nullptr) return;
  // As bytes, since GCC does not vectorise loads of bools.
  for_each(reinterpret_cast<const uint8_t*>(condition_),
           shape_.condition.strides,
           [=, kept = static_cast<uint8_t>(shape_.keeps_where),
            otherwise = shape_.otherwise](int64_t key, uint8_t condition) {
             line[key] = math::internal::Select(condition == kept,
                                                scale * line[key], otherwise);
           });
}

bool ScoreRows::ConditionHides(int64_t query, int64_t first, int64_t count,
                               float most) const {
  const MatrixStrides strides = shape_.condition.strides;
  return condition_ != nullptr && shape_.otherwise <= most &&
         strides.column == 1 &&
         std::memchr(ElementOf(condition_, strides, query, first),
                     shape_.keeps_where ? 1 : 0, count) == nullptr;
}

bool ScoreRows::MaskHides(int64_t query, int64_t first, int64_t count,
                          float most) const {
  if (mask_ == nullptr || condition_ != nullptr ||
      shape_.mask.strides.column != 1) {
    return false;
  }
  const float* mask = ElementOf(mask_, shape_.mask.strides, query, first);
  int shown = 0;
  for (int64_t key = 0; key < count; ++key) shown |= mask[key] <= most ? 0 : 1;
  return shown == 0;
}

}  // namespace oarlock::kernels
