#include "oarlock/framework/operator.h"

#include "oarlock/framework/ir/node.h"

namespace oarlock {

std::ostream& operator<<(std::ostream& out, LibraryType library) {
  if (library == LibraryType::kPlain) return out << "plain";
  return out << (library == LibraryType::kCUDNN ? "cudnn" : "mkldnn");
}

std::ostream& operator<<(std::ostream& out, const OpKernelType& type) {
  out << type.place_.device() << '/' << type.data_type_;
  if (type.data_layout_ == DataLayout::kNHWC) out << '/' << type.data_layout_;
  if (type.library_type_ != LibraryType::kPlain) {
    out << '/' << type.library_type_;
  }
  return out;
}

OpKernelType OperatorWithKernel::GetExpectedKernelType(
    const ExecutionContext& ctx) const {
  const OpCall& call = ctx.call();
  if (call.node->dtype != DataType::kUndefined) {
    return {call.node->dtype, call.place};
  }
  DataTypeSet dtypes;
  for (const Tensor* input : call.TensorsOf(call.node->Inputs())) {
    dtypes = dtypes | DataTypeSet{input->dtype()};
  }
  const std::vector<DataType> found = dtypes.ToVector();
  OARLOCK_ENFORCE_EQ(
      found.size(), 1,
      errors::InvalidArgument(
          "its inputs have dtypes {%s}, so none picks the kernel; the operator "
          "needs an input that is OfType() its first type variable, or a "
          "GetExpectedKernelType()",
          dtypes));
  return {found.front(), call.place};
}

OpKernelType OperatorWithKernel::GetKernelTypeForVar(
    const std::string& /*var_name*/, const Tensor& tensor,
    const OpKernelType& expected) const {
  return {expected.data_type_, tensor.place(), tensor.layout()};
}

void UnchangedShapeOp::InferShape(InferShapeContext* ctx) const {
  const OpSchema& schema = ctx->call().node->schema();
  const std::string& input = schema.inputs.at(0).name;
  for (const SlotSchema& output : schema.outputs) {
    ctx->ShareDim(input, output.name);
    ctx->ShareLoD(input, output.name);
  }
}

}  // namespace oarlock
