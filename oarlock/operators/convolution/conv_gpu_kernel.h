#ifndef OARLOCK_OPERATORS_CONVOLUTION_CONV_GPU_KERNEL_H_
#define OARLOCK_OPERATORS_CONVOLUTION_CONV_GPU_KERNEL_H_

#include <string_view>

#include "oarlock/operators/elementwise/gpu_epilogue.h"

namespace oarlock {

// The CUDA kernel of all 2-D convolutions.
class GpuConvKernel : public PreparedKernel<> {
 public:
  static constexpr DataLayout kLayout = DataLayout::kAnyLayout;
  static std::string_view Unsupported(const ExecutionContext& ctx) {
    return GpuEpilogue::Unsupported(ctx);
  }

  explicit GpuConvKernel(const ExecutionContext& ctx);

  Launch Prepare(const ExecutionContext& ctx) const override;
  bool HasPacked(std::string_view slot) const override {
    return slot == "Filter" && packed_.IsInitialized();
  }
  double CountOperations(const ExecutionContext& ctx) const override;

 private:
  FusedActivation activation_;
  bool allows_tf32_;
  // A constant Filter, rearranged into the order that the convolution reads.
  Tensor packed_;
};

}  // namespace oarlock

#endif  // OARLOCK_OPERATORS_CONVOLUTION_CONV_GPU_KERNEL_H_
