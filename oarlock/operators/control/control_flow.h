// What `if` and `while` share.

#ifndef OARLOCK_OPERATORS_CONTROL_CONTROL_FLOW_H_
#define OARLOCK_OPERATORS_CONTROL_CONTROL_FLOW_H_

#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "oarlock/framework/compile/bodies.h"
#include "oarlock/framework/ir/node.h"
#include "oarlock/framework/op_registry.h"

namespace oarlock {

using internal::Bodies;

// Declares input Cond, whose dtype picks the operator's one kernel.
void DeclareCondition(OpProtoAndCheckerMaker* maker, std::string_view comment);
bool IsTrue(const Tensor& condition);

// Returns a type that covers both `a` and `b`. Throws if their dtypes differ,
// unless one is a container and the other an empty list.
Tensor Either(const Tensor& a, const Tensor& b, size_t position);

// A body that does not suit the shapes of its arguments is an error only for a
// run that enters it. Any other mistake in it throws at once.
struct BodyTypes {
  BodyTypes(const OpContext& ctx, std::string_view name,
            std::span<const Tensor> arguments);

  // If the shapes do not suit the body, only the results' dtypes are valid.
  std::vector<Tensor> results;
  std::optional<Error> misfit;
};

class CompiledBody {
 public:
  CompiledBody(const ExecutionContext& ctx, std::string_view name,
               std::span<const Tensor> arguments);

  // Runs it in `runner`, which it makes the first time. Throws the body's shape
  // error, if it has one.
  void Run(std::span<Tensor> feeds, std::optional<Runner>* runner,
           std::vector<Tensor>* results) const;

 private:
  std::optional<CompiledProgram> program_;
  std::optional<Error> misfit_;
};

// Bodies are typed during dtype inference, since a shape rule does not run on
// inputs of unknown rank. In a run, the kernel sizes the results.
class ControlFlowOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override;
};

// A list slot whose constants are compiled into a body, and the rest fed to it.
class PassedSlot {
 public:
  PassedSlot(const ExecutionContext& ctx, std::string_view slot);

  void AppendFeeds(const ExecutionContext& ctx,
                   std::vector<Tensor>* feeds) const;

 private:
  std::string_view slot_;
  std::vector<size_t> fed_;
};

// What a kernel keeps in the runner of the outer program, from run to run.
template <typename State>
State& StateOf(const ExecutionContext& ctx) {
  std::shared_ptr<void>& state = Bodies::CallOf(ctx).state;
  if (state == nullptr) state = std::make_shared<State>();
  return *static_cast<State*>(state.get());
}

void MoveToOutputs(std::span<Tensor> results, std::span<Tensor* const> outputs);

}  // namespace oarlock

#endif  // OARLOCK_OPERATORS_CONTROL_CONTROL_FLOW_H_
