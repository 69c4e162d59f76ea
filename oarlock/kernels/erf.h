#ifndef OARLOCK_KERNELS_ERF_H_
#define OARLOCK_KERNELS_ERF_H_

#include <array>

namespace oarlock::kernels {

// erf(x) is x P(x^2) / Q(x^2) in float32, fitted for the least relative error.
// The highest power comes first.
struct ErfFit {
  std::array<float, 6> above = {2.0664763e-06F, 0.00028506183F, 0.0037383295F,
                                0.05266803F,    0.18966644F,    1.1283791F};
  std::array<float, 6> below = {3.8270035e-05F, 0.0011573721F, 0.014914244F,
                                0.1138188F,     0.50142026F,   1.0F};
  // From this x on, erf(x) rounds to 1.
  float saturated = 3.9F;
};

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_ERF_H_
