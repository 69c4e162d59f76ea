#include "oarlock/framework/compile/lowering.h"

#include <algorithm>
#include <sstream>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "oarlock/framework/compile/host_arithmetic.h"
#include "oarlock/framework/compile/kernel_choice.h"
#include "oarlock/framework/compile/transfer.h"
#include "oarlock/framework/ir/tensor_access.h"

namespace oarlock {
namespace {

using internal::TensorAccess;

// Only a tensor of rank 4 can be channels-last.
DataLayout LayoutFor(const DDim& dims, DataLayout layout) {
  return dims.has_rank() && dims.size() != 4 ? DataLayout::kNCHW : layout;
}

OpKernelType TypeOf(const Tensor& tensor) {
  return {tensor.dtype(), tensor.place(), tensor.layout()};
}

// Whether `kernel` takes a tensor of `dtype` in `slot` in its wider dtype. A
// slot with dtypes of its own may have the narrow one by coincidence.
bool IsWidened(const KernelInfo& kernel, const OpSchema& schema,
               const SlotSchema& slot, DataType dtype) {
  if (!kernel.is_widened() || dtype != kernel.key.data_type_) return false;
  if (!slot.type_var.empty()) return schema.FindTypeVar(slot.type_var) == 0;
  return slot.use != InputUse::kShapeOnly &&
         slot.dtypes.contains(kernel.computes_in);
}

// Makes the attributes that name the kernel's dtype agree with its tensors.
void WidenDtypeAttrs(const KernelInfo& kernel, Node* node) {
  for (const AttrSchema& attr : node->schema().attrs) {
    if (!attr.type_var.empty() &&
        node->schema().FindTypeVar(attr.type_var) == 0 &&
        node->attrs.at(attr.name) == kernel.key.data_type_) {
      node->attrs.at(attr.name) = kernel.computes_in;
    }
  }
}

class Lowering {
 public:
  Lowering(const Graph& graph, const ExecutorOptions& options)
      : graph_(graph),
        place_(options.place),
        output_place_(options.outputs_on_device ? options.place : CPUPlace()),
        is_read_(graph.values().size()) {
    for (const Node& node : graph.nodes()) {
      for (const ValueId id : node.Inputs()) is_read_[id] = true;
    }
    for (const ValueId id : graph.outputs()) is_read_[id] = true;
  }

  Plan Run(std::span<const std::string> fed) && {
    AddValues(fed);
    plan_.steps.reserve(graph_.nodes().size());
    const std::vector<bool> stays_on_host = FindHostArithmetic(graph_, place_);
    for (size_t i = 0; i < stays_on_host.size(); ++i) {
      const Node& node = graph_.nodes()[i];
      try {
        AddNode(node, stays_on_host[i]);
      } catch (...) {
        RethrowIn(node.Where());
      }
    }
    AddFetches();
    return std::move(plan_);
  }

 private:
  // Who needs a transfer, for its error messages and its reason.
  struct Reader {
    std::string_view origin;
    std::string_view name;
  };

  Tensor& tensor(ValueId id) { return plan_.values[id].tensor; }

  void AddValues(std::span<const std::string> fed) {
    const absl::flat_hash_set<std::string> is_fed(fed.begin(), fed.end());
    plan_.values = graph_.values();
    plan_.feeds = graph_.inputs();
    for (ValueId id = 0; id < std::ssize(plan_.values); ++id) {
      Value& value = plan_.values[id];
      if (value.producer >= 0) {
        // Shape inference may have computed this result, but in the plan its
        // step computes it.
        TensorAccess::DropMemory(&value.tensor);
        value.is_foldable = false;
      } else if (is_fed.contains(value.name)) {
        plan_.feeds.push_back(id);
      }
    }
    for (const ValueId id : plan_.feeds) {
      plan_.feed_descs.push_back(graph_.Describe(id));
    }
  }

  void AddNode(const Node& node, bool stays_on_host) {
    // An operator without a CPU kernel must go to the device after all.
    stays_on_host &=
        node.op->KernelTypes(CPUDeviceContext::kDevice).contains(node.dtype);
    KernelChoice choice =
        ChooseKernel(OpCall(node, stays_on_host ? CPUPlace() : place_,
                            [&](ValueId id) { return &tensor(id); }));
    if (stays_on_host) choice.reason += "; shape arithmetic stays on the CPU";
    const KernelInfo& kernel = *choice.kernel;

    const std::string wide_name(
        kernel.is_widened() ? DataTypeName(kernel.computes_in) : "");
    const Reader reader = {node.origin, node.op->type};
    Node lowered{.op = node.op,
                 .origin = node.origin,
                 .attrs = node.attrs,
                 .bodies = node.bodies};
    const OpSchema& schema = node.schema();
    if (kernel.is_widened()) WidenDtypeAttrs(kernel, &lowered);
    for (int slot = 0; slot < std::ssize(schema.inputs); ++slot) {
      for (const ValueId id : node.Input(slot)) {
        OpKernelType type =
            TypeForInput(node, schema.inputs[slot], tensor(id), choice.key);
        if (schema.inputs[slot].takes_any_layout && kernel.is_built_in &&
            choice.key.place_.is_cpu()) {
          type.data_layout_ = tensor(id).layout();
        }
        ValueId argument = id;
        if (IsWidened(kernel, schema, schema.inputs[slot], type.data_type_)) {
          // A cast that the operator asks for rounds or wraps first.
          if (tensor(id).dtype() != type.data_type_) {
            argument = Convert(id, type, reader);
          }
          type.data_type_ = kernel.computes_in;
        }
        lowered.arguments.push_back(Convert(argument, type, reader));
      }
      lowered.EndSlot();
    }
    // The casts from a widened kernel's results to the program's values.
    std::vector<std::pair<ValueId, ValueId>> narrowings;
    for (int slot = 0; slot < std::ssize(schema.outputs); ++slot) {
      const auto results = node.Output(slot);
      if (!schema.outputs[slot].dispensable ||
          std::ranges::any_of(results,
                              [&](ValueId id) { return is_read_[id]; })) {
        for (const ValueId id : results) {
          TensorAccess::place(tensor(id)) =
              IsContainer(tensor(id).dtype()) ? CPUPlace() : choice.key.place_;
          TensorAccess::layout(tensor(id)) =
              LayoutFor(tensor(id).dims(), choice.key.data_layout_);
          lowered.arguments.push_back(id);
          if (IsWidened(kernel, schema, schema.outputs[slot],
                        tensor(id).dtype())) {
            OpKernelType wide = TypeOf(tensor(id));
            wide.data_type_ = kernel.computes_in;
            lowered.arguments.back() = AddVersion(id, wide, wide_name);
            narrowings.emplace_back(lowered.arguments.back(), id);
          }
        }
      }
      lowered.EndSlot();
    }
    AddStep({.node = std::move(lowered),
             .key = choice.key,
             .create = kernel.create,
             .reason = std::move(choice.reason),
             .is_fallback = choice.is_fallback,
             .is_replayable =
                 (kernel.is_built_in || kernel.is_map) && !schema.is_random});
    for (const auto& [from, to] : narrowings) {
      AddTransferStep(Transfer::kCast, from, to, reader.origin,
                      node.op->type + " computes in " + wide_name);
    }
  }

  static OpKernelType TypeForInput(const Node& node, const SlotSchema& slot,
                                   const Tensor& input,
                                   const OpKernelType& key) {
    OpKernelType type = TypeOf(input);
    if (slot.use == InputUse::kShapeOnly || IsContainer(input.dtype())) {
      return type;
    }
    const OpKernelType counts_as =
        node.op->op->GetKernelTypeForVar(slot.name, input, key);
    const bool on_host = slot.use != InputUse::kData;
    if (counts_as.data_type_ != key.data_type_) {
      type.data_type_ = key.data_type_;
    }
    // Whatever GetKernelTypeForVar() answers, host code must not be handed
    // device memory, nor a row-major kernel another layout.
    if (on_host || key.place_.is_cpu()) {
      type.place_ = CPUPlace();
    } else if (counts_as.place_ != key.place_) {
      type.place_ = key.place_;
    }
    if (on_host || key.data_layout_ == DataLayout::kNCHW) {
      type.data_layout_ = DataLayout::kNCHW;
    } else if (counts_as.data_layout_ != key.data_layout_) {
      type.data_layout_ = LayoutFor(input.dims(), key.data_layout_);
    }
    return type;
  }

  // Returns value `id` converted to `wanted`: first its layout, then its dtype,
  // then its place. A value that is uploaded in each run is uploaded first, so
  // that the device converts it.
  ValueId Convert(ValueId id, const OpKernelType& wanted, Reader reader) {
    if (!wanted.place_.is_cpu() && !plan_.values[id].is_foldable &&
        CanTransferOn(Transfer::kRelayout, wanted.place_)) {
      id = MoveTo(id, wanted.place_, reader);
    }
    const auto change = [&](Transfer transfer, auto member) {
      if (TypeOf(tensor(id)).*member == wanted.*member) return;
      if (!CanTransferOn(transfer, tensor(id).place())) {
        id = MoveTo(id, CPUPlace(), reader);
      }
      OpKernelType type = TypeOf(tensor(id));
      type.*member = wanted.*member;
      id = FindOrAddTransfer(transfer, id, type, reader);
    };
    change(Transfer::kRelayout, &OpKernelType::data_layout_);
    change(Transfer::kCast, &OpKernelType::data_type_);
    return MoveTo(id, wanted.place_, reader);
  }

  ValueId MoveTo(ValueId id, Place place, Reader reader) {
    OpKernelType type = TypeOf(tensor(id));
    if (type.place_ == place) return id;
    if (!place.is_cpu()) id = MoveTo(id, CPUPlace(), reader);
    type.place_ = place;
    return FindOrAddTransfer(Transfer::kCopy, id, type, reader);
  }

  // Adds a transfer, unless an earlier reader has asked for the same one.
  ValueId FindOrAddTransfer(Transfer transfer, ValueId from,
                            const OpKernelType& type, Reader reader) {
    std::vector<ValueId>& versions = transferred_[from];
    for (const ValueId version : versions) {
      if (TypeOf(tensor(version)) == type) return version;
    }
    const ValueId to = AddTransfer(transfer, from, type, reader);
    if (plan_.values[from].is_foldable) {
      plan_.values[to].is_foldable = true;
      plan_.steps.back().stage = Stage::kCompile;
    }
    return versions.emplace_back(to);
  }

  ValueId AddTransfer(Transfer transfer, ValueId from, const OpKernelType& type,
                      Reader reader) {
    std::ostringstream change;
    if (transfer == Transfer::kCopy) change << type.place_;
    if (transfer == Transfer::kRelayout) change << type.data_layout_;
    if (transfer == Transfer::kCast) change << type.data_type_;

    const ValueId to = AddVersion(from, type, change.str());
    AddTransferStep(transfer, from, to, reader.origin,
                    std::string(reader.name) + " needs " + change.str());
    return to;
  }

  // Adds a value with the shape of `id`, and the dtype, place and layout of
  // `type`.
  ValueId AddVersion(ValueId id, const OpKernelType& type,
                     const std::string& suffix) {
    Value value{.name = plan_.values[id].name + "@" + suffix,
                .tensor = tensor(id)};
    TensorAccess::DropMemory(&value.tensor);
    TensorAccess::dtype(value.tensor) = type.data_type_;
    TensorAccess::place(value.tensor) = type.place_;
    TensorAccess::layout(value.tensor) = type.data_layout_;
    plan_.values.push_back(std::move(value));
    return static_cast<ValueId>(plan_.values.size()) - 1;
  }

  void AddTransferStep(Transfer transfer, ValueId from, ValueId to,
                       std::string_view origin, std::string reason) {
    Step step = TransferStep(transfer, plan_, from, to);
    step.node.origin = origin;
    step.reason = std::move(reason);
    AddStep(std::move(step));
  }

  void AddStep(Step step) {
    for (const ValueId id : step.node.Outputs()) {
      plan_.values[id].producer = static_cast<int>(plan_.steps.size());
    }
    plan_.steps.push_back(std::move(step));
  }

  void AddFetches() {
    const Reader reader = {"the program's outputs", "the caller"};
    absl::flat_hash_set<ValueId> taken;
    for (const ValueId output : graph_.outputs()) {
      const DataType dtype = tensor(output).dtype();
      const OpKernelType type(dtype,
                              IsContainer(dtype) ? CPUPlace() : output_place_,
                              DataLayout::kNCHW);
      ValueId id = Convert(output, type, reader);
      // The caller may write to an output, so it shares memory with nothing.
      const Value& value = plan_.values[id];
      if (value.producer < 0 || value.is_foldable || !taken.insert(id).second) {
        id = AddTransfer(Transfer::kCopy, id, type, reader);
        plan_.steps.back().reason = "each output has memory of its own";
      }
      plan_.fetches.push_back(id);
      plan_.fetch_descs.push_back(graph_.Describe(output));
    }
  }

  const Graph& graph_;
  Place place_;
  Place output_place_;
  std::vector<bool> is_read_;
  absl::flat_hash_map<ValueId, std::vector<ValueId>> transferred_;
  Plan plan_;
};

}  // namespace

Plan Lower(const Graph& graph, std::span<const std::string> fed,
           const ExecutorOptions& options) {
  return Lowering(graph, options).Run(fed);
}

}  // namespace oarlock
