#ifndef OARLOCK_FRAMEWORK_RUNTIME_FEEDS_H_
#define OARLOCK_FRAMEWORK_RUNTIME_FEEDS_H_

#include <span>

#include "oarlock/framework/program.h"
#include "oarlock/framework/scope.h"

namespace oarlock {

Error NotFedError(const VarDesc& input);

// The tensor of `scope` for `input`. Throws if there is none.
const Tensor& FindFeed(const VarDesc& input, const Scope& scope);

// Throws unless each feed is what its input declares, and dimensions of one
// name agree and are within their bounds.
void CheckFeeds(std::span<const VarDesc> inputs,
                std::span<const Tensor* const> feeds);

// For a container that has passed CheckFeeds().
void CheckItemsOfFeed(const VarDesc& input, const Tensor& feed);

}  // namespace oarlock

#endif  // OARLOCK_FRAMEWORK_RUNTIME_FEEDS_H_
