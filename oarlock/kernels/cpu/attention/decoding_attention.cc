#include "oarlock/kernels/cpu/attention/decoding_attention.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "oarlock/kernels/cpu/attention/cache_loops.h"
#include "oarlock/kernels/cpu/attention/scores.h"
#include "oarlock/kernels/cpu/movement/matrix_tiles.h"

namespace oarlock::kernels {
namespace {

constexpr int64_t kChunkKeys = 128;
constexpr int kTotals = 2;
constexpr float kNoScore = -std::numeric_limits<float>::infinity();

}  // namespace

bool DecodingAttention::Suits(const AttentionShape& shape) {
  return shape.queries <= 4 && shape.keys > 0 && shape.k.strides.row == 1 &&
         shape.v.strides.column == 1;
}

DecodingAttention::DecodingAttention(const CPUDeviceContext& cpu,
                                     const AttentionShape& shape)
    : cpu_(&cpu),
      shape_(shape),
      chunks_(CeilDiv(shape.keys, kChunkKeys)),
      part_size_(kTotals + shape.value_size) {}

void DecodingAttention::AttendToChunk(const AttentionOperands& operands,
                                      int64_t first_row, int rows,
                                      int64_t chunk, float* parts) const {
  const int64_t first = chunk * kChunkKeys;
  const int64_t count = std::min(kChunkKeys, shape_.keys - first);
  const auto head_of = [&](int row) {
    return (first_row + row) / shape_.queries;
  };
  const auto query_of = [&](int row) {
    return (first_row + row) % shape_.queries;
  };
  const auto part_of = [&](int row) {
    return parts + ((((first_row + row) * chunks_) + chunk) * part_size_);
  };
  // NOLINTNEXTLINE(*-member-init): they are written first.
  std::array<std::array<float, kChunkKeys>, CacheProduct::kMostRows> scores;
  const int64_t key_step = shape_.k.strides.column;
  CacheProduct keys = {
      rows,    {},
      {},      operands.k + StartOf(shape_.k, head_of(0)) + (first * key_step),
      count,   shape_.key_size,
      key_step};
  CacheProduct values = {rows,
                         {},
                         {},
                         operands.v + StartOf(shape_.v, head_of(0), first),
                         count,
                         shape_.value_size,
                         shape_.v.strides.row};
  // Such as the unused end of a cache of fixed length.
  bool is_hidden = chunk > 0;
  for (int row = 0; row < rows; ++row) {
    keys.in[row] = operands.q + StartOf(shape_.q, head_of(row), query_of(row));
    values.in[row] = keys.out[row] = scores[row].data();
    values.out[row] = part_of(row) + kTotals;
    is_hidden =
        is_hidden && ScoreRows(shape_, operands, head_of(row))
                         .ConditionHides(query_of(row), first, count, kNoScore);
  }
  if (is_hidden) {
    for (int row = 0; row < rows; ++row) {
      std::fill_n(part_of(row), part_size_, 0.F);
      part_of(row)[0] = kNoScore;
    }
    return;
  }
  DotEntries(keys);
  for (int row = 0; row < rows; ++row) {
    const auto [greatest, sum] =
        ScoreRows(shape_, operands, head_of(row))
            .Normalize(query_of(row), first, count, scores[row].data());
    part_of(row)[0] = greatest;
    part_of(row)[1] = sum;
    if (sum == 0 || std::isnan(sum)) scores[row].fill(0);
  }
  MixEntries(values);
}

void DecodingAttention::Merge(const float* parts, float* out) const {
  const float* const end = parts + (chunks_ * part_size_);
  float greatest = kNoScore;
  for (const float* part = parts; part < end; part += part_size_) {
    greatest = std::max(greatest, part[0]);
  }
  const auto weight_of = [&](const float* part) {
    return part[1] * std::exp(part[0] - greatest);
  };
  float total = 0;
  for (const float* part = parts; part < end; part += part_size_) {
    total += weight_of(part);
  }
  std::fill_n(out, shape_.value_size, 0.F);
  for (const float* part = parts; part < end; part += part_size_) {
    const float share =
        shape_.drops_nan && std::isnan(total) ? 0 : weight_of(part) / total;
    for (int64_t i = 0; i < shape_.value_size; ++i) {
      out[i] += share * part[kTotals + i];
    }
  }
}

void DecodingAttention::Run(const AttentionOperands& operands,
                            float* scratch) const {
  const int64_t rows = shape_.group * shape_.queries;
  const int64_t cost = std::min(shape_.keys, kChunkKeys) *
                       (shape_.key_size + shape_.value_size) * (2 + rows) / 4;
  cpu_->ParallelFor(
      shape_.out.heads.count / shape_.group * chunks_, cost,
      [&](int64_t task, int64_t end) {
        for (; task < end; ++task) {
          for (int64_t row = 0; row < rows; row += CacheProduct::kMostRows) {
            AttendToChunk(operands, (task / chunks_ * rows) + row,
                          static_cast<int>(std::min<int64_t>(
                              CacheProduct::kMostRows, rows - row)),
                          task % chunks_, scratch);
          }
        }
      });
  cpu_->ParallelFor(
      shape_.out.heads.count * shape_.queries, chunks_ * part_size_,
      [&](int64_t row, int64_t end) {
        for (; row < end; ++row) {
          Merge(scratch + (row * chunks_ * part_size_),
                operands.out + StartOf(shape_.out, row / shape_.queries,
                                       row % shape_.queries));
        }
      });
}

}  // namespace oarlock::kernels
