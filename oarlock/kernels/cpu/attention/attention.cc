#include "oarlock/kernels/cpu/attention/attention.h"

#include <algorithm>
#include <cmath>

#include "oarlock/kernels/cpu/gemm/packed_gemm.h"
#include "oarlock/kernels/cpu/movement/matrix_tiles.h"
#include "oarlock/kernels/cpu/simd/vector_math.h"
#include "oarlock/platform/system/processor.h"
#include "oarlock/platform/system/thread_pool.h"

namespace oarlock::kernels {
namespace {

int64_t StartOf(const AttentionShape::Matrices& matrices, int64_t head,
                int64_t row = 0) {
  return matrices.heads.Offsets(head)[0] + (row * matrices.strides.row);
}

// Scales and masks a row of scores, and replaces those that the condition
// drops.
void Select(const Attention::Shape& shape, const bool* condition,
            const float* mask, float* line) {
  const int64_t step = shape.condition.strides.column;
  for (int64_t key = 0; key < shape.keys; ++key) {
    const float score =
        (shape.scale * line[key]) + (mask == nullptr ? 0 : mask[key]);
    line[key] =
        condition[key * step] == shape.keeps_where ? score : shape.otherwise;
  }
}

}  // namespace

Attention::Attention(const CPUDeviceContext& cpu, const Shape& shape)
    : cpu_(&cpu),
      shape_(shape),
      key_layout_(
          PanelLayout::ForVectors(shape.key_size, shape.keys, shape.key_size)),
      value_layout_(
          PanelLayout::ForVectors(shape.keys, shape.value_size, shape.keys)),
      score_pitch_(PaddedCount(shape.keys)),
      values_at_(PaddedCount(key_layout_.size())),
      scores_at_(values_at_ + PaddedCount(value_layout_.size())) {
  const int64_t fitting =
      Caches().second / 4 / int64_t{sizeof(float)} / score_pitch_;
  block_ = std::clamp<int64_t>(fitting, TileShape::kRows / 4, TileShape::kRows);
  thread_scratch_size_ = scores_at_ + ((block_ + 1) * score_pitch_);
}

void Attention::Pack(const Operands& operands, int64_t head,
                     float* thread_scratch) const {
  key_layout_.SetBiases<float>(nullptr, thread_scratch);
  key_layout_.SetRows(operands.k + StartOf(shape_.k, head), shape_.k.strides, 0,
                      shape_.key_size, thread_scratch);
  value_layout_.SetBiases<float>(nullptr, thread_scratch + values_at_);
  value_layout_.SetRows(operands.v + StartOf(shape_.v, head), shape_.v.strides,
                        0, shape_.keys, thread_scratch + values_at_);
}

void Attention::Attend(const Operands& operands, int64_t head, int64_t first,
                       float* thread_scratch) const {
  const int64_t rows = std::min(block_, shape_.queries - first);
  const int64_t keys = shape_.keys;
  float* scores = thread_scratch + scores_at_;
  MultiplyRows(key_layout_, thread_scratch,
               {rows, {shape_.q.strides.row}, {score_pitch_}},
               operands.q + StartOf(shape_.q, head, first), scores);
  const int64_t first_mask = StartOf(shape_.mask, head, first);
  for (int64_t row = 0; row < rows && keys > 0; ++row) {
    const float* mask = nullptr;
    if (operands.mask != nullptr) {
      mask = operands.mask + first_mask + (row * shape_.mask.strides.row);
    }
    if (mask != nullptr && shape_.mask.strides.column != 1) {
      float* dense = scores + (block_ * score_pitch_);
      CopyMatrix(sizeof(float), 1, keys, mask, shape_.mask.strides, dense, 0);
      mask = dense;
    }
    float* line = scores + (row * score_pitch_);
    if (operands.condition == nullptr) {
      VectorSoftmax(shape_.scale, line, mask, line, keys);
    } else {
      Select(shape_,
             operands.condition + StartOf(shape_.condition, head, first + row),
             mask, line);
      VectorSoftmax(1, line, nullptr, line, keys);
    }
    // One NaN makes the whole row of probabilities NaN, so testing one is
    // enough.
    if (shape_.drops_nan && std::isnan(line[0])) std::fill_n(line, keys, 0.F);
  }
  MultiplyRows(value_layout_, thread_scratch + values_at_,
               {rows, {score_pitch_}, {shape_.out.strides.row}}, scores,
               operands.out + StartOf(shape_.out, head, first));
}

void Attention::Run(const Operands& operands, float* scratch) const {
  const int64_t blocks = CeilDiv(shape_.queries, block_);
  const int64_t cost =
      block_ * shape_.keys * (8 + ((shape_.key_size + shape_.value_size) / 8));
  // The head whose keys and values each thread has packed.
  std::array<int64_t, CPUDeviceContext::kMaxThreads> packed;  // NOLINT(*-init)
  std::fill_n(packed.begin(), cpu_->threads(), -1);
  cpu_->ParallelFor(
      shape_.out.heads.count * blocks, cost, [&](int64_t begin, int64_t end) {
        const int index = ThreadIndex(*cpu_);
        float* thread_scratch = scratch + (index * thread_scratch_size_);
        for (int64_t task = begin; task < end; ++task) {
          const int64_t head = task / blocks;
          if (packed[index] != head) {
            Pack(operands, packed[index] = head, thread_scratch);
          }
          Attend(operands, head, task % blocks * block_, thread_scratch);
        }
      });
}

}  // namespace oarlock::kernels
