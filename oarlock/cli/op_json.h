#ifndef OARLOCK_CLI_OP_JSON_H_
#define OARLOCK_CLI_OP_JSON_H_

#include <ostream>

#include "oarlock/cli/op_description.h"

namespace oarlock::cli {

// docs/command-line.md has its keys, on which scripts rely.
void PrintOpsAsJson(const Ops& ops, std::ostream& out);

}  // namespace oarlock::cli

#endif  // OARLOCK_CLI_OP_JSON_H_
