#include "oarlock/kernels/cpu/reduce/softmax.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "oarlock/kernels/cpu/movement/matrix_tiles.h"
#include "oarlock/kernels/cpu/reduce/normalization.h"
#include "oarlock/kernels/cpu/simd/vector_math.h"

namespace oarlock::kernels {
namespace {

constexpr int64_t kColumns = 256;
// An exp() costs about as much as this many simple operations.
constexpr int64_t kCostOfExp = 8;

void Exp(float shift, const float* x, float* out, int64_t count) {
  VectorExp(shift, x, out, count);
}

void Exp(double shift, const double* x, double* out, int64_t count) {
  for (int64_t i = 0; i < count; ++i) out[i] = std::exp(x[i] + shift);
}

void SoftmaxRow(const float* x, int64_t size, float* out) {
  VectorSoftmax(1, x, nullptr, out, size);
}

// A NaN may be missed by the maximum, but not by the sum.
void SoftmaxRow(const double* x, int64_t size, double* out) {
  Exp(-RowMax(x, size), x, out, size);
  MapRow({.factor = 1 / RowSum(out, size)}, out, size, out);
}

// The maximum's term of 1 is kept out of the sum, where it would swamp small
// ones.
template <typename T>
void LogSoftmaxRow(const T* x, int64_t size, T* out) {
  const T greatest = RowMax(x, size);
  Exp(-greatest, x, out, size);
  out[std::find(x, x + size - 1, greatest) - x] -= 1;
  const auto log_sum = static_cast<T>(std::log1p(RowSum(out, size)));
  MapRow({.centre = greatest, .shift = -log_sum}, x, size, out);
}

template <typename T>
void SoftmaxColumns(const T* x, int64_t size, int64_t stride, int64_t columns,
                    T* out) {
  std::array<T, kColumns> greatest{};
  std::array<double, kColumns> sums{};
  std::copy_n(x, columns, greatest.begin());
  for (int64_t at = 0; at < size * stride; at += stride) {
    for (int64_t c = 0; c < columns; ++c) {
      greatest[c] = std::max(greatest[c], x[at + c]);
    }
  }
  for (int64_t at = 0; at < size * stride; at += stride) {
    for (int64_t c = 0; c < columns; ++c) out[at + c] = x[at + c] - greatest[c];
    Exp(0, out + at, out + at, columns);
    for (int64_t c = 0; c < columns; ++c) sums[c] += out[at + c];
  }
  for (int64_t at = 0; at < size * stride; at += stride) {
    for (int64_t c = 0; c < columns; ++c) {
      out[at + c] /= static_cast<T>(sums[c]);
    }
  }
}

template <typename T>
void LogSoftmaxColumn(const T* x, int64_t size, int64_t stride, T* out) {
  const int64_t end = size * stride;
  int64_t place = 0;
  for (int64_t at = 0; at < end; at += stride) {
    if (x[at] > x[place]) place = at;
  }
  const T greatest = x[place];
  double sum = 0;
  for (int64_t at = 0; at < end; at += stride) {
    sum += std::exp(x[at] - greatest) - (at == place ? 1 : 0);
  }
  const auto log_sum = static_cast<T>(std::log1p(sum));
  for (int64_t at = 0; at < end; at += stride) {
    out[at] = x[at] - greatest - log_sum;
  }
}

}  // namespace

template <typename T>
void LogSoftmax(const CPUDeviceContext& cpu, int64_t outer, int64_t size,
                int64_t inner, const T* input, T* output) {
  cpu.ParallelFor(
      outer * inner, kCostOfExp * size, [&](int64_t begin, int64_t end) {
        for (int64_t line = begin; line < end; ++line) {
          const int64_t first = (line / inner * size * inner) + (line % inner);
          if (inner == 1) {
            LogSoftmaxRow(input + first, size, output + first);
          } else {
            LogSoftmaxColumn(input + first, size, inner, output + first);
          }
        }
      });
}

template <typename T>
void Softmax(const CPUDeviceContext& cpu, int64_t outer, int64_t size,
             int64_t inner, const T* input, T* output) {
  const int64_t across = CeilDiv(inner, kColumns);
  const int64_t cost = kCostOfExp * size * std::min(inner, kColumns);
  cpu.ParallelFor(outer * across, cost, [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) {
      const int64_t column = task % across * kColumns;
      const int64_t first = (task / across * size * inner) + column;
      if (inner == 1) {
        SoftmaxRow(input + first, size, output + first);
      } else {
        SoftmaxColumns(input + first, size, inner,
                       std::min(kColumns, inner - column), output + first);
      }
    }
  });
}

template void Softmax(const CPUDeviceContext&, int64_t, int64_t, int64_t,
                      const float*, float*);
template void Softmax(const CPUDeviceContext&, int64_t, int64_t, int64_t,
                      const double*, double*);
template void LogSoftmax(const CPUDeviceContext&, int64_t, int64_t, int64_t,
                         const float*, float*);
template void LogSoftmax(const CPUDeviceContext&, int64_t, int64_t, int64_t,
                         const double*, double*);

}  // namespace oarlock::kernels
