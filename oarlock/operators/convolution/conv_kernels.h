#ifndef OARLOCK_OPERATORS_CONVOLUTION_CONV_KERNELS_H_
#define OARLOCK_OPERATORS_CONVOLUTION_CONV_KERNELS_H_

// The CPU kernels of 2-D convolutions.

#include <optional>
#include <string_view>

#include "oarlock/framework/operator.h"
#include "oarlock/kernels/cpu/conv/winograd_guard.h"
#include "oarlock/operators/convolution/conv_weights.h"
#include "oarlock/operators/elementwise/epilogue.h"

namespace oarlock {

template <typename T>
class ConvKernelBase : public PreparedKernel<T> {
 public:
  static constexpr DataLayout kLayout = DataLayout::kAnyLayout;

  explicit ConvKernelBase(const ExecutionContext& ctx);

  bool HasPacked(std::string_view slot) const override {
    return weights_.is_packed() && (slot == "Filter" || slot == "Bias");
  }
  double CountOperations(const ExecutionContext& ctx) const override;

 protected:
  const ConvWeights<T>& weights() const { return weights_; }

 private:
  ConvWeights<T> weights_;
};

class DoubleConvKernel : public ConvKernelBase<double> {
 public:
  using ConvKernelBase::ConvKernelBase;
  Launch Prepare(const ExecutionContext& ctx) const override;
};

// The float32 kernel, which also serves the activated_ operators.
class FloatConvKernel : public ConvKernelBase<float> {
 public:
  explicit FloatConvKernel(const ExecutionContext& ctx);

  Launch Prepare(const ExecutionContext& ctx) const override {
    return PrepareStrided(ctx, 0);
  }
  Launch PrepareStrided(const ExecutionContext& ctx,
                        int64_t pitch) const override;
  bool MayOverwrite(std::string_view slot) const override {
    return slot == "Residual";
  }

 private:
  FusedActivation activation_;
  std::optional<kernels::WinogradGuard> guard_;
};

}  // namespace oarlock

#endif  // OARLOCK_OPERATORS_CONVOLUTION_CONV_KERNELS_H_
