// How an operator declares its slots, dtypes and attributes.

#ifndef OARLOCK_FRAMEWORK_OP_PROTO_MAKER_H_
#define OARLOCK_FRAMEWORK_OP_PROTO_MAKER_H_

#include <functional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "oarlock/framework/attribute.h"
#include "oarlock/platform/data_type.h"
#include "oarlock/platform/ddim.h"
#include "oarlock/platform/errors.h"

namespace oarlock {

struct AttrSchema;
struct OpSchema;
struct SlotSchema;

// Refines the slot that AddInput() or AddOutput() has just added.
class SlotBuilder {
 public:
  explicit SlotBuilder(SlotSchema* slot) : slot_(slot) {}

  // A program may leave it out. So may the executor, if it is an output that
  // nothing reads: kernels get a null pointer.
  SlotBuilder& AsDispensable();
  // It holds a list of tensors.
  SlotBuilder& AsDuplicable();
  // An output that programs may leave out, but kernels always get.
  SlotBuilder& AsIntermediate();
  // For Fluid's sake; it changes nothing.
  SlotBuilder& AsExtra() { return *this; }

  // Its dtype is that type variable's.
  SlotBuilder& OfType(std::string_view type_var);
  // Its dtype is any of these, whatever the other slots have.
  SlotBuilder& OfType(DataTypeSet dtypes);
  SlotBuilder& OfType(DataType dtype) { return OfType(DataTypeSet{dtype}); }

  // It holds a tensor array or an optional, whose tensors have its dtype. Give
  // such an output its type in a VarTypeInference, and assign it in Compute().
  SlotBuilder& AsContainer();
  // It holds either that or a tensor.
  SlotBuilder& OrContainer();

  // Only its dims, dtype and LoD are read, so it is never copied or cast.
  SlotBuilder& ShapeOnly();
  // The built-in CPU kernels read it by its strides, so it keeps its layout.
  SlotBuilder& InAnyLayout();
  // Host code reads it, so it stays on the CPU wherever the kernel runs.
  SlotBuilder& OnHost();
  // InferShape() reads its values. Implies OnHost().
  SlotBuilder& DecidesShape();
  // No gradient passes through it, though it holds floats.
  SlotBuilder& NoGradient();
  // An output that Paddle writes into `input` itself. Here it is a new value,
  // which a Paddle model's later readers of that input get.
  SlotBuilder& Updates(std::string_view input);

 private:
  SlotSchema* slot_;
};

namespace internal {

class Bodies;
void SetAttrDefault(AttrSchema* attr, const Attribute& value);
void AddAttrChecker(AttrSchema* attr,
                    std::function<void(const Attribute&)> checker);
void RequireAttrBound(AttrSchema* attr, Scalar bound, bool may_equal);
void RequireAttrOneOf(AttrSchema* attr, std::vector<Attribute> choices);
}  // namespace internal

// Refines the attribute that AddAttr() has just added.
template <typename T>
class TypedAttrChecker {
 public:
  explicit TypedAttrChecker(AttrSchema* attr) : attr_(attr) {}

  // Without a default, programs must give the attribute.
  TypedAttrChecker& SetDefault(const T& value) {
    internal::SetAttrDefault(attr_, internal::ModelOf(value));
    return *this;
  }
  template <std::same_as<DataType> Code>
  TypedAttrChecker& SetDefault(Code dtype) {
    return SetDefault(static_cast<int>(dtype));
  }

  // For Fluid's sake; it changes nothing.
  TypedAttrChecker& AsExtra() { return *this; }

  // On a list, these bound each element.
  TypedAttrChecker& GreaterThan(Scalar bound) {
    internal::RequireAttrBound(attr_, bound, /*may_equal=*/false);
    return *this;
  }
  TypedAttrChecker& EqualGreaterThan(Scalar bound) {
    internal::RequireAttrBound(attr_, bound, /*may_equal=*/true);
    return *this;
  }
  TypedAttrChecker& InEnum(const std::vector<T>& choices) {
    internal::RequireAttrOneOf(attr_, {choices.begin(), choices.end()});
    return *this;
  }
  // `check(const T&)` throws to refuse a value.
  template <typename Checker>
  TypedAttrChecker& AddCustomChecker(Checker check) {
    internal::AddAttrChecker(
        attr_, [check](const Attribute& value) { check(value.Get<T>()); });
    return *this;
  }

 private:
  AttrSchema* attr_;
};

// Refines the attribute that AddDtypeAttr() has just added.
class DtypeAttrBuilder {
 public:
  explicit DtypeAttrBuilder(AttrSchema* attr) : attr_(attr) {}

  DtypeAttrBuilder& SetDefault(DataType dtype);
  // -1, which becomes the default, stands for the dtype of that input.
  DtypeAttrBuilder& InheritsFrom(std::string_view input);

 private:
  AttrSchema* attr_;
};

// A tensor of a sample. Without `values`, it gets random ones.
struct SampleInput {
  std::string slot;
  DDim dims;
  std::vector<Scalar> values = {};
};

// The one declaration from which an operator's checks, dtype inference, kernel
// choice, reference page and test matrix all follow.
class OpProtoAndCheckerMaker {
 public:
  virtual ~OpProtoAndCheckerMaker() = default;

  virtual void Make() = 0;

  // A dtype that slots share. The first one declared picks the kernel.
  void AddTypeVar(std::string_view name, DataTypeSet allowed);

  // A float32 kernel also serves float16 and bfloat16, between casts, and an
  // int32 or int64 kernel the narrower integers. This stops that for `dtypes`.
  // The reference shows `reason`.
  void RefuseTypes(DataTypeSet dtypes, std::string_view reason);

  SlotBuilder AddInput(std::string_view name, std::string_view comment);
  SlotBuilder AddOutput(std::string_view name, std::string_view comment);

  template <typename T>
  TypedAttrChecker<T> AddAttr(std::string_view name, std::string_view comment) {
    return TypedAttrChecker<T>(
        DeclareAttr(name, comment, internal::ModelOf<T>()));
  }
  // An int attribute that holds a dtype's code, and sets `type_var`.
  DtypeAttrBuilder AddDtypeAttr(std::string_view name,
                                std::string_view type_var,
                                std::string_view comment);

  void AddComment(std::string_view comment);

  // Equal inputs can give other outputs, so it never runs ahead of time.
  void MarkRandom();

  // Its gradient is not its derivative, like a straight-through estimator's, so
  // tests skip finite differences. `only_if` names a bool attribute.
  void MarkSurrogateGradient(std::string_view only_if = "");

  // A valid use for `oarlock check-op` to start from, if it would not guess
  // one. It fills in the required inputs and attributes that are left out.
  void AddSample(const std::vector<SampleInput>& inputs,
                 const AttributeMap& attrs = {});

 private:
  friend struct OpSchema;
  friend class internal::Bodies;

  AttrSchema* DeclareAttr(std::string_view name, std::string_view comment,
                          const Attribute& model);

  OpSchema* schema_ = nullptr;
};

}  // namespace oarlock

#endif  // OARLOCK_FRAMEWORK_OP_PROTO_MAKER_H_
