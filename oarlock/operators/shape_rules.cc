#include "oarlock/operators/shape_rules.h"

#include <algorithm>

#include "oarlock/platform/same_size.h"

namespace oarlock {
namespace {

// nullopt if no run can broadcast the two.
std::optional<Dim> BroadcastDim(Dim a, Dim b) {
  if (a == 1) return b;
  if (b == 1) return a;
  const auto may_be_one = [](Dim dim) { return Compatible(dim, 1); };
  if (!Compatible(a, b) && !may_be_one(a) && !may_be_one(b)) {
    return std::nullopt;
  }
  // A size that cannot be 1 is the result, whatever the other turns out to be.
  if (!may_be_one(a)) return may_be_one(b) ? a : Merge(a, b);
  if (!may_be_one(b)) return b;
  return SameSize(a, b) ? a : Dim();
}

}  // namespace

DDim BroadcastDims(const DDim& a, const DDim& b) {
  const auto from_end = [](const DDim& dims, int distance) {
    return distance <= dims.size() ? dims[dims.size() - distance] : Dim(1);
  };
  DDim dims;
  for (int i = std::max(a.size(), b.size()); i > 0; --i) {
    const std::optional<Dim> dim = BroadcastDim(from_end(a, i), from_end(b, i));
    OARLOCK_ENFORCE(dim, errors::InvalidArgument(
                             "shapes %s and %s do not broadcast", a, b));
    dims.push_back(*dim);
  }
  return dims;
}

DDim MatchInputDim(const InferShapeContext& ctx, std::string_view slot,
                   const DDim& expected) {
  DDim dims = ctx.GetInputDim(slot);
  OARLOCK_ENFORCE(
      Compatible(dims, expected),
      errors::InvalidArgument("input %s must have shape %s, but has %s", slot,
                              expected, dims));
  for (int axis = 0; axis < expected.size(); ++axis) {
    dims[axis] = Merge(dims[axis], expected[axis]);
  }
  return dims;
}

void CheckOneElement(const InferShapeContext& ctx, std::string_view slot) {
  for (const DDim& dims : ctx.GetInputsDim(slot)) {
    for (const Dim dim : dims) {
      OARLOCK_ENFORCE(
          Compatible(dim, 1),
          errors::InvalidArgument(
              "input %s must have one element, but has shape %s", slot, dims));
    }
  }
}

SymbolicInt ReadInt(const InferShapeContext& ctx, std::string_view slot) {
  CheckOneElement(ctx, slot);
  const auto ints = ctx.GetInputInts(slot);
  return ints ? ints->front() : SymbolicInt();
}

Dim ReadSize(const InferShapeContext& ctx, std::string_view slot) {
  const SymbolicInt size = ReadInt(ctx, slot);
  OARLOCK_ENFORCE_GE(
      size.value().value_or(0), 0,
      errors::InvalidArgument("input %s is a size, but is negative: %d", slot,
                              *size.value()));
  return size.dim();
}

DDim ShapeOf(const std::optional<std::vector<SymbolicInt>>& sizes) {
  if (!sizes) return DDim::UnknownRank();
  DDim dims;
  for (const SymbolicInt& size : *sizes) {
    OARLOCK_ENFORCE_GE(
        size.value().value_or(0), 0,
        errors::InvalidArgument("dimension %d of the shape is negative: %d",
                                dims.size(), *size.value()));
    dims.push_back(size.dim());
  }
  return dims;
}

}  // namespace oarlock
