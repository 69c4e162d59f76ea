#include "oarlock/kernels/cpu/signal/fourier.h"

#include <bit>
#include <numbers>

#include "oarlock/platform/errors.h"
#include "unsupported/Eigen/FFT"

namespace oarlock::kernels {
namespace {

// Eigen takes time in proportion to the length's prime factors.
bool HasLargeFactor(int64_t length) {
  constexpr int64_t kLarge = 32;
  for (int64_t factor = 2; factor < kLarge; ++factor) {
    while (length % factor == 0) length /= factor;
  }
  return length > 1;
}

}  // namespace

struct FourierTransform::Plans {
  Eigen::FFT<double> fft;
};

FourierTransform::FourierTransform(int64_t length, bool is_inverse)
    : plans_(std::make_unique<Plans>()), is_inverse_(is_inverse) {
  constexpr int64_t kLongest = 1 << 27;
  OARLOCK_ENFORCE(
      length >= 1 && length <= kLongest,
      errors::OutOfRange("a signal's length must be from 1 to %d, not %d",
                         kLongest, length));
  if (!HasLargeFactor(length)) return;
  Line filter(std::bit_ceil(static_cast<uint64_t>(2 * length)));
  for (int64_t i = 0; i < length; ++i) {
    const double turns =
        static_cast<double>(i * i % (2 * length)) / static_cast<double>(length);
    chirp_.push_back(std::polar(1.0, -std::numbers::pi * turns));
    filter[i] = filter[(filter.size() - i) % filter.size()] =
        std::conj(chirp_.back());
  }
  plans_->fft.fwd(filter_spectrum_, filter);
}

FourierTransform::~FourierTransform() = default;

void FourierTransform::Apply(Line* line) {
  if (line->size() == 1) return;
  if (!is_inverse_) return Forward(line);
  for (std::complex<double>& x : *line) x = std::conj(x);
  Forward(line);
  for (std::complex<double>& x : *line) {
    x = std::conj(x) / static_cast<double>(line->size());
  }
}

void FourierTransform::Forward(Line* line) {
  Line& x = *line;
  if (chirp_.empty()) {
    plans_->fft.fwd(spare_, x);
    return x.swap(spare_);
  }
  for (size_t i = 0; i < chirp_.size(); ++i) x[i] *= chirp_[i];
  x.resize(filter_spectrum_.size());
  plans_->fft.fwd(spare_, x);
  for (size_t i = 0; i < spare_.size(); ++i) spare_[i] *= filter_spectrum_[i];
  plans_->fft.inv(x, spare_);
  x.resize(chirp_.size());
  for (size_t i = 0; i < chirp_.size(); ++i) x[i] *= chirp_[i];
}

}  // namespace oarlock::kernels
