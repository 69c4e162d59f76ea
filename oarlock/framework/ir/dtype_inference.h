#ifndef OARLOCK_FRAMEWORK_IR_DTYPE_INFERENCE_H_
#define OARLOCK_FRAMEWORK_IR_DTYPE_INFERENCE_H_

#include "oarlock/framework/ir/node.h"

namespace oarlock {

// Checks the inputs of `call` against the maker's dtype constraints, and sets
// the dtype of its outputs and of `node`, which it calls.
void InferDataTypes(const OpCall& call, Node* node);

}  // namespace oarlock

#endif  // OARLOCK_FRAMEWORK_IR_DTYPE_INFERENCE_H_
