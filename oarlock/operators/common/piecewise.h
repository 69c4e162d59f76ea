// The activation operators that can be fused into a convolution or a matmul.

#ifndef OARLOCK_OPERATORS_COMMON_PIECEWISE_H_
#define OARLOCK_OPERATORS_COMMON_PIECEWISE_H_

#include <functional>
#include <optional>
#include <string_view>

#include "oarlock/framework/op_registry.h"
#include "oarlock/kernels/activation.h"

namespace oarlock {

// Returns what operator `type` computes, if it is such an activation.
std::optional<kernels::Activation> AsActivation(
    std::string_view type, const std::function<float(const char*)>& attr);

// Declares the attribute in which a fused operator holds its activation.
void AddActivationAttr(OpProtoAndCheckerMaker& maker, std::string_view name);
Attribute ToAttribute(const kernels::Activation& activation);
kernels::Activation ToActivation(const Attribute& attribute);

}  // namespace oarlock

#endif  // OARLOCK_OPERATORS_COMMON_PIECEWISE_H_
