// Registers an operator from a description that is made at run time. Python's
// decorators and paddle/extension.h stand on it.
//
//   oarlock::RegisterOp({
//       .type = name,
//       .declare = [](oarlock::OpProtoAndCheckerMaker& maker) {
//         maker.AddInput("X", "Any tensor.");
//         maker.AddOutput("Out", "X, looked up.");
//       },
//       .kernels = {{oarlock::kTypes<float>, [table](const auto& ctx) { ...
//       }}},
//   });

#ifndef OARLOCK_OPERATORS_CUSTOM_OP_H_
#define OARLOCK_OPERATORS_CUSTOM_OP_H_

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "oarlock/autodiff/gradient.h"      // IWYU pragma: export
#include "oarlock/framework/op_registry.h"  // IWYU pragma: export

namespace oarlock {

// Calls other operators on the inputs, in the order of their slots, and returns
// one result for each output slot. An input that is left out is an Expr of
// nothing. See composite.h.
using Definition = std::function<std::vector<Expr>(const OpContext&,
                                                   const std::vector<Expr>&)>;

// Each function may hold state, and may be called from several threads at once.
struct CustomOp {
  struct Kernel {
    DataTypeSet dtypes;
    // One of these two. `create` makes a kernel object for each step of a
    // program, which can prepare as a PreparedKernel does.
    std::function<void(const ExecutionContext&)> compute = {};
    std::function<std::unique_ptr<OpKernelBase>(const ExecutionContext&)>
        create = {};
    std::string device = "cpu";
    // False if it takes these dtypes only in case they suit it, so that tests
    // should not try them.
    bool is_promised = true;
  };

  std::string type;
  // What a maker's Make() does.
  std::function<void(OpProtoAndCheckerMaker&)> declare;
  // Without these two, outputs are as the definition gives them, or else like
  // the first input.
  std::function<void(InferShapeContext*)> infer_shape = {};
  std::function<void(InferVarTypeContext*)> infer_dtype = {};
  // The maker's first type variable picks among them, or else the dtype of the
  // first input that is given. Without any input, it is float32.
  std::vector<Kernel> kernels = {};
  std::function<void(const GradContext&)> gradient = {};
  Definition definition = {};
  // With this it is a rewrite, as REGISTER_REWRITE makes.
  Definition replacement = {};

  // Unless it is empty, the operator takes the place of one that the same owner
  // has registered under its name, in programs that are compiled afterwards.
  std::string owner = {};
  // Whether it replaces anyone else's, as inside OARLOCK_REPLACE().
  bool replaces = false;
  // What messages call the place where it was written, if not the caller's
  // line.
  std::string origin = {};
};

// Registers all of `op` or, throwing its first fault, nothing. While a plugin
// loads, it becomes part of that plugin, whose loading throws instead.
void RegisterOp(const CustomOp& op, internal::SourceLine where = {
                                        __builtin_FILE(), __builtin_LINE(),
                                        OARLOCK_INTERNAL_ABI, false});

namespace internal {
// For static initialisers: a fault is thrown by whatever needs the operator.
bool AddCustomOp(const CustomOp& op, SourceLine where) noexcept;
}  // namespace internal

}  // namespace oarlock

#endif  // OARLOCK_OPERATORS_CUSTOM_OP_H_
