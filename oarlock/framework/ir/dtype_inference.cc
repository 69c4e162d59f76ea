#include "oarlock/framework/ir/dtype_inference.h"

#include <string>
#include <vector>

#include "oarlock/framework/ir/containers.h"
#include "oarlock/framework/ir/tensor_access.h"

namespace oarlock {
namespace {

using internal::TensorAccess;

// What each type variable of one call stands for.
class TypeBindings {
 public:
  struct Binding {
    DataType dtype = DataType::kUndefined;
    std::string source;
  };

  explicit TypeBindings(const OpInfo& op)
      : op_(op), bindings_(op.schema->type_vars.size()) {}

  const Binding& Of(std::string_view type_var) const {
    return bindings_[op_.schema->FindTypeVar(type_var)];
  }

  void Bind(std::string_view type_var, DataType dtype, std::string source) {
    const int index = op_.schema->FindTypeVar(type_var);
    Binding& binding = bindings_[index];
    if (binding.dtype == dtype) return;
    OARLOCK_ENFORCE(
        binding.dtype == DataType::kUndefined,
        errors::InvalidArgument("%s is %s and %s is %s, but they must agree",
                                binding.source, binding.dtype, source, dtype));
    const DataTypeSet allowed = op_.AllowedTypes(index);
    for (const RefusedTypes& refusal : op_.schema->refusals) {
      OARLOCK_ENFORCE(
          index > 0 || allowed.contains(dtype) ||
              !refusal.dtypes.contains(dtype),
          errors::InvalidArgument("%s is %s, but must be one of %s. %s", source,
                                  dtype, allowed, refusal.reason));
    }
    CheckAllowed(source, dtype, allowed);
    binding = {dtype, std::move(source)};
  }

  static void CheckAllowed(std::string_view source, DataType dtype,
                           DataTypeSet allowed) {
    OARLOCK_ENFORCE(
        allowed.contains(dtype),
        errors::InvalidArgument("%s is %s, but must be %s%s", source, dtype,
                                allowed.ToVector().size() > 1 ? "one of " : "",
                                allowed));
  }

 private:
  const OpInfo& op_;
  std::vector<Binding> bindings_;
};

// The only place that knows "-1 inherits": both the outputs' dtypes and the
// kernel's follow from the variable that it binds.
void BindDtypeAttr(const OpContext& ctx, const AttrSchema& attr,
                   TypeBindings* bindings) {
  const int code = ctx.Attr<int>(attr.name);
  const std::string source = "attribute '" + attr.name + "'";
  if (code == -1 && !attr.inherits_from.empty()) {
    bindings->Bind(
        attr.type_var, ctx.GetInputDataType(attr.inherits_from),
        "input " + attr.inherits_from + " (" + attr.name + " is -1)");
    return;
  }
  DataType dtype{};
  try {
    dtype = DataTypeFromCode(code);
  } catch (const Error& error) {
    throw error.In(source);
  }
  bindings->Bind(attr.type_var, dtype, source);
}

TypeBindings BindInputsAndAttrs(const OpCall& call) {
  const Node& node = *call.node;
  const OpSchema& schema = node.schema();
  TypeBindings bindings(*node.op);
  for (int i = 0; i < std::ssize(schema.inputs); ++i) {
    const SlotSchema& slot = schema.inputs[i];
    for (const Tensor* input : call.TensorsOf(node.Input(i))) {
      const std::string source = "input " + slot.name;
      OARLOCK_ENFORCE(
          slot.takes_tensors || IsContainer(input->dtype()) ||
              IsEmptyList(*input),
          errors::InvalidArgument("%s must be an array, but is %s%s", source,
                                  input->dtype(), input->dims()));
      const DataType dtype =
          slot.takes_containers ? ElementType(input->dtype()) : input->dtype();
      if (!slot.type_var.empty()) {
        bindings.Bind(slot.type_var, dtype, source);
      } else {
        TypeBindings::CheckAllowed(source, dtype, slot.dtypes);
      }
    }
  }
  for (const AttrSchema& attr : schema.attrs) {
    if (!attr.type_var.empty()) BindDtypeAttr(OpContext(call), attr, &bindings);
  }
  return bindings;
}

}  // namespace

void InferDataTypes(const OpCall& call, Node* node) {
  const OpSchema& schema = node->schema();
  const TypeBindings bindings = BindInputsAndAttrs(call);
  if (!schema.type_vars.empty()) {
    const TypeBindings::Binding& first = bindings.Of(schema.type_vars[0].name);
    node->dtype = first.dtype;
    node->dtype_reason = first.source;
  }

  InferVarTypeContext ctx(call);
  for (const SlotSchema& slot : schema.outputs) {
    if (!slot.type_var.empty()) {
      ctx.SetOutputDataType(slot.name, bindings.Of(slot.type_var).dtype);
    } else if (const auto dtypes = slot.dtypes.ToVector(); dtypes.size() == 1) {
      ctx.SetOutputDataType(slot.name, dtypes.front());
    }
  }
  if (node->op->var_type_inference) (*node->op->var_type_inference)(&ctx);
  for (Tensor* output : call.Outputs()) {
    DataType& dtype = TensorAccess::dtype(*output);
    if (dtype == DataType::kUndefined) {
      dtype = node->op->op->GetExpectedKernelType(ExecutionContext(call))
                  .data_type_;
    }
    DataTypeFromCode(static_cast<int>(ElementType(dtype)));
  }
}

}  // namespace oarlock
