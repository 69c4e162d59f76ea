#include "oarlock/operators/custom_op.h"

#include <mutex>
#include <set>
#include <utility>

#include "oarlock/autodiff/expr_state.h"
#include "oarlock/framework/compile/bodies.h"
#include "oarlock/framework/ir/tensor_access.h"
#include "oarlock/framework/registry/registry.h"
#include "oarlock/operators/custom/definitions.h"
#include "oarlock/platform/tables_mutex.h"

namespace oarlock {
namespace {

class CustomMaker : public OpProtoAndCheckerMaker {
 public:
  explicit CustomMaker(const CustomOp& op) : op_(op) {}
  void Make() override { op_.declare(*this); }

 private:
  const CustomOp& op_;
};

class CustomRules : public CompositeOp, public VarTypeInference {
 public:
  explicit CustomRules(const CustomOp& op)
      : infer_shape_(op.infer_shape),
        infer_dtype_(op.infer_dtype),
        is_composite_(op.definition) {}

  void InferShape(InferShapeContext* ctx) const override {
    if (infer_shape_) return infer_shape_(ctx);
    if (is_composite_) return CompositeOp::InferShape(ctx);
    UnchangedShapeOp().InferShape(ctx);
  }

  void operator()(InferVarTypeContext* ctx) const override {
    if (infer_dtype_) return infer_dtype_(ctx);
    if (is_composite_) SetTypesByDefinition(*ctx);
  }

 private:
  std::function<void(InferShapeContext*)> infer_shape_;
  std::function<void(InferVarTypeContext*)> infer_dtype_;
  bool is_composite_;
};

// Where it sizes an output itself, it must keep to what was inferred when the
// program was compiled, which later steps rely on. An eager call has none.
class FunctionKernel : public OpKernelBase {
 public:
  FunctionKernel(std::function<void(const ExecutionContext&)> compute,
                 const ExecutionContext& ctx)
      : compute_(std::move(compute)) {
    const OpCall& call = internal::Bodies::CallOf(ctx);
    if (call.node->origin == internal::kEagerOrigin) return;
    for (const Tensor* output : call.Outputs()) {
      inferred_.push_back(output->dims());
    }
  }

  void Compute(const ExecutionContext& ctx) const override {
    compute_(ctx);
    if (inferred_.empty()) return;
    const OpCall& call = internal::Bodies::CallOf(ctx);
    const DDim* inferred = inferred_.data();
    const auto& slots = call.node->schema().outputs;
    for (int slot = 0; slot < std::ssize(slots); ++slot) {
      for (const Tensor* output : call.TensorsOf(call.node->Output(slot))) {
        OARLOCK_ENFORCE(
            Compatible(output->dims(), *inferred),
            errors::PreconditionNotMet(
                "output %s has shape %s, but its shape rule gives %s",
                slots[slot].name, output->dims(), *inferred));
        ++inferred;
      }
    }
  }

 private:
  std::function<void(const ExecutionContext&)> compute_;
  std::vector<DDim> inferred_;
};

KernelInfo KernelOf(const CustomOp::Kernel& kernel) {
  OARLOCK_ENFORCE(
      static_cast<bool>(kernel.compute) != static_cast<bool>(kernel.create),
      errors::InvalidArgument("a kernel needs either `compute` or `create`"));
  KernelInfo info = {
      .key = {DataType::kUndefined, Place(kernel.device), DataLayout::kNCHW},
      .create = kernel.create,
      .is_implicit = !kernel.is_promised};
  if (kernel.compute) {
    info.create = [compute = kernel.compute](const ExecutionContext& ctx) {
      return std::make_unique<FunctionKernel>(compute, ctx);
    };
  }
  return info;
}

Registrations RegistrationsOf(const CustomOp& op, internal::SourceLine where) {
  OARLOCK_ENFORCE(
      !op.type.empty() && op.declare,
      errors::InvalidArgument("an operator needs a `type` and `declare`"));
  OARLOCK_ENFORCE(op.definition || !op.replacement,
                  errors::InvalidArgument(
                      "a `replacement` needs a `definition` to replace"));
  Registrations all = CaptureRegistrations([&] {
    CustomMaker maker(op);
    const auto rules = std::make_shared<CustomRules>(op);
    Record(op.type,
           OpDefinition{std::make_shared<OpSchema>(OpSchema::From(maker)),
                        rules, rules},
           where);
    for (const CustomOp::Kernel& kernel : op.kernels) {
      AddKernels(op.type, KernelOf(kernel), kernel.dtypes, where);
    }
    if (op.gradient) Record(op.type, GradientInfo{op.gradient}, where);
    if (op.definition) {
      Record(
          op.type,
          CompositeInfo{ExpanderOf(op.definition), ExpanderOf(op.replacement)},
          where);
    }
  });
  for (Registration& registration : all) {
    registration.replaces |= op.replaces;
    registration.origin = op.origin;
  }
  return all;
}

// An address that stands for the operator's owner, as a library's does for a
// plugin.
const void* OwnerOf(const CustomOp& op) {
  if (op.owner.empty()) return nullptr;
  static auto* const owners = new std::set<std::pair<std::string, std::string>>;
  const std::scoped_lock lock(TablesMutex());
  return &*owners->emplace(op.owner, op.type).first;
}

}  // namespace

void RegisterOp(const CustomOp& op, internal::SourceLine where) {
  if (IsCapturingRegistrations()) {
    internal::AddCustomOp(op, where);
    return;
  }
  const Registrations registrations =
      Within(op.type, [&] { return RegistrationsOf(op, where); });
  ApplyPlugin(OwnerOf(op), registrations, /*earlier_build=*/OwnerOf(op));
}

bool internal::AddCustomOp(const CustomOp& op, SourceLine where) noexcept {
  try {
    for (Registration& registration :
         Within(op.type, [&] { return RegistrationsOf(op, where); })) {
      Record(std::move(registration));
    }
  } catch (const Error& error) {
    Record(op.type, error, where);
  }
  return true;
}

}  // namespace oarlock
