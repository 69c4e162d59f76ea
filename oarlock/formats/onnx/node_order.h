#ifndef OARLOCK_FORMATS_ONNX_NODE_ORDER_H_
#define OARLOCK_FORMATS_ONNX_NODE_ORDER_H_

#include <vector>

#include "oarlock/formats/onnx/messages.h"

namespace oarlock::formats::onnx {

// The nodes, each after those that it reads from, and otherwise as listed. ONNX
// asks for that order, but ONNX Runtime's float16 converter does not keep it.
// In a cycle, one node comes too early, and then lacks its input.
std::vector<const wire::Node*> InDependencyOrder(
    const std::vector<wire::Node>& nodes);

}  // namespace oarlock::formats::onnx

#endif  // OARLOCK_FORMATS_ONNX_NODE_ORDER_H_
