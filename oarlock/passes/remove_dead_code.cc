#include "oarlock/passes/rewriter.h"

namespace oarlock {
namespace {

bool RemoveDeadCode(Program* program, Place /*place*/) {
  Rewriter rewriter(program);
  return rewriter.Run([&](OpDesc& op) { rewriter.RemoveIfDead(&op); });
}

REGISTER_PASS(remove_dead_code, 100, RemoveDeadCode);

}  // namespace
}  // namespace oarlock
