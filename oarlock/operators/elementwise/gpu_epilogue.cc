#include "oarlock/operators/elementwise/gpu_epilogue.h"

#include <utility>

#include "oarlock/framework/ir/tensor_access.h"

namespace oarlock {

using Kind = kernels::Activation::Kind;

std::string_view GpuEpilogue::Unsupported(const ExecutionContext& ctx) {
  return ElementFunction::UnsupportedOnGpu(ctx, "function");
}

GpuEpilogue::GpuEpilogue(const ExecutionContext& ctx,
                         const FusedActivation& activation, const DDim& dims,
                         const Tensor& out, GpuScratch* scratch)
    : ctx_(ctx),
      out_(&out),
      sums_(GpuView::Of(out)),
      activation_(activation.epilogue().activation),
      function_(activation.function()) {
  if (ctx.HasInput("Residual")) {
    terms_.push_back(GpuView::Of(*ctx.Input("Residual"), 0));
    is_residual_dense_ = ctx.Input("Residual")->dims() == dims;
  }
  if (dims == out.dims()) return;
  Tensor gemm = internal::TensorAccess::Describe(out.dtype(), dims);
  internal::TensorAccess::layout(gemm) = out.layout();
  sums_ =
      scratch->Take(out.dtype(), dims.numel(), GpuView::Of(gemm, 0).strides);
}

bool GpuEpilogue::is_empty() const {
  return terms_.empty() && activation_.kind == Kind::kIdentity &&
         function_ == nullptr && sums_.dtype == out_->dtype();
}

void GpuEpilogue::WidenSums(GpuScratch* scratch) {
  sums_ = scratch->Take(DataType::kFloat32, out_->numel(), sums_.strides);
}

std::optional<GpuView> GpuEpilogue::TakeResidual() {
  if (terms_.size() != 1 || !is_residual_dense_) return std::nullopt;
  return std::exchange(terms_, {}).front();
}

kernels::Activation GpuEpilogue::TakeActivation() {
  return terms_.empty() ? std::exchange(activation_, {})
                        : kernels::Activation();
}

void GpuEpilogue::Finish(std::vector<Launch>* launches) const {
  if (is_empty()) return;
  const DataType dtype = out_->dtype();
  GpuMap map;
  std::string value = map.Read(sums_);
  for (const GpuView& term : terms_) value += " + " + map.Read(term);
  value = map.Step(map.Activate(activation_, "x", dtype), {value}, dtype);
  if (function_ != nullptr) value = function_->Emit({value}, &map);
  launches->push_back(map.Write(ctx_, value, out_->dims(), GpuView::Of(*out_)));
}

}  // namespace oarlock
