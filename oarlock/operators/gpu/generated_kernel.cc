// The GPU kernel of every operator that has a REGISTER_OP_SOURCE.

#include <algorithm>

#include "oarlock/framework/compile/bodies.h"
#include "oarlock/framework/ir/node.h"
#include "oarlock/operators/elementwise.h"
#include "oarlock/operators/gpu/gpu_map.h"

namespace oarlock {
namespace {

std::vector<const Tensor*> InputsOf(const ExecutionContext& ctx, InputUse use) {
  const OpCall& call = internal::Bodies::CallOf(ctx);
  std::vector<const Tensor*> inputs;
  const Tensor* const* input = call.tensors.data();
  call.node->ForEachInput([&](const SlotSchema& slot, ValueId /*id*/) {
    if (slot.use == use) inputs.push_back(*input);
    ++input;
  });
  return inputs;
}

Launch PrepareGenerated(const ExecutionContext& ctx) {
  const Tensor& out = *ctx.Output("Out");
  GpuMap map;
  std::vector<std::string> operands;
  // Only X and Y can broadcast by attribute `axis`; others align their last
  // axes.
  const auto lined_up = internal::BroadcastOperands(ctx);
  for (const Tensor* input : InputsOf(ctx, InputUse::kData)) {
    GpuView view = GpuView::Of(
        *input, std::max(out.dims().size() - input->dims().size(), 0));
    if (ctx.HasAttr("axis")) view.strides = lined_up[operands.size()].strides;
    operands.push_back(map.Read(view));
  }
  const std::string result = EmitOperator(ctx, operands, &map);
  return map.Write(ctx, result, out.dims(), GpuView::Of(out));
}

class GeneratedKernel : public PreparedKernel<> {
 public:
  explicit GeneratedKernel(const ExecutionContext& ctx)
      : are_parameters_constant_(std::ranges::all_of(
            InputsOf(ctx, InputUse::kOnHost), &Tensor::IsInitialized)) {}

  Launch Prepare(const ExecutionContext& ctx) const override {
    if (are_parameters_constant_) return PrepareGenerated(ctx);
    // Only its constants change, so nothing is compiled again.
    return [ctx] { PrepareGenerated(ctx)(); };
  }

  bool MayOverwrite(std::string_view /*slot*/) const override { return true; }
  double CountOperations(const ExecutionContext& ctx) const override {
    return static_cast<double>(ctx.Output("Out")->numel());
  }

 private:
  bool are_parameters_constant_;
};

}  // namespace

std::string SourceContext::Constant(const Scalar& value) {
  return source_->Constant(value, dtype_);
}

std::string EmitOperator(const ExecutionContext& ctx,
                         const std::vector<std::string>& operands,
                         cuda::MapSource* source) {
  const DataType dtype = InputsOf(ctx, InputUse::kData).back()->dtype();
  SourceContext context(ctx, dtype, source);
  const std::string expression =
      internal::Bodies::CallOf(ctx)
          .node->op->sources.find(CUDADeviceContext::kDevice)
          ->second.generate(context);
  return source->Step(expression, operands, dtype, ctx.Output("Out")->dtype());
}

std::unique_ptr<OpKernelBase> internal::CreateGeneratedKernel(
    const ExecutionContext& ctx) {
  return std::make_unique<GeneratedKernel>(ctx);
}

}  // namespace oarlock
