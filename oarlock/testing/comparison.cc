#include "oarlock/testing/comparison.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "oarlock/testing/single_op.h"

namespace oarlock {
namespace {

// Neither side is the true result, and either may round more than once.
constexpr double kTolerances = 4;

double MedianMagnitude(const Tensor& tensor) {
  constexpr int64_t kMostSampled = 255;
  const int64_t count = tensor.numel();
  std::vector<double> magnitudes;
  for (int64_t i = 0; i < count; i += (count / kMostSampled) + 1) {
    const auto value = tensor.at(i).To<double>();
    if (std::isfinite(value)) magnitudes.push_back(std::abs(value));
  }
  std::ranges::sort(magnitudes);
  return magnitudes.empty() ? 0 : magnitudes[magnitudes.size() / 2];
}

void CheckAgree(const std::string& slot, const Tensor& actual,
                const Tensor& expected, Leeway leeway) {
  OARLOCK_ENFORCE(
      actual.dims() == expected.dims(),
      errors::InvalidArgument("output %s has shape %s, against %s", slot,
                              actual.dims(), expected.dims()));
  if (actual.dtype() == expected.dtype() &&
      std::memcmp(actual.raw_data(), expected.raw_data(), actual.byte_size()) ==
          0) {
    return;
  }
  const double tolerance = kTolerances * std::max(Tolerance(leeway.computed_in),
                                                  Tolerance(actual.dtype()));
  const double median = MedianMagnitude(expected);
  const int64_t count = actual.numel();
  auto spare =
      static_cast<int64_t>(leeway.outliers * static_cast<double>(count));
  for (int64_t i = 0; i < count; ++i) {
    const Scalar want = expected.at(i);
    const double scale = median / std::max(1.0, std::abs(want.To<double>()));
    if (IsNear(actual.at(i), want, actual.dtype(),
               tolerance * std::max(1.0, scale))) {
      continue;
    }
    OARLOCK_ENFORCE(
        spare-- > 0,
        errors::InvalidArgument("element %d of output %s is %s, against %s", i,
                                slot, actual.at(i), want));
  }
}

}  // namespace

void CheckAgree(const std::vector<std::string>& slots,
                const std::vector<Tensor>& actual,
                const std::vector<Tensor>& expected, Leeway leeway) {
  for (size_t i = 0; i < slots.size(); ++i) {
    CheckAgree(slots[i], actual[i], expected[i], leeway);
  }
}

}  // namespace oarlock
