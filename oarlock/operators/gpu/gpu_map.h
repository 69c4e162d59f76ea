#ifndef OARLOCK_OPERATORS_GPU_GPU_MAP_H_
#define OARLOCK_OPERATORS_GPU_GPU_MAP_H_

// Generated kernels over tensors.

#include <string>
#include <string_view>
#include <vector>

#include "oarlock/kernels/cuda/map_source.h"
#include "oarlock/operators/gpu/gpu_kernel.h"

namespace oarlock {

// Elements in a tensor's memory, along the axes of some result.
struct GpuView {
  static GpuView Of(const Tensor& tensor);
  // Broadcast, with its axis 0 at `first_axis`.
  static GpuView Of(const Tensor& tensor, int first_axis);

  // The address is valid only during a run.
  void* data() const;

  const Tensor* tensor;
  DataType dtype;
  Strides strides;
  // In elements.
  int64_t offset = 0;
};

// Shares out a kernel's workspace.
class GpuScratch {
 public:
  explicit GpuScratch(const ExecutionContext& ctx) : ctx_(ctx) {}

  GpuView Take(DataType dtype, int64_t count, const Strides& strides = {});

 private:
  ExecutionContext ctx_;
  Dim bytes_ = 0;
};

class GpuMap : public cuda::MapSource {
 public:
  std::string Read(const GpuView& view);

  // Sets each element of `out`, along `dims`, to `value`.
  Launch Write(const ExecutionContext& ctx, std::string_view value,
               const DDim& dims, const GpuView& out) const;

 private:
  std::vector<GpuView> views_;
};

Launch PrepareGpuCopy(const ExecutionContext& ctx, const DDim& dims,
                      GpuView from, GpuView to);

// Adds the operator of `ctx` to `source`, by its generator. `operands` are the
// values of its data inputs.
std::string EmitOperator(const ExecutionContext& ctx,
                         const std::vector<std::string>& operands,
                         cuda::MapSource* source);

}  // namespace oarlock

#endif  // OARLOCK_OPERATORS_GPU_GPU_MAP_H_
