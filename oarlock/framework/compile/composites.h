// A composite is an operator that is defined in terms of others. Wherever it
// has no kernel, or no grad maker, its definition takes its place.

#ifndef OARLOCK_FRAMEWORK_COMPILE_COMPOSITES_H_
#define OARLOCK_FRAMEWORK_COMPILE_COMPOSITES_H_

#include <functional>
#include <optional>
#include <string_view>

#include "oarlock/framework/ir/graph.h"

namespace oarlock {

// With a composite's name, the note on what a pass has put where its definition
// was spelt out.
inline constexpr std::string_view kMatchNote = "matched the pattern of ";

// Calls `expander` for one use of a composite. It stops a definition that uses
// its own operator.
Program Expand(const CompositeInfo::Expander& expander, const OpContext& use);
Program Expand(const CompositeInfo::Expander& expander, const Graph& graph,
               const Node& node);

// Whether `node`, a composite, has a kernel that can run it at `place`.
bool HasKernelAt(Place place, const Graph& graph, const Node& node);

// Gives what to put in a composite's place, or null to leave it.
using InliningRule =
    std::function<const CompositeInfo::Expander*(const Graph&, const Node&)>;

// Leaves the composites that have a kernel for `place`.
InliningRule InliningToRun(Place place, bool optimize);
// Takes every definition.
InliningRule InliningAll();
// Leaves those that have a grad maker.
InliningRule InliningToDifferentiate();

// The graph's program with its composites inlined, and those inside them too.
// Results keep their names. Nullopt if there is nothing to inline.
std::optional<Program> InlineComposites(const Graph& graph,
                                        const InliningRule& rule);

}  // namespace oarlock

#endif  // OARLOCK_FRAMEWORK_COMPILE_COMPOSITES_H_
