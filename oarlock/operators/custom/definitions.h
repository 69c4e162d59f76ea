#ifndef OARLOCK_OPERATORS_CUSTOM_DEFINITIONS_H_
#define OARLOCK_OPERATORS_CUSTOM_DEFINITIONS_H_

#include "oarlock/framework/registry/op_info.h"
#include "oarlock/operators/composite.h"

namespace oarlock {

// Traces `definition` on the types of each use. Empty if that is.
CompositeInfo::Expander ExpanderOf(Definition definition);

// Gives the outputs of a composite the dtypes and dims of its definition's.
void SetTypesByDefinition(const OpContext& ctx);

// Null if the use has no input.
const Tensor* FirstInputOf(const OpContext& ctx);

}  // namespace oarlock

#endif  // OARLOCK_OPERATORS_CUSTOM_DEFINITIONS_H_
