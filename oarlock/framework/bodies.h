// What an operator needs to declare, type and compile the programs it runs.

#ifndef OARLOCK_FRAMEWORK_BODIES_H_
#define OARLOCK_FRAMEWORK_BODIES_H_

#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "oarlock/framework/executor.h"
#include "oarlock/framework/op_proto_maker.h"

namespace oarlock {

// Inference visits a body several times for each that encloses it.
inline constexpr int kDeepestBody = 12;

// Those of its bodies too.
std::set<std::string> OpTypesOf(const Program& program);

namespace internal {

// In each, `arguments` stand for the body's inputs. Those with memory count as
// constants, and the others give only their types.
class Bodies {
 public:
  static void Declare(OpProtoAndCheckerMaker* maker, std::string_view name);
  // A body that is a function of elements: the same for the same arguments.
  static void DeclareFunction(OpProtoAndCheckerMaker* maker,
                              std::string_view name, bool is_optional);

  static const OpCall& CallOf(const OpContext& ctx) { return ctx.call(); }

  // For a kernel's constructor: whether results may differ within rounding.
  static bool AreOptimized(const OpContext& ctx);

  // Null if it is left out.
  static const Program* Find(const OpContext& ctx, std::string_view name);

  // The types of the body's outputs, as tensors without memory.
  static std::vector<Tensor> Infer(const OpContext& ctx, std::string_view name,
                                   std::span<const Tensor> arguments);

  // For a kernel's constructor. It is fed the arguments that are no constants.
  static CompiledProgram Compile(const ExecutionContext& ctx,
                                 std::string_view name,
                                 std::span<const Tensor> arguments);

  // Likewise, but as it is written, and for a look at its kernels.
  static Plan PlanOf(const OpContext& ctx, std::string_view name,
                     std::span<const Tensor> arguments);

  // At any stage, as far as they are known.
  static std::vector<Tensor> Inputs(const OpContext& ctx,
                                    std::string_view slot);
  static void SetOutputTypes(const OpContext& ctx, std::string_view slot,
                             std::span<const Tensor> types);
};

}  // namespace internal

}  // namespace oarlock

#endif  // OARLOCK_FRAMEWORK_BODIES_H_
