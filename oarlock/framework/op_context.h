// What an operator's rules and kernels are told about one use of it.

#ifndef OARLOCK_FRAMEWORK_OP_CONTEXT_H_
#define OARLOCK_FRAMEWORK_OP_CONTEXT_H_

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "oarlock/framework/attribute.h"
#include "oarlock/framework/tensor.h"
#include "oarlock/platform/device_context.h"

namespace oarlock {

struct OpCall;

namespace internal {
class Bodies;
}  // namespace internal

// Slots and attributes by name. A name that the maker did not declare throws,
// except in the Has functions.
class OpContext {
 public:
  explicit OpContext(const OpCall& call) : call_(&call) {}

  const std::string& Type() const;

  bool HasInput(std::string_view slot) const;
  bool HasOutput(std::string_view slot) const;
  bool HasInputs(std::string_view slot) const { return HasInput(slot); }
  bool HasOutputs(std::string_view slot) const { return HasOutput(slot); }
  size_t InputSize(std::string_view slot) const {
    return InputTensors(slot).size();
  }
  size_t OutputSize(std::string_view slot) const {
    return OutputTensors(slot).size();
  }

  bool HasAttr(std::string_view name) const;
  const Attribute& GetAttr(std::string_view name) const;
  // T is the type that the maker declared.
  template <typename T>
  const T& Attr(std::string_view name) const {
    const Attribute& attr = GetAttr(name);
    if constexpr (internal::kIsAttributeType<T>) {
      if (const T* value = std::get_if<T>(&attr.value())) return *value;
    }
    ThrowWrongAttrType(name, internal::ModelOf<T>());
  }

  DataType GetInputDataType(std::string_view slot, size_t index = 0) const {
    return InputAt(slot, index).dtype();
  }

 protected:
  const OpCall& call() const { return *call_; }
  std::span<Tensor* const> InputTensors(std::string_view slot) const;
  std::span<Tensor* const> OutputTensors(std::string_view slot) const;
  const Tensor& InputAt(std::string_view slot, size_t index) const;

 private:
  friend class OperatorWithKernel;
  friend class UnchangedShapeOp;
  friend class internal::Bodies;

  [[noreturn]] void ThrowWrongAttrType(std::string_view name,
                                       const Attribute& requested) const;

  const OpCall* call_;
};

class InferVarTypeContext : public OpContext {
 public:
  using OpContext::OpContext;

  // Sets every variable in the slot. The type may be a container's.
  void SetOutputDataType(std::string_view slot, DataType dtype) const;
  // For Fluid's sake: the dtype says whether a variable is an array.
  template <typename Kind>
  void SetOutputType(std::string_view /*slot*/, Kind /*kind*/) const {}
  void SyncTypeAndDataType(std::string_view input,
                           std::string_view output) const {
    SetOutputDataType(output, GetInputDataType(input));
  }
};

// An integer in a tensor, as far as inference knows it: its value, or the
// dimension whose size it is, or nothing.
class SymbolicInt {
 public:
  SymbolicInt() = default;
  // NOLINTBEGIN(google-explicit-constructor)
  SymbolicInt(int64_t value) : value_(value), dim_(value) {}
  SymbolicInt(Dim dim) : dim_(dim) {
    if (dim.is_known()) value_ = dim;
  }
  // NOLINTEND(google-explicit-constructor)

  std::optional<int64_t> value() const { return value_; }
  // Unknown for a negative value.
  Dim dim() const { return dim_; }

 private:
  std::optional<int64_t> value_;
  Dim dim_;
};

// A shape rule runs when a program is compiled, on dims that may be named or
// unknown, and again whenever shapes change, on numbers. A dim that it leaves
// unknown even then is for the kernel to settle, with Tensor::Resize().
//
// Setting an output that the program left out does nothing.
class InferShapeContext : public OpContext {
 public:
  using OpContext::OpContext;

  bool IsRuntime() const;

  // Fluid's spelling: ctx->Attrs().Get<int>("axis").
  struct AttrReader {
    template <typename T>
    const T& Get(std::string_view name) const {
      return context->Attr<T>(name);
    }
    const OpContext* context;
  };
  AttrReader Attrs() const { return {this}; }
  // Likewise: ctx->Inputs("X").size().
  std::span<const Tensor* const> Inputs(std::string_view slot) const {
    return InputTensors(slot);
  }
  std::span<const Tensor* const> Outputs(std::string_view slot) const {
    return OutputTensors(slot);
  }

  DDim GetInputDim(std::string_view slot) const {
    return InputAt(slot, 0).dims();
  }
  std::vector<DDim> GetInputsDim(std::string_view slot) const;
  void SetOutputDim(std::string_view slot, const DDim& dims) const;
  void SetOutputsDim(std::string_view slot,
                     const std::vector<DDim>& dims) const;
  void ShareDim(std::string_view input, std::string_view output) const {
    SetOutputDim(output, GetInputDim(input));
  }
  // Before run time only the number of levels is known, and each is empty.
  const LoD& GetInputLoD(std::string_view slot) const {
    return InputAt(slot, 0).lod();
  }
  void ShareLoD(std::string_view input, std::string_view output,
                size_t input_index = 0, size_t output_index = 0) const;

  // The values of an input that DecidesShape(). Null if it is left out or,
  // before run time, if it does not follow from constants.
  const Tensor* GetInputValue(std::string_view slot) const;
  // The integers of all tensors in a slot that DecidesShape(), end to end.
  // Before run time it works on any slot, and is nullopt unless they are a
  // known, small number of integers.
  std::optional<std::vector<SymbolicInt>> GetInputInts(
      std::string_view slot) const;
  // Tells later shape rules what an output will hold. Does nothing at run time.
  void SetOutputInts(std::string_view slot,
                     std::vector<SymbolicInt> values) const;
};

// Kernels see it in three stages. In a kernel's constructor, and during kernel
// choice, only constants have memory and dims may be unknown. In Prepare() the
// dims are known, and inputs that decide shapes have memory too. When the
// kernel runs, all do. From Prepare() on, the Tensor pointers stay valid, but
// their data may move between runs.
class ExecutionContext : public OpContext {
 public:
  using OpContext::OpContext;

  // Null for a slot that is left out.
  template <std::same_as<Tensor> T = Tensor>
  const T* Input(std::string_view slot) const {
    const auto tensors = InputTensors(slot);
    return tensors.empty() ? nullptr : tensors.front();
  }
  template <std::same_as<Tensor> T = Tensor>
  T* Output(std::string_view slot) const {
    const auto tensors = OutputTensors(slot);
    return tensors.empty() ? nullptr : tensors.front();
  }
  template <std::same_as<Tensor> T = Tensor>
  std::span<const T* const> MultiInput(std::string_view slot) const {
    return InputTensors(slot);
  }
  template <std::same_as<Tensor> T = Tensor>
  std::span<T* const> MultiOutput(std::string_view slot) const {
    return OutputTensors(slot);
  }

  Place GetPlace() const;
  template <typename Device = DeviceContext>
  const Device& device_context() const {
    if constexpr (std::same_as<Device, DeviceContext>) {
      return GetDevice({});
    } else {
      return static_cast<const Device&>(GetDevice(Device::kDevice));
    }
  }

  // At least `bytes` of scratch memory on the kernel's device, which all steps
  // share. Ask once in Prepare() or Compute(); take raw_data() when running.
  Tensor* Workspace(size_t bytes) const;

 private:
  const DeviceContext& GetDevice(std::string_view expected) const;
};

}  // namespace oarlock

// For Fluid's sake: the executor has already checked the slots of the maker.
#define OP_INOUT_CHECK(has, role, slot, op_type)                             \
  OARLOCK_ENFORCE(has, ::oarlock::errors::NotFound("no %s(%s) found for %s", \
                                                   role, slot, op_type))

#endif  // OARLOCK_FRAMEWORK_OP_CONTEXT_H_
