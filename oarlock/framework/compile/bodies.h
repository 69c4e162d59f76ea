// A body is a program inside an operator: a branch of `if`, the loop of
// `while`, or the function of a fused elementwise chain. This is what such an
// operator needs to declare its bodies, infer their types and compile them.

#ifndef OARLOCK_FRAMEWORK_COMPILE_BODIES_H_
#define OARLOCK_FRAMEWORK_COMPILE_BODIES_H_

#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "oarlock/framework/executor.h"
#include "oarlock/framework/op_proto_maker.h"

namespace oarlock {

// Nesting is limited, since each level multiplies the time that inference
// takes.
inline constexpr int kDeepestBody = 12;

// The types of the program's operators, including those inside bodies.
std::set<std::string> OpTypesOf(const Program& program);

namespace internal {

// `arguments` stand for the body's inputs. Those with memory count as
// constants, and the others give only their types.
class Bodies {
 public:
  // For a maker: a body of control flow, which may have any effect.
  // Optional bodies come after the others.
  static void Declare(OpProtoAndCheckerMaker* maker, std::string_view name,
                      bool is_optional = false);
  // For a maker: a body that is a pure elementwise function.
  static void DeclareFunction(OpProtoAndCheckerMaker* maker,
                              std::string_view name, bool is_optional);

  static const OpCall& CallOf(const OpContext& ctx) { return ctx.call(); }

  // For a kernel's constructor: whether the program is being optimised, so that
  // the kernel may pick a method that rounds differently.
  static bool AreOptimized(const OpContext& ctx);

  // Null if the body is optional and left out.
  static const Program* Find(const OpContext& ctx, std::string_view name);

  // The types of the body's outputs, as tensors without memory.
  static std::vector<Tensor> Infer(const OpContext& ctx, std::string_view name,
                                   std::span<const Tensor> arguments);

  // For a kernel's constructor. The feeds of the result are the arguments that
  // are not constants.
  static CompiledProgram Compile(const ExecutionContext& ctx,
                                 std::string_view name,
                                 std::span<const Tensor> arguments);

  // The body's steps with their CPU kernels, unoptimised, for a fused kernel
  // that calls their inner loops itself.
  static Plan PlanOf(const OpContext& ctx, std::string_view name,
                     std::span<const Tensor> arguments);

  // The tensors in an input slot, with as much as is known at this stage.
  static std::vector<Tensor> Inputs(const OpContext& ctx,
                                    std::string_view slot);
  // Gives the outputs in `slot` the dtypes and dims of `types`.
  static void SetOutputTypes(const OpContext& ctx, std::string_view slot,
                             std::span<const Tensor> types);
};

}  // namespace internal

}  // namespace oarlock

#endif  // OARLOCK_FRAMEWORK_COMPILE_BODIES_H_
