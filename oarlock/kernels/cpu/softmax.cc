#include "oarlock/kernels/cpu/softmax.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "oarlock/kernels/cpu/matrix_tiles.h"
#include "oarlock/kernels/cpu/vector_math.h"

namespace oarlock::kernels {
namespace {

constexpr int64_t kColumns = 256;
// In elements of simple arithmetic.
constexpr int64_t kCostOfExp = 8;

void Exp(float shift, const float* x, float* out, int64_t count) {
  VectorExp(shift, x, out, count);
}

void Exp(double shift, const double* x, double* out, int64_t count) {
  for (int64_t i = 0; i < count; ++i) out[i] = std::exp(x[i] + shift);
}

// A NaN may be missed by the maximum, but not by the sum.
template <typename T>
void SoftmaxRow(const T* x, int64_t size, T* out) {
  Exp(-*std::max_element(x, x + size), x, out, size);
  const auto scale = static_cast<T>(1 / std::accumulate(out, out + size, 0.0));
  for (int64_t i = 0; i < size; ++i) out[i] *= scale;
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

}  // namespace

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

}  // namespace oarlock::kernels
