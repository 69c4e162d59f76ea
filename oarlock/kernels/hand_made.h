#ifndef OARLOCK_KERNELS_HAND_MADE_H_
#define OARLOCK_KERNELS_HAND_MADE_H_

#include <span>

namespace oarlock::kernels {

// Whether weights look chosen and not trained: they are whole numbers and
// powers of two, fit a 16-bit fixed-point format, or have only a few distinct
// values. Sums over such weights are often exact, and programs rely on that, so
// no method that rounds differently may compute them. For trained weights it
// returns early.
bool LookHandMade(std::span<const float> weights);

// An addend of this size or more may be there to cancel the leading digits of a
// sum, so it must be applied before the sum is scaled.
inline constexpr double kLargeAddend = 64;

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_HAND_MADE_H_
