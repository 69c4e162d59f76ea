#include "oarlock/operators/elementwise/epilogue.h"

#include <array>
#include <utility>

#include "oarlock/framework/compile/bodies.h"
#include "oarlock/framework/ir/tensor_access.h"
#include "oarlock/kernels/cpu/movement/matrix_tiles.h"
#include "oarlock/kernels/cpu/simd/vector_math.h"
#include "oarlock/operators/common/piecewise.h"
#include "oarlock/operators/elementwise.h"
#include "oarlock/operators/shape_rules.h"

namespace oarlock {
namespace {

void AddAndFinish(const void* erased, const kernels::MapInputs& in, void* out,
                  int64_t count) {
  const kernels::Epilogue epilogue =
      static_cast<const FusedActivation*>(erased)->epilogue();
  auto* sums = static_cast<float*>(out);
  kernels::VectorAdd(static_cast<const float*>(in[0]),
                     static_cast<const float*>(in[1]), sums, count);
  kernels::VectorActivate(epilogue.activation, sums, sums, count);
  if (epilogue.function != nullptr) {
    epilogue.function->Apply(sums, {}, 1, count);
  }
}

// Handles a residual whose shape was unknown when it was fused, and broadcasts.
Launch PrepareBroadcast(const ExecutionContext& ctx, const DDim& dims,
                        const FusedActivation& activation, Tensor* out,
                        GemmCall gemm) {
  const auto plain = std::make_shared<Tensor>(DataType::kFloat32, dims);
  internal::TensorAccess::layout(*plain) = out->layout();
  const std::array operands = {internal::LinedUp(*plain, 0),
                               internal::LinedUp(*ctx.Input("Residual"), 0)};
  return [plain, gemm = std::move(gemm),
          finish = internal::PrepareMap(
              ctx.device_context<CPUDeviceContext>(), operands, out,
              {&AddAndFinish, sizeof(float), sizeof(float)}, &activation)] {
    gemm({}, plain->data<float>());
    finish();
  };
}

}  // namespace

std::string InternalOpComment(std::string_view what) {
  return std::string(what) +
         " The compiler makes it, and may change it: programs should not use "
         "it.";
}

void FusedActivation::Declare(OpProtoAndCheckerMaker& maker,
                              const std::string& prefix) {
  AddActivationAttr(maker, prefix + "activation");
  internal::Bodies::DeclareFunction(&maker, prefix + "function",
                                    /*is_optional=*/true);
}

FusedActivation::FusedActivation(const OpContext& ctx,
                                 const std::string& prefix) {
  if (!ctx.HasAttr(prefix + "activation")) return;
  activation_ = ToActivation(ctx.GetAttr(prefix + "activation"));
  if (internal::Bodies::Find(ctx, prefix + "function") == nullptr) return;
  function_ = std::make_unique<ElementFunction>(ctx, prefix + "function",
                                                std::array{DataType::kFloat32},
                                                DataType::kFloat32);
  function_->BindConstants();
}

void DeclareResidual(OpProtoAndCheckerMaker& maker) {
  maker
      .AddInput("Residual",
                "Added before the activation. It has the output's rank.")
      .OfType("T")
      .AsDispensable();
}

DDim WithResidual(const InferShapeContext& ctx, const DDim& gemm) {
  if (!ctx.HasInput("Residual")) return gemm;
  return BroadcastDims(
      gemm, MatchInputDim(ctx, "Residual", DDim::Unknown(gemm.size())));
}

Launch PrepareEpilogue(const ExecutionContext& ctx, const DDim& dims,
                       const FusedActivation& activation, Tensor* out,
                       GemmCall gemm) {
  const Tensor* residual =
      ctx.HasInput("Residual") ? ctx.Input("Residual") : nullptr;
  if (residual != nullptr && residual->dims() != dims) {
    return PrepareBroadcast(ctx, dims, activation, out, std::move(gemm));
  }
  return [out, residual, epilogue = activation.epilogue(),
          gemm = std::move(gemm)]() mutable {
    if (residual != nullptr) epilogue.residual = residual->data<float>();
    gemm(epilogue, out->data<float>());
  };
}

int64_t ScratchPlan::Take(int64_t count) {
  const int64_t offset = size_;
  if (count > 0) size_ += kernels::PaddedCount(count);
  return offset;
}

Tensor* ScratchPlan::Workspace(const ExecutionContext& ctx) const {
  return ctx.Workspace(Dim(size_) *= sizeof(float));
}

}  // namespace oarlock
