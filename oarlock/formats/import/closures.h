// Paddle's and ONNX's blocks may read outer variables, but our bodies may not.
// These functions pass each such variable in as an input.

#ifndef OARLOCK_FORMATS_IMPORT_CLOSURES_H_
#define OARLOCK_FORMATS_IMPORT_CLOSURES_H_

#include <string>
#include <vector>

#include "oarlock/framework/program.h"

namespace oarlock::formats {

using Names = std::vector<std::string>;

OpDesc IfOp(const std::string& condition, Program then_body, Program else_body,
            Names results);

// The body's inputs are its names for `state`.
OpDesc WhileOp(const std::string& condition, Names state, Program body,
               Names results, Names stacked = {});

// Drops the operators and parameters that no output depends on, but no optional
// input. Each name must be assigned once.
void RemoveUnused(Program* program);

}  // namespace oarlock::formats

#endif  // OARLOCK_FORMATS_IMPORT_CLOSURES_H_
