// Integers that a program gives either as attributes or in tensors: shapes,
// axes and bounds.

#ifndef OARLOCK_OPERATORS_COMMON_INTEGER_ARGUMENTS_H_
#define OARLOCK_OPERATORS_COMMON_INTEGER_ARGUMENTS_H_

#include <optional>
#include <string_view>
#include <vector>

#include "oarlock/operators/shape_rules.h"  // IWYU pragma: export
#include "oarlock/platform/same_size.h"     // IWYU pragma: export

namespace oarlock {

using IntList = std::vector<SymbolicInt>;

// Declares an optional input of integers on which an output's shape depends.
SlotBuilder AddShapeInput(OpProtoAndCheckerMaker* maker, std::string_view slot,
                          std::string_view comment);

// A list given as one tensor, else as a list of one-element tensors, else as an
// attribute.
struct IntListArgument {
  // `meaning` is a phrase such as "the shape".
  void Declare(OpProtoAndCheckerMaker* maker, std::string_view meaning,
               const std::vector<int64_t>& by_default = {}) const;

  // Returns nullopt if not even the list's length is known yet.
  std::optional<IntList> Read(const InferShapeContext& ctx) const;
  // In Prepare(), every value is known.
  IntList Read(const ExecutionContext& ctx) const;

  // Empty if the operator has no such slot.
  std::string_view tensor;
  std::string_view list;
  std::string_view attribute;
  bool list_comes_first = false;
};

// Input AxisTensor, else attribute `axis`, as an axis of `dims`.
void DeclareAxis(OpProtoAndCheckerMaker* maker, std::string_view comment);
std::optional<int> ReadAxis(const InferShapeContext& ctx, const DDim& dims);
int ReadAxis(const ExecutionContext& ctx, const DDim& dims);

// The one integer in `slot`, if that is given, or else in the attribute.
SymbolicInt IntArgument(const InferShapeContext& ctx, std::string_view slot,
                        std::string_view attribute);
int64_t IntArgument(const ExecutionContext& ctx, std::string_view slot,
                    std::string_view attribute);
// Declares such a slot.
void DeclareIntInput(OpProtoAndCheckerMaker* maker, std::string_view slot,
                     std::string_view attribute);

// Whether there is a list, and every value in it is known.
bool AllKnown(const std::optional<IntList>& list);

// Passes known integer values from `input` to Out, which has the same elements.
void ForwardInts(const InferShapeContext& ctx, std::string_view input);

}  // namespace oarlock

#endif  // OARLOCK_OPERATORS_COMMON_INTEGER_ARGUMENTS_H_
