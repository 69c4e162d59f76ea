#ifndef OARLOCK_OPERATORS_SAMPLING_RESAMPLING_H_
#define OARLOCK_OPERATORS_SAMPLING_RESAMPLING_H_

#include <vector>

#include "oarlock/framework/operator.h"
#include "oarlock/kernels/cpu/resample.h"

namespace oarlock {

// Resamples input X, of float32 or float64, into output Out. `axes` are in
// rising order. Usual images take the one-pass kernels.
Launch PrepareResampling(const ExecutionContext& ctx,
                         const std::vector<kernels::AxisTaps>& axes,
                         double fill = 0);

}  // namespace oarlock

#endif  // OARLOCK_OPERATORS_SAMPLING_RESAMPLING_H_
