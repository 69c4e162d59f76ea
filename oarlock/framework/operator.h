// The classes that an operator's author derives from.

#ifndef OARLOCK_FRAMEWORK_OPERATOR_H_
#define OARLOCK_FRAMEWORK_OPERATOR_H_

#include <cstdint>
#include <iosfwd>
#include <string>
#include <string_view>

#include "oarlock/framework/kernel_hints.h"
#include "oarlock/framework/op_context.h"
#include "oarlock/framework/program.h"
#include "oarlock/framework/tensor.h"

namespace oarlock {

enum class LibraryType : uint8_t { kPlain, kMKLDNN, kCUDNN };

// The key by which a kernel is chosen. The members keep Fluid's names.
struct OpKernelType {
  OpKernelType(DataType data_type, Place place,
               DataLayout data_layout = DataLayout::kAnyLayout,
               LibraryType library_type = LibraryType::kPlain)
      : data_type_(data_type),
        place_(place),
        data_layout_(data_layout),
        library_type_(library_type) {}
  OpKernelType(DataType data_type, const DeviceContext& device,
               DataLayout data_layout = DataLayout::kAnyLayout,
               LibraryType library_type = LibraryType::kPlain)
      : OpKernelType(data_type, device.GetPlace(), data_layout, library_type) {}

  friend bool operator==(const OpKernelType&, const OpKernelType&) = default;

  // NOLINTBEGIN(readability-identifier-naming)
  DataType data_type_;
  Place place_;
  DataLayout data_layout_;
  LibraryType library_type_;
  // NOLINTEND(readability-identifier-naming)
};

std::ostream& operator<<(std::ostream& out, LibraryType library);
// Such as "cpu/float32" or "cuda/float16/NHWC/cudnn".
std::ostream& operator<<(std::ostream& out, const OpKernelType& type);

// An operator's shape rule and kernel choice. One instance serves every use.
class OperatorWithKernel {
 public:
  virtual ~OperatorWithKernel() = default;

  virtual void InferShape(InferShapeContext* ctx) const = 0;

  // By default the executor's place, and the dtype of the maker's first type
  // variable or, if it has none, the dtype that all inputs share.
  virtual OpKernelType GetExpectedKernelType(const ExecutionContext& ctx) const;

  // What `tensor`, in input slot `var_name`, should count as. Wherever the
  // answer differs from `expected`, the executor converts it. By default that
  // is its place and layout: answer with its own dtype to have it cast, or
  // with `expected` to take it as it is.
  virtual OpKernelType GetKernelTypeForVar(const std::string& var_name,
                                           const Tensor& tensor,
                                           const OpKernelType& expected) const;

  static DataType IndicateVarDataType(const ExecutionContext& ctx,
                                      std::string_view input) {
    return ctx.GetInputDataType(input);
  }
};

// Gives every output the dims and LoD of the first input.
class UnchangedShapeOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override;
};

// For output dtypes that type variables cannot express. An output that neither
// gives a dtype gets the kernel's.
class VarTypeInference {
 public:
  virtual ~VarTypeInference() = default;
  virtual void operator()(InferVarTypeContext* ctx) const = 0;
};

class GradContext;

// How an operator is differentiated; see autodiff/gradient.h.
class GradOpMaker {
 public:
  virtual ~GradOpMaker() = default;
  virtual void Make(const GradContext& ctx) const = 0;
};

// Says that no gradient flows through the operator.
template <typename Mode = OpDesc>
class EmptyGradOpMaker {};

// Each step of a compiled program has a kernel of its own, which threads share.
// If it has a constructor from `const ExecutionContext&`, that runs once, at
// compile time: the place to decode attributes and pack constant weights.
//
// Outputs arrive sized and allocated, and every element must be written. A
// kernel is not called when all its outputs are empty.
class OpKernelBase : public internal::KernelHints {
 public:
  using ELEMENT_TYPE = void;  // NOLINT(readability-identifier-naming)

  // Subclasses may hide these. Inputs are brought into the kernel's layout; one
  // of kAnyLayout gets the expected kernel type's, or else follows its inputs.
  static constexpr DataLayout kLayout = DataLayout::kNCHW;
  static constexpr LibraryType kLibrary = LibraryType::kPlain;

  virtual ~OpKernelBase() = default;

  virtual void Compute(const ExecutionContext& ctx) const = 0;

  // Empty, unless the kernel is a PreparedKernel.
  virtual Launch Prepare(const ExecutionContext& /*ctx*/) const { return {}; }
};

// There are two kinds of kernel. This one is Paddle's, and the quicker to
// write: Compute() does everything, in each run.
template <typename T>
class OpKernel : public OpKernelBase {
 public:
  using ELEMENT_TYPE = T;  // NOLINT(readability-identifier-naming)
};

// The other kind looks up its tensors and works out its loops once per shape.
// The launch writes into the outputs' memory, and never assigns to them.
// T is void in one that serves several dtypes.
template <typename T = void>
class PreparedKernel : public OpKernel<T> {
 public:
  Launch Prepare(const ExecutionContext& ctx) const override = 0;
  void Compute(const ExecutionContext& ctx) const final { Prepare(ctx)(); }
};

}  // namespace oarlock

#endif  // OARLOCK_FRAMEWORK_OPERATOR_H_
