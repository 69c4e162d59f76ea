// An operator from PD_BUILD_OP, once its declaration has been checked.

#ifndef OARLOCK_EXTENSION_PADDLE_OP_H_
#define OARLOCK_EXTENSION_PADDLE_OP_H_

#include <string>
#include <string_view>
#include <vector>

#include "oarlock/autodiff/gradient.h"
#include "oarlock/extension/op_builder.h"

namespace oarlock::extension::detail {

inline constexpr std::string_view kGradMark = "@GRAD";

// The shapes of the tensors in each slot.
using SlotDims = std::vector<std::vector<oarlock::DDim>>;

struct PaddleOp {
  struct Slot {
    // Without the marks of Vec(), Optional() and New().
    std::string name;
    bool is_list = false;
    bool is_optional = false;
    // For an output, the input that it updates in place, and the one that it is
    // the gradient of. -1 stands for none.
    int updates = -1;
    int gradient_of = -1;
  };
  struct Attr {
    std::string name;
    Attribute model;
  };

  // Throws for a faulty declaration.
  explicit PaddleOp(const Declaration& declaration);

  void Declare(OpProtoAndCheckerMaker& maker) const;
  void InferDtypes(const InferVarTypeContext& ctx) const;
  // A slot stays empty if neither the shape function nor a default says.
  SlotDims OutputDims(const OpContext& ctx) const;
  void InferShapes(const InferShapeContext& ctx) const;
  void Compute(const ExecutionContext& ctx) const;
  // As the grad maker of the operator in `ctx`.
  void Differentiate(const GradContext& ctx) const;

  std::string type;
  bool is_gradient;
  std::vector<Slot> inputs;
  std::vector<Slot> outputs;
  std::vector<Attr> attrs;
  Function<Tensor> kernel;
  Function<Shape> infer_shape;
  Function<DataType> infer_dtype;
};

// The name under which an operator, or its gradient of that order, is
// registered.
std::string TypeOf(const std::string& name, int order);

// Our programs have no absent values, so an output that is not there has this
// shape.
inline oarlock::DDim AbsentDims() { return {0}; }

}  // namespace oarlock::extension::detail

#endif  // OARLOCK_EXTENSION_PADDLE_OP_H_
