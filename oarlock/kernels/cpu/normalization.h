// The loops of normalisations, for float and double. Sums are kept in double.

#ifndef OARLOCK_KERNELS_CPU_NORMALIZATION_H_
#define OARLOCK_KERNELS_CPU_NORMALIZATION_H_

#include <array>
#include <cstdint>

namespace oarlock::kernels {

// Of term(x[i]). Separate partial sums let the compiler use vectors.
template <typename T, typename Term>
double SumOf(const T* x, int64_t count, const Term& term) {
  constexpr int kLanes = 8;
  std::array<double, kLanes> sums{};
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    for (int lane = 0; lane < kLanes; ++lane) sums[lane] += term(x[i + lane]);
  }
  double sum = 0;
  for (; i < count; ++i) sum += term(x[i]);
  for (const double part : sums) sum += part;
  return sum;
}

struct Moments {
  double mean;
  double variance;
};

// Of `runs` dense runs of `length` elements, `stride` apart.
template <typename T>
Moments MomentsOf(const T* x, int64_t length, int64_t runs = 1,
                  int64_t stride = 0) {
  const auto mean_of = [&](const auto& term) {
    double sum = 0;
    for (int64_t run = 0; run < runs && length > 0; ++run)
      sum += SumOf(x + (run * stride), length, term);
    return sum / static_cast<double>(runs * length);
  };
  const double mean = mean_of([](double value) { return value; });
  return {mean, mean_of([mean](double value) {
            return (value - mean) * (value - mean);
          })};
}

// (x - mean) * factor * scales + shifts. The last two may be null, and `out`
// may be `x`.
template <typename T>
void NormalizeRow(const T* x, int64_t count, T mean, T factor, const T* scales,
                  const T* shifts, T* out) {
  for (int64_t i = 0; i < count; ++i) out[i] = (x[i] - mean) * factor;
  if (scales != nullptr) {
    for (int64_t i = 0; i < count; ++i) out[i] *= scales[i];
  }
  if (shifts != nullptr) {
    for (int64_t i = 0; i < count; ++i) out[i] += shifts[i];
  }
}

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_CPU_NORMALIZATION_H_
