// The functions behind the macros of composite.h.

#include <string>

#include "absl/strings/str_cat.h"
#include "oarlock/framework/registry/registration.h"
#include "oarlock/operators/custom/definitions.h"

namespace oarlock::internal {
namespace {

Definition CountingInputs(const TraceableFunction& function) {
  if (!function.call) return {};
  return [function](const OpContext& ctx, const std::vector<Expr>& inputs) {
    OARLOCK_ENFORCE_EQ(inputs.size(), function.inputs,
                       errors::InvalidArgument(
                           "it has %d inputs, but a function of it takes %d",
                           inputs.size(), function.inputs));
    return function.call(ctx, inputs);
  };
}

}  // namespace

bool AddComposite(std::string_view type, std::string_view comment,
                  const TraceableFunction& definition,
                  const TraceableFunction& replacement,
                  SourceLine where) noexcept {
  const auto declare = [&](OpProtoAndCheckerMaker& maker) {
    for (size_t i = 0; i < definition.inputs; ++i) {
      maker.AddInput(
          i < 3 ? std::string(1, "XYZ"[i]) : absl::StrCat("X", i + 1),
          "An operand.");
    }
    for (size_t i = 0; i < definition.outputs; ++i) {
      maker.AddOutput(i == 0 ? "Out" : absl::StrCat("Out", i + 1), "A result.");
    }
    maker.AddComment(comment);
  };
  return AddCustomOp({.type = std::string(type),
                      .declare = declare,
                      .definition = CountingInputs(definition),
                      .replacement = CountingInputs(replacement)},
                     where);
}

bool AddDefinition(std::string_view type, const TraceableFunction& definition,
                   SourceLine where) noexcept {
  return Record(type, CompositeInfo{ExpanderOf(CountingInputs(definition))},
                where);
}

}  // namespace oarlock::internal
