// The loops of normalisations, over dense rows. Sums are kept in double.

#ifndef OARLOCK_KERNELS_CPU_REDUCE_NORMALIZATION_H_
#define OARLOCK_KERNELS_CPU_REDUCE_NORMALIZATION_H_

#include <cstdint>

namespace oarlock::kernels {

double RowSum(const float* x, int64_t count);
double RowSum(const double* x, int64_t count);
// The sum of (x - centre) squared.
double RowSquares(const float* x, int64_t count, double centre);
double RowSquares(const double* x, int64_t count, double centre);
// `count` must be at least 1. A NaN in `x` may be ignored.
float RowMax(const float* x, int64_t count);
double RowMax(const double* x, int64_t count);

// (x - centre) * factor + shift, and then times `scales` and plus `shifts`,
// unless they are null.
template <typename T>
struct RowMap {
  T centre = 0;
  T factor = 1;
  T shift = 0;
  const T* scales = nullptr;
  const T* shifts = nullptr;
};

// `out` may be `x`.
void MapRow(const RowMap<float>& map, const float* x, int64_t count,
            float* out);
void MapRow(const RowMap<double>& map, const double* x, int64_t count,
            double* out);

struct Moments {
  double mean;
  double variance;
};

// Computes the moments of `runs` rows of `length` elements, `stride` apart.
template <typename T>
Moments MomentsOf(const T* x, int64_t length, int64_t runs = 1,
                  int64_t stride = 0) {
  const auto count = static_cast<double>(runs * length);
  double sum = 0;
  for (int64_t run = 0; run < runs; ++run) {
    sum += RowSum(x + (run * stride), length);
  }
  double squares = 0;
  for (int64_t run = 0; run < runs; ++run) {
    squares += RowSquares(x + (run * stride), length, sum / count);
  }
  return {sum / count, squares / count};
}

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_CPU_REDUCE_NORMALIZATION_H_
