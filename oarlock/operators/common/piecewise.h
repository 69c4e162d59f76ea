// The activation operators that a product can absorb.

#ifndef OARLOCK_OPERATORS_COMMON_PIECEWISE_H_
#define OARLOCK_OPERATORS_COMMON_PIECEWISE_H_

#include <functional>
#include <optional>
#include <string_view>

#include "oarlock/framework/op_registry.h"
#include "oarlock/kernels/activation.h"

namespace oarlock {

// What operator `type` computes, given its float attributes, if it is one.
std::optional<kernels::Activation> AsActivation(
    std::string_view type, const std::function<float(const char*)>& attr);

// The attribute of the operators that have absorbed one.
void AddActivationAttr(OpProtoAndCheckerMaker& maker, std::string_view name);
Attribute ToAttribute(const kernels::Activation& activation);
kernels::Activation ToActivation(const Attribute& attribute);

}  // namespace oarlock

#endif  // OARLOCK_OPERATORS_COMMON_PIECEWISE_H_
