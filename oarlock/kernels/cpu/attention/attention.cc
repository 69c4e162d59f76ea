#include "oarlock/kernels/cpu/attention/attention.h"

#include <algorithm>
#include <cmath>

#include "oarlock/kernels/cpu/attention/scores.h"
#include "oarlock/kernels/cpu/movement/matrix_tiles.h"
#include "oarlock/kernels/cpu/simd/vector_math.h"
#include "oarlock/platform/system/processor.h"
#include "oarlock/platform/system/thread_pool.h"

namespace oarlock::kernels {
namespace {

// Beside a score above kLeastShown, one that is masked by kHidden or less has a
// probability of exactly 0, as long as no operand exceeds kModerate.
constexpr float kHidden = -1e30F;
constexpr float kLeastShown = -1e20F;
constexpr float kModerate = 1e6F;

bool AreModerate(const float* x, int64_t count) {
  return AreWithin(kModerate, x, count);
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
  thread_scratch_size_ = scores_at_ + (block_ * score_pitch_);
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

int64_t Attention::ShownPanels(const ScoreRows& masks, int64_t first,
                               int64_t rows) const {
  for (int64_t panels = key_layout_.panels(); panels > 1; --panels) {
    const int64_t key = KeysIn(panels - 1);
    const int64_t count = KeysIn(panels) - key;
    for (int64_t query = first + rows - 1; query >= first; --query) {
      if (!masks.ConditionHides(query, key, count, kHidden) &&
          !masks.MaskHides(query, key, count, kHidden)) {
        return panels;
      }
    }
  }
  return std::min<int64_t>(key_layout_.panels(), 1);
}

bool Attention::Weigh(const ScoreRows& masks, const float* q, int64_t first,
                      int64_t rows, int64_t panels, bool drops_tiny,
                      float* thread_scratch) const {
  float* scores = thread_scratch + scores_at_;
  for (int64_t panel = 0; panel < panels; ++panel) {
    MultiplyPanel({{rows, {shape_.q.strides.row}, {score_pitch_}},
                   q,
                   {.length = shape_.key_size},
                   key_layout_.PanelOf<float>(thread_scratch, panel),
                   scores + KeysIn(panel)});
  }
  const int64_t keys = KeysIn(panels);
  if (keys == 0) return true;
  const float least = masks.Normalize(first, {.scores = scores,
                                              .pitch = score_pitch_,
                                              .rows = rows,
                                              .keys = keys,
                                              .drops_tiny = drops_tiny});
  for (int64_t row = 0; row < rows && shape_.drops_nan; ++row) {
    float* line = scores + (row * score_pitch_);
    // One NaN makes the whole row of probabilities NaN.
    if (std::isnan(line[0])) std::fill_n(line, keys, 0.F);
  }
  return keys == shape_.keys || least >= kLeastShown;
}

void Attention::Attend(const Operands& operands, int64_t head, int64_t first,
                       Packed* packed, float* thread_scratch) const {
  const int64_t rows = std::min(block_, shape_.queries - first);
  const ScoreRows masks(shape_, operands, head);
  const float* q = operands.q + StartOf(shape_.q, head, first);
  const auto are_moderate = [&] {
    if (!packed->is_moderate) {
      packed->is_moderate = AreModerate(&shape_.scale, 1) &&
                            AreModerate(thread_scratch, key_layout_.size()) &&
                            packed->has_moderate_values;
    }
    bool all = *packed->is_moderate;
    for (int64_t row = 0; row < rows; ++row) {
      all &= AreModerate(q + (row * shape_.q.strides.row), shape_.key_size);
    }
    return all;
  };
  // A causal mask hides half of the keys, which are left out.
  int64_t panels = ShownPanels(masks, first, rows);
  if (panels < key_layout_.panels() && !are_moderate()) {
    panels = key_layout_.panels();
  }
  while (!Weigh(masks, q, first, rows, panels, packed->has_moderate_values,
                thread_scratch)) {
    panels = key_layout_.panels();
  }
  float* out = operands.out + StartOf(shape_.out, head, first);
  for (int64_t panel = 0; panel < value_layout_.panels(); ++panel) {
    MultiplyPanel(
        {{rows, {score_pitch_}, {shape_.out.strides.row}},
         thread_scratch + scores_at_,
         {.length = KeysIn(panels)},
         value_layout_.PanelOf<float>(thread_scratch + values_at_, panel),
         out + value_layout_.FirstColumn(panel)});
  }
}

void Attention::Run(const Operands& operands, float* scratch) const {
  const int64_t blocks = CeilDiv(shape_.queries, block_);
  const int64_t cost =
      block_ * shape_.keys * (8 + ((shape_.key_size + shape_.value_size) / 8));
  std::array<Packed, CPUDeviceContext::kMaxThreads> packed;
  cpu_->ParallelFor(
      shape_.out.heads.count * blocks, cost, [&](int64_t begin, int64_t end) {
        const int index = ThreadIndex(*cpu_);
        float* thread_scratch = scratch + (index * thread_scratch_size_);
        for (int64_t task = begin; task < end; ++task) {
          const int64_t head = task / blocks;
          if (packed[index].group != head / shape_.group) {
            Pack(operands, head, thread_scratch);
            packed[index] = {
                head / shape_.group,
                AreModerate(thread_scratch + values_at_, value_layout_.size())};
          }
          Attend(operands, head, task % blocks * block_, &packed[index],
                 thread_scratch);
        }
      });
}

}  // namespace oarlock::kernels
