#ifndef OARLOCK_OPERATORS_INTERPOLATION_RESAMPLING_H_
#define OARLOCK_OPERATORS_INTERPOLATION_RESAMPLING_H_

#include <string_view>
#include <vector>

#include "oarlock/framework/operator.h"
#include "oarlock/kernels/cpu/resize/resample.h"

namespace oarlock {

// An operator that resamples input X has a twin for its gradient, with the same
// arguments and an input Grad.
void DeclareResampled(OpProtoAndCheckerMaker& maker, bool is_gradient,
                      std::string_view what);
void SetResampledDims(InferShapeContext* ctx, const DDim& dims);
// The grad maker of both. `twin` is the other's name.
void SetResamplingGradient(const GradContext& ctx, std::string_view twin);

// Resamples input X into output Out, or Grad the other way. `axes` are in
// rising order. Usual images take the one-pass kernels. `pitch` is as for
// PrepareStrided(), unless it is 0.
Launch PrepareResampling(const ExecutionContext& ctx,
                         const std::vector<kernels::AxisTaps>& axes,
                         double fill, int64_t pitch);

// PrepareResampling() on a GPU, for at most four axes.
Launch PrepareGpuResampling(const ExecutionContext& ctx,
                            const std::vector<kernels::AxisTaps>& axes,
                            double fill);

class ResamplingKernel : public PreparedKernel<> {
 public:
  static constexpr DataLayout kLayout = DataLayout::kAnyLayout;

  Launch Prepare(const ExecutionContext& ctx) const final {
    return PrepareStrided(ctx, 0);
  }
};

}  // namespace oarlock

#endif  // OARLOCK_OPERATORS_INTERPOLATION_RESAMPLING_H_
