#ifndef OARLOCK_KERNELS_CUDA_ROWS_H_
#define OARLOCK_KERNELS_CUDA_ROWS_H_

// The bodies that reduce along a row. Their sums are kept in double.

#include <cmath>
#include <cstdint>
#include <limits>

#include "oarlock/kernels/arithmetic.h"
#include "oarlock/kernels/cuda/pack.h"
#include "oarlock/kernels/lanes.h"
#include "oarlock/kernels/strided_space.h"

namespace oarlock::cuda {

template <typename Team, typename Term>
OARLOCK_HOST_DEVICE double SumOf(const Team& team, int64_t count,
                                 const Term& term) {
  return team.Reduce(count, 0.0, term,
                     [](double a, double b) { return a + b; });
}

struct Reduction {
  enum class Kind : uint8_t { kSum, kMean, kProduct, kMax, kMin };

  Kind kind;
  // Where each result's elements start, and where they are from there.
  kernels::StridedSpace kept;
  kernels::StridedSpace reduced;
  // With more than 1, a first launch reduces each row in parts, so that a few
  // long rows still fill the GPU, and a second combines them.
  int64_t parts = 1;
};

template <typename T>
struct ReduceRow {
  using Kind = Reduction::Kind;
  using Wide = std::conditional_t<std::is_integral_v<T>, int64_t, double>;

  template <typename Team>
  OARLOCK_HOST_DEVICE void operator()(const Team& team, int64_t index) const {
    const int64_t parts = reduction.parts;
    const int64_t size = reduction.reduced.count;
    const auto combine = [this](Wide a, Wide b) { return Combine(a, b); };
    Wide result = Identity();
    if (joins) {
      result = team.Reduce(
          parts, result,
          [&](int64_t i) { return partials[(index * parts) + i]; }, combine);
    } else {
      const T* row = in + reduction.kept.Offsets(index / parts)[0];
      const int64_t share = (size + parts - 1) / parts;
      const int64_t first = index % parts * share;
      result = team.Reduce(
          kernels::Least(share, size - first), result,
          [&](int64_t i) -> Wide {
            return Widen(row[reduction.reduced.Offsets(first + i)[0]]);
          },
          combine);
    }
    if (!team.is_leader()) return;
    if (parts > 1 && !joins) {
      partials[index] = result;
    } else if (reduction.kind == Kind::kMean) {
      out[index] = Cast<T>(kernels::Quotient(result, static_cast<Wide>(size)));
    } else {
      out[index] = Cast<T>(result);
    }
  }

  OARLOCK_HOST_DEVICE Wide Identity() const {
    const bool is_max = reduction.kind == Kind::kMax;
    if (!is_max && reduction.kind != Kind::kMin) {
      return reduction.kind == Kind::kProduct ? 1 : 0;
    }
    if constexpr (std::is_integral_v<T>) {
      return is_max ? std::numeric_limits<T>::min()
                    : std::numeric_limits<T>::max();
    } else {
      return (is_max ? -1 : 1) * std::numeric_limits<double>::infinity();
    }
  }

  OARLOCK_HOST_DEVICE Wide Combine(Wide a, Wide b) const {
    if (reduction.kind == Kind::kMax) return kernels::Greatest(a, b);
    if (reduction.kind == Kind::kMin) return kernels::Least(a, b);
    return reduction.kind == Kind::kProduct ? kernels::Times(a, b)
                                            : kernels::Plus(a, b);
  }

  Reduction reduction;
  const T* in;
  Wide* partials;
  T* out;
  bool joins = false;
};

template <typename T>
struct SoftmaxRow {
  template <typename Team>
  OARLOCK_HOST_DEVICE void operator()(const Team& team, int64_t lane) const {
    const int64_t start = lanes.Start(lane);
    const auto at = [&](int64_t i) {
      return Widen(in[start + (i * lanes.inner)]);
    };
    const float most =
        team.Reduce(lanes.size, -std::numeric_limits<float>::infinity(), at,
                    [](float a, float b) { return kernels::Greatest(a, b); });
    const auto sum = static_cast<float>(SumOf(
        team, lanes.size, [&](int64_t i) { return std::exp(at(i) - most); }));
    team.ForEach(lanes.size, [&](int64_t i) {
      const float x = at(i) - most;
      out[start + (i * lanes.inner)] =
          Narrow<T>(is_log ? x - std::log(sum) : std::exp(x) / sum);
    });
  }

  kernels::Lanes lanes;
  bool is_log;
  const T* in;
  T* out;
};

// All but `in` and `out` may be null.
template <typename T>
struct LayerNormRow {
  template <typename Team>
  OARLOCK_HOST_DEVICE void operator()(const Team& team, int64_t row) const {
    const auto at = [&](int64_t i) { return Widen(in[(row * length) + i]); };
    const auto count = static_cast<double>(length);
    const double mean = SumOf(team, length, at) / count;
    const auto square = [&](int64_t i) {
      return (at(i) - mean) * (at(i) - mean);
    };
    const double variance = SumOf(team, length, square) / count;
    const auto centre = static_cast<float>(mean);
    const auto factor = static_cast<float>(1 / std::sqrt(variance + epsilon));
    team.ForEach(length, [&](int64_t i) {
      float y = (at(i) - centre) * factor;
      if (scales != nullptr) y *= Widen(scales[i]);
      if (shifts != nullptr) y += Widen(shifts[i]);
      out[(row * length) + i] = Narrow<T>(y);
    });
    if (!team.is_leader()) return;
    if (means != nullptr) means[row] = Cast<T>(mean);
    if (variances != nullptr) variances[row] = Cast<T>(variance);
  }

  int64_t length;
  float epsilon;
  const T* in;
  const T* scales;
  const T* shifts;
  T* out;
  T* means;
  T* variances;
};

}  // namespace oarlock::cuda

#endif  // OARLOCK_KERNELS_CUDA_ROWS_H_
