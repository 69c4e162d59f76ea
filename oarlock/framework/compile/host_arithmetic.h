#ifndef OARLOCK_FRAMEWORK_COMPILE_HOST_ARITHMETIC_H_
#define OARLOCK_FRAMEWORK_COMPILE_HOST_ARITHMETIC_H_

#include <vector>

#include "oarlock/framework/ir/graph.h"

namespace oarlock {

// For each node, whether it stays on the CPU when the program runs on `place`:
// the arithmetic on a few numbers that starts from shapes, or that leads from
// what the host has to what the host needs. On the device, either would make
// the run wait for it.
std::vector<bool> FindHostArithmetic(const Graph& graph, Place place);

}  // namespace oarlock

#endif  // OARLOCK_FRAMEWORK_COMPILE_HOST_ARITHMETIC_H_
