#ifndef OARLOCK_FRAMEWORK_COMPILE_LOWERING_H_
#define OARLOCK_FRAMEWORK_COMPILE_LOWERING_H_

#include "oarlock/framework/compile/plan.h"
#include "oarlock/framework/ir/graph.h"

namespace oarlock {

// Turns a graph's nodes into a plan's steps. It chooses each node's kernel, and
// adds a transfer wherever that kernel needs an input in another place, layout
// or dtype than it has. On the CPU, whose convolution works channels-last,
//
//   y = conv2d(x, w)     becomes     x@NHWC = @relayout(x)
//   z = relu(y)                      y = conv2d(x@NHWC, w)
//   output z                         z = relu(y)
//                                    z@NCHW = @relayout(z)
//
// where relu takes any layout, and so follows its input. Outputs are row-major.
//
// `fed` names the parameters that follow the inputs among the feeds.
Plan Lower(const Graph& graph, std::span<const std::string> fed,
           const ExecutorOptions& options);

}  // namespace oarlock

#endif  // OARLOCK_FRAMEWORK_COMPILE_LOWERING_H_
