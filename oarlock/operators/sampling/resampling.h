#ifndef OARLOCK_OPERATORS_SAMPLING_RESAMPLING_H_
#define OARLOCK_OPERATORS_SAMPLING_RESAMPLING_H_

#include <vector>

#include "oarlock/framework/kernel_hints.h"
#include "oarlock/kernels/cpu/resample.h"

namespace oarlock {

// Resamples input X into output Out. `axes` are in
// rising order. Usual images take the one-pass kernels. `pitch` is as for
// PrepareSpaced(), unless it is 0.
Launch PrepareResampling(const ExecutionContext& ctx,
                         const std::vector<kernels::AxisTaps>& axes,
                         double fill, int64_t pitch);

// What that does on a GPU, for at most four axes.
Launch PrepareGpuResampling(const ExecutionContext& ctx,
                            const std::vector<kernels::AxisTaps>& axes,
                            double fill);

class ResamplingKernel : public internal::HintingKernel<> {
 public:
  static constexpr DataLayout kLayout = DataLayout::kAnyLayout;

  Launch Prepare(const ExecutionContext& ctx) const final {
    return PrepareSpaced(ctx, 0);
  }
};

}  // namespace oarlock

#endif  // OARLOCK_OPERATORS_SAMPLING_RESAMPLING_H_
