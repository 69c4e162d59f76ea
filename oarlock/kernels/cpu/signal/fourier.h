#ifndef OARLOCK_KERNELS_CPU_SIGNAL_FOURIER_H_
#define OARLOCK_KERNELS_CPU_SIGNAL_FOURIER_H_

#include <complex>
#include <cstdint>
#include <memory>
#include <vector>

namespace oarlock::kernels {

// Transforms of one length n, in O(n log n) whatever its factors are.
class FourierTransform {
 public:
  using Line = std::vector<std::complex<double>>;

  // The inverse divides by the length.
  FourierTransform(int64_t length, bool is_inverse);
  ~FourierTransform();

  void Apply(Line* line);

 private:
  struct Plans;

  void Forward(Line* line);

  std::unique_ptr<Plans> plans_;
  bool is_inverse_;
  // Empty unless Bluestein's method makes the transform a convolution.
  Line chirp_;
  Line filter_spectrum_;
  Line spare_;
};

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_CPU_SIGNAL_FOURIER_H_
