#include "oarlock/operators/custom/definitions.h"

#include <algorithm>
#include <utility>

#include "oarlock/autodiff/tracing.h"
#include "oarlock/framework/compile/bodies.h"
#include "oarlock/framework/compile/composites.h"
#include "oarlock/framework/ir/tensor_access.h"

namespace oarlock {

using internal::Bodies;
using internal::TensorAccess;

CompositeInfo::Expander ExpanderOf(Definition definition) {
  if (!definition) return {};
  return [definition = std::move(definition)](const OpContext& ctx) {
    const OpCall& call = Bodies::CallOf(ctx);
    const OpSchema& schema = call.node->schema();
    std::vector<const Tensor*> inputs;
    for (int slot = 0; slot < std::ssize(schema.inputs); ++slot) {
      const auto tensors = call.TensorsOf(call.node->Input(slot));
      inputs.push_back(tensors.empty() ? nullptr : tensors[0]);
    }
    Program program = internal::Trace(
        inputs,
        [&](const std::vector<Expr>& given) { return definition(ctx, given); });
    OARLOCK_ENFORCE_EQ(
        program.outputs.size(), schema.outputs.size(),
        errors::InvalidArgument(
            "its definition gives %d results, but it has %d outputs",
            program.outputs.size(), schema.outputs.size()));
    return program;
  };
}

void SetTypesByDefinition(const OpContext& ctx) {
  const OpCall& call = Bodies::CallOf(ctx);
  const Node& node = *call.node;
  OARLOCK_ENFORCE(
      node.op->is_composite(),
      errors::PreconditionNotMet(
          "its rule is CompositeOp, but it has no REGISTER_OP_DEFINITION"));
  const Program program = Expand(node.op->composite.definition, ctx);
  for (int slot = 0; slot < std::ssize(program.outputs); ++slot) {
    const VarDesc& result = *program.main().FindVar(program.outputs[slot]);
    for (Tensor* output : call.TensorsOf(node.Output(slot))) {
      TensorAccess::dims(*output) = result.dims;
      // A run has its dtypes from the plan, and a widened kernel's are wider.
      if (call.graph != nullptr) TensorAccess::dtype(*output) = result.dtype;
    }
  }
}

const Tensor* FirstInputOf(const OpContext& ctx) {
  const OpCall& call = Bodies::CallOf(ctx);
  return call.node->Inputs().empty() ? nullptr : call.tensors[0];
}

void CompositeOp::InferShape(InferShapeContext* ctx) const {
  // Dtype inference may have traced the definition already.
  const auto outputs = Bodies::CallOf(*ctx).Outputs();
  if (outputs.empty() || !outputs[0]->dims().has_rank()) {
    SetTypesByDefinition(*ctx);
  }
}

OpKernelType CompositeOp::GetExpectedKernelType(
    const ExecutionContext& ctx) const {
  const DataType bound = Bodies::CallOf(ctx).node->dtype;
  const Tensor* first = FirstInputOf(ctx);
  return {bound != DataType::kUndefined ? bound
          : first != nullptr            ? first->dtype()
                                        : DataType::kFloat32,
          ctx.GetPlace()};
}

}  // namespace oarlock
