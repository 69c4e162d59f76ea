#ifndef OARLOCK_FRAMEWORK_LOWERING_H_
#define OARLOCK_FRAMEWORK_LOWERING_H_

#include "oarlock/framework/graph.h"
#include "oarlock/framework/plan.h"

namespace oarlock {

// Turns a graph's nodes into steps, with transfers wherever a kernel needs an
// input in another place, layout or dtype than it has.
// `fed` names the parameters that follow the inputs among the feeds.
Plan Lower(const Graph& graph, std::span<const std::string> fed,
           const ExecutorOptions& options);

}  // namespace oarlock

#endif  // OARLOCK_FRAMEWORK_LOWERING_H_
