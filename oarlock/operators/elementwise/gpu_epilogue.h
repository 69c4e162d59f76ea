#ifndef OARLOCK_OPERATORS_ELEMENTWISE_GPU_EPILOGUE_H_
#define OARLOCK_OPERATORS_ELEMENTWISE_GPU_EPILOGUE_H_

#include <optional>
#include <string_view>
#include <vector>

#include "oarlock/operators/elementwise/epilogue.h"
#include "oarlock/operators/gpu/gpu_map.h"

namespace oarlock {

// The epilogue of a convolution or a matmul on the GPU. Whatever that layer's
// own kernel does not apply is left to one generated kernel.
class GpuEpilogue {
 public:
  // Names what keeps the epilogue from running on a GPU, or returns "".
  static std::string_view Unsupported(const ExecutionContext& ctx);

  // `dims` are those of the layer's sums, which a residual may broadcast to
  // those of `out`. `activation` must outlive this.
  GpuEpilogue(const ExecutionContext& ctx, const FusedActivation& activation,
              const DDim& dims, const Tensor& out, GpuScratch* scratch);

  // Where the convolution or matmul must write its sums.
  const GpuView& sums() const { return sums_; }
  bool is_empty() const;

  // Redirects the sums to float32 scratch, so that they are rounded only once.
  void WidenSums(GpuScratch* scratch);
  void AddTerm(const GpuView& term) { terms_.insert(terms_.begin(), term); }
  // The layer's kernel calls these to take over the next step, if it can.
  std::optional<GpuView> TakeResidual();
  kernels::Activation TakeActivation();

  // Adds the launch for the rest, if there is any.
  void Finish(std::vector<Launch>* launches) const;

 private:
  ExecutionContext ctx_;
  const Tensor* out_;
  GpuView sums_;
  bool is_residual_dense_ = false;
  std::vector<GpuView> terms_;
  kernels::Activation activation_;
  const ElementFunction* function_;
};

}  // namespace oarlock

#endif  // OARLOCK_OPERATORS_ELEMENTWISE_GPU_EPILOGUE_H_
