// Rewrites that the compiler applies before it chooses kernels.

#ifndef OARLOCK_FRAMEWORK_PASS_H_
#define OARLOCK_FRAMEWORK_PASS_H_

#include <string_view>

#include "oarlock/framework/op_registry.h"
#include "oarlock/framework/program.h"

namespace oarlock {

// Gets a program as InferTypes() returns it, for `place`, and returns whether
// it changed anything. It need not declare the results that it adds.
using Pass = bool (*)(Program* program, Place place);

namespace internal {
bool AddPass(std::string_view name, int order, Pass pass, bool is_required,
             SourceLine where) noexcept;
}  // namespace internal

}  // namespace oarlock

// Passes run by rising `order`, then by name. The built-in ones have orders
// from 100 to 900, so one of a lower order sees the operators as they were
// written.
#define REGISTER_PASS(name, order, pass) \
  OARLOCK_INTERNAL_REGISTER(             \
      AddPass(#name, order, pass, false, OARLOCK_INTERNAL_HERE))

// For one that changes results, and so runs even if nothing is optimised.
#define REGISTER_REQUIRED_PASS(name, order, pass) \
  OARLOCK_INTERNAL_REGISTER(                      \
      AddPass(#name, order, pass, true, OARLOCK_INTERNAL_HERE))

#endif  // OARLOCK_FRAMEWORK_PASS_H_
