#include "oarlock/operators/control/control_flow.h"

#include <algorithm>
#include <utility>

#include "oarlock/framework/compile/shape_mismatch.h"
#include "oarlock/framework/ir/containers.h"
#include "oarlock/framework/ir/tensor_access.h"
#include "oarlock/operators/common/integer_arguments.h"

namespace oarlock {

using internal::TensorAccess;

void DeclareCondition(OpProtoAndCheckerMaker* maker, std::string_view comment) {
  maker->AddTypeVar("B", kTypes<bool>);
  maker->AddInput("Cond", comment).OfType("B").OnHost();
}

bool IsTrue(const Tensor& condition) {
  OARLOCK_ENFORCE_EQ(condition.numel(), 1,
                     errors::InvalidArgument(
                         "a condition must have one element, but has shape %s",
                         condition.dims()));
  return *condition.data<bool>();
}

Tensor Either(const Tensor& a, const Tensor& b, size_t position) {
  for (const auto& [full, empty] : {std::pair{&a, &b}, {&b, &a}}) {
    if (!IsContainer(full->dtype()) || !IsEmptyList(*empty)) continue;
    DDim dims = full->dims();
    if (!dims.empty() && !IsEmptyList(*full)) dims[0] = Dim();
    return TensorAccess::Describe(full->dtype(), dims);
  }
  OARLOCK_ENFORCE(a.dtype() == b.dtype(),
                  errors::InvalidArgument("result %d is now %s and now %s",
                                          position, a.dtype(), b.dtype()));
  DDim dims = a.dims();
  if (!b.dims().has_rank() || b.dims().size() != dims.size()) {
    dims = DDim::UnknownRank();
  }
  for (int axis = 0; axis < dims.size(); ++axis) {
    if (!SameSize(dims[axis], b.dims()[axis])) dims[axis] = Dim();
  }
  Tensor type = TensorAccess::Describe(a.dtype(), dims);
  TensorAccess::lod(type).resize(std::min(a.lod().size(), b.lod().size()));
  return type;
}

BodyTypes::BodyTypes(const OpContext& ctx, std::string_view name,
                     std::span<const Tensor> arguments) {
  misfit = CatchShapeMismatch(
      [&] { results = Bodies::Infer(ctx, name, arguments); });
  if (!misfit) return;
  // If the body also fails with unknown shapes, the program itself is wrong.
  std::vector<Tensor> shapeless;
  for (const Tensor& argument : arguments) {
    shapeless.push_back(
        TensorAccess::Describe(argument.dtype(), DDim::UnknownRank()));
  }
  results = Bodies::Infer(ctx, name, shapeless);
}

CompiledBody::CompiledBody(const ExecutionContext& ctx, std::string_view name,
                           std::span<const Tensor> arguments) {
  misfit_ = CatchShapeMismatch(
      [&] { program_ = Bodies::Compile(ctx, name, arguments); });
}

void CompiledBody::Run(std::span<Tensor> feeds, std::optional<Runner>* runner,
                       std::vector<Tensor>* results) const {
  OARLOCK_ENFORCE(!misfit_, *misfit_);
  for (size_t i = 0; i < feeds.size(); ++i) {
    ConformTo(program_->inputs()[i].dtype, &feeds[i]);
  }
  if (!*runner) runner->emplace(*program_);
  (*runner)->Run(feeds, results);
}

void ControlFlowOp::InferShape(InferShapeContext* ctx) const {
  CheckOneElement(*ctx, "Cond");
}

PassedSlot::PassedSlot(const ExecutionContext& ctx, std::string_view slot)
    : slot_(slot) {
  const auto inputs = ctx.MultiInput(slot);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i]->IsInitialized()) fed_.push_back(i);
  }
}

void PassedSlot::AppendFeeds(const ExecutionContext& ctx,
                             std::vector<Tensor>* feeds) const {
  const auto inputs = ctx.MultiInput(slot_);
  for (const size_t i : fed_) feeds->push_back(*inputs[i]);
}

void MoveToOutputs(std::span<Tensor> results,
                   std::span<Tensor* const> outputs) {
  for (size_t i = 0; i < outputs.size(); ++i) {
    ConformTo(outputs[i]->dtype(), &results[i]);
    *outputs[i] = std::move(results[i]);
  }
}

}  // namespace oarlock
