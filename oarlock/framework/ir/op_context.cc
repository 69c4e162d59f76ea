#include "oarlock/framework/op_context.h"

#include <utility>

#include "oarlock/framework/ir/graph.h"
#include "oarlock/framework/ir/node.h"
#include "oarlock/framework/ir/tensor_access.h"
#include "oarlock/framework/registry/devices.h"

namespace oarlock {
namespace {

using internal::TensorAccess;

// Without the declaration, a cached shape would outlive the values it is for.
void CheckDecidesShape(const Node& node, int input) {
  const SlotSchema& slot = node.schema().inputs[input];
  OARLOCK_ENFORCE(slot.use == InputUse::kDecidesShape,
                  errors::PreconditionNotMet(
                      "the shape rule reads the values of input %s, so the "
                      "maker must mark it DecidesShape()",
                      slot.name));
}

}  // namespace

const std::string& OpContext::Type() const { return call_->node->op->type; }

bool OpContext::HasInput(std::string_view slot) const {
  const int index = call_->node->schema().FindInput(slot);
  return index >= 0 && !call_->node->Input(index).empty();
}

bool OpContext::HasOutput(std::string_view slot) const {
  const int index = call_->node->schema().FindOutput(slot);
  return index >= 0 && !call_->node->Output(index).empty();
}

bool OpContext::HasAttr(std::string_view name) const {
  return call_->node->attrs.contains(name);
}

const Attribute& OpContext::GetAttr(std::string_view name) const {
  const Node& node = *call_->node;
  return node.attrs.find(node.schema().GetAttr(name).name)->second;
}

std::span<Tensor* const> OpContext::InputTensors(std::string_view slot) const {
  const Node& node = *call_->node;
  return call_->TensorsOf(node.Input(node.schema().GetInput(slot)));
}

std::span<Tensor* const> OpContext::OutputTensors(std::string_view slot) const {
  const Node& node = *call_->node;
  return call_->TensorsOf(node.Output(node.schema().GetOutput(slot)));
}

const Tensor& OpContext::InputAt(std::string_view slot, size_t index) const {
  const auto tensors = InputTensors(slot);
  OARLOCK_ENFORCE_LT(
      index, tensors.size(),
      errors::NotFound("input %s has %d tensors, so no tensor %d", slot,
                       tensors.size(), index));
  return *tensors[index];
}

void OpContext::ThrowWrongAttrType(std::string_view name,
                                   const Attribute& requested) const {
  throw errors::PreconditionNotMet(
      "attribute '%s' is declared as %s, but was read as %s", name,
      GetAttr(name).TypeName(), requested.TypeName());
}

void InferVarTypeContext::SetOutputDataType(std::string_view slot,
                                            DataType dtype) const {
  for (Tensor* output : OutputTensors(slot)) {
    TensorAccess::dtype(*output) = dtype;
  }
}

bool InferShapeContext::IsRuntime() const { return call().graph == nullptr; }

std::vector<DDim> InferShapeContext::GetInputsDim(std::string_view slot) const {
  std::vector<DDim> dims;
  for (const Tensor* input : InputTensors(slot)) dims.push_back(input->dims());
  return dims;
}

void InferShapeContext::SetOutputDim(std::string_view slot,
                                     const DDim& dims) const {
  for (Tensor* output : OutputTensors(slot)) TensorAccess::dims(*output) = dims;
}

void InferShapeContext::SetOutputsDim(std::string_view slot,
                                      const std::vector<DDim>& dims) const {
  const auto outputs = OutputTensors(slot);
  if (call().result_counts != nullptr) {
    (*call().result_counts)[std::string(slot)] = dims.size();
    return;
  }
  if (outputs.empty()) return;
  OARLOCK_ENFORCE_EQ(
      outputs.size(), dims.size(),
      errors::InvalidArgument("it gives %d results in %s, but %d are named",
                              dims.size(), slot, outputs.size()));
  for (size_t i = 0; i < dims.size(); ++i) {
    TensorAccess::dims(*outputs[i]) = dims[i];
  }
}

void InferShapeContext::ShareLoD(std::string_view input,
                                 std::string_view output, size_t input_index,
                                 size_t output_index) const {
  const auto outputs = OutputTensors(output);
  if (output_index >= outputs.size()) return;
  TensorAccess::lod(*outputs[output_index]) = InputAt(input, input_index).lod();
}

const Tensor* InferShapeContext::GetInputValue(std::string_view slot) const {
  const Node& node = *call().node;
  const int input = node.schema().GetInput(slot);
  CheckDecidesShape(node, input);
  if (node.Input(input).empty()) return nullptr;
  if (IsRuntime()) return &InputAt(slot, 0);
  return call().graph->Contents(node.Input(input).front());
}

std::optional<std::vector<SymbolicInt>> InferShapeContext::GetInputInts(
    std::string_view slot) const {
  const Node& node = *call().node;
  const int input = node.schema().GetInput(slot);
  if (!IsRuntime()) return call().graph->Ints(node.Input(input));
  CheckDecidesShape(node, input);
  std::vector<SymbolicInt> ints;
  for (const Tensor* tensor : InputTensors(slot)) {
    for (int64_t i = 0; i < tensor->numel(); ++i) {
      ints.emplace_back(tensor->at(i).To<int64_t>());
    }
  }
  return ints;
}

void InferShapeContext::SetOutputInts(std::string_view slot,
                                      std::vector<SymbolicInt> values) const {
  const Node& node = *call().node;
  const auto outputs = node.Output(node.schema().GetOutput(slot));
  if (IsRuntime() || outputs.empty()) return;
  call().graph->SetInts(outputs.front(), std::move(values));
}

Place ExecutionContext::GetPlace() const { return call().place; }

const DeviceContext& ExecutionContext::GetDevice(
    std::string_view expected) const {
  OARLOCK_ENFORCE(expected.empty() || expected == call().place.device(),
                  errors::InvalidArgument(
                      "a kernel that runs on %s asked for the %s context",
                      call().place, expected));
  // Kernels are chosen before there is one, unless the operator insists.
  return call().device != nullptr ? *call().device
                                  : GetDeviceContext(call().place);
}

Tensor* ExecutionContext::Workspace(size_t bytes) const {
  Tensor* workspace = call().workspace;
  OARLOCK_ENFORCE_NOT_NULL(
      workspace, errors::PreconditionNotMet(
                     "there is no workspace before Prepare() or Compute()"));
  if (!workspace->IsInitialized() || workspace->byte_size() < bytes) {
    workspace->mutable_data<uint8_t>({bytes}, call().place);
  }
  return workspace;
}

}  // namespace oarlock
