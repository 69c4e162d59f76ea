#ifndef OARLOCK_OPERATORS_ELEMENTWISE_GPU_EPILOGUE_H_
#define OARLOCK_OPERATORS_ELEMENTWISE_GPU_EPILOGUE_H_

#include <optional>
#include <string_view>
#include <vector>

#include "oarlock/operators/elementwise/epilogue.h"
#include "oarlock/operators/gpu/gpu_map.h"

namespace oarlock {

// What follows a product on the GPU. Whatever the product's own kernel does not
// take over is left to one generated kernel.
class GpuEpilogue {
 public:
  // What Unsupported() says of a kernel with one.
  static std::string_view Unsupported(const ExecutionContext& ctx);

  // `dims` are the product's, which a residual may broadcast to those of `out`.
  // `activation` must outlive this.
  GpuEpilogue(const ExecutionContext& ctx, const FusedActivation& activation,
              const DDim& dims, const Tensor& out, GpuScratch* scratch);

  // Where the product goes.
  const GpuView& sums() const { return sums_; }
  bool is_empty() const;

  // The product then goes to float32 scratch, and is rounded only at the end.
  void WidenSums(GpuScratch* scratch);
  void AddTerm(const GpuView& term) { terms_.insert(terms_.begin(), term); }
  // Each gives what it can of the first thing left to do, and forgets it.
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
