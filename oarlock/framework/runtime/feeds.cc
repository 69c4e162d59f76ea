#include "oarlock/framework/runtime/feeds.h"

#include <map>
#include <string_view>

namespace oarlock {
namespace {

struct NamedSize {
  int64_t size;
  std::string_view input;
};
using NamedSizes = std::map<std::string_view, NamedSize>;

void CheckNamedDim(Dim dim, int64_t size, std::string_view input,
                   NamedSizes* seen) {
  OARLOCK_ENFORCE(size >= dim.min(),
                  errors::InvalidArgument(
                      "input '%s' has %s = %d, but it must be at least %d",
                      input, dim, size, dim.min()));
  OARLOCK_ENFORCE(size <= dim.max(),
                  errors::InvalidArgument(
                      "input '%s' has %s = %d, but it must be at most %d",
                      input, dim, size, dim.max()));
  const NamedSize& first =
      seen->try_emplace(dim.name(), NamedSize{size, input}).first->second;
  OARLOCK_ENFORCE_EQ(size, first.size,
                     errors::InvalidArgument(
                         "input '%s' has %s = %d, but input '%s' has %s = %d",
                         input, dim, size, first.input, dim, first.size));
}

// `dims` start with the number of items.
void CheckItems(const VarDesc& input, const DDim& dims,
                const Tensor& container) {
  if (dims.empty()) return;
  const DDim common = dims.Slice(1, dims.size());

  for (const Tensor& item : container.items()) {
    if (IsContainer(item.dtype())) {
      CheckItems(input, common, item);
    } else {
      OARLOCK_ENFORCE(
          Compatible(common, item.dims()),
          errors::InvalidArgument(
              "input '%s' must be %s%s, but was fed an item of shape %s",
              input.name, input.dtype, input.dims, item.dims()));
    }
  }
  OARLOCK_ENFORCE(Compatible(dims[0], container.numel()),
                  errors::InvalidArgument(
                      "input '%s' must be %s%s, but was fed %d items",
                      input.name, input.dtype, input.dims, container.numel()));
}

void CheckFeed(const VarDesc& input, const Tensor& feed, NamedSizes* seen) {
  OARLOCK_ENFORCE(
      feed.IsInitialized() && feed.layout() == DataLayout::kNCHW,
      errors::InvalidArgument(
          "input '%s' must be fed a row-major tensor with memory", input.name));
  const auto mismatch = [&] {
    return errors::InvalidArgument("input '%s' must be %s%s, but was fed %s%s",
                                   input.name, input.dtype, input.dims,
                                   feed.dtype(), feed.dims());
  };
  OARLOCK_ENFORCE(feed.dtype() == input.dtype, mismatch());
  OARLOCK_ENFORCE_GE(feed.lod().size(), input.lod_level,
                     errors::InvalidArgument(
                         "input '%s' must have %d LoD levels, but was fed %d",
                         input.name, input.lod_level, feed.lod().size()));
  if (!input.dims.has_rank() || IsContainer(input.dtype)) return;
  OARLOCK_ENFORCE(feed.dims().size() == input.dims.size(), mismatch());
  for (int axis = 0; axis < input.dims.size(); ++axis) {
    const Dim dim = input.dims[axis];
    const int64_t size = feed.dims()[axis];
    if (dim.is_named()) CheckNamedDim(dim, size, input.name, seen);
    OARLOCK_ENFORCE(!dim.is_known() || dim == size, mismatch());
  }
}

}  // namespace

Error NotFedError(const VarDesc& input) {
  if (input.persistable) {
    return errors::NotFound(
        "parameter '%s' has no value: the program came "
        "without its weights, and it was not fed",
        input.name);
  }
  return errors::NotFound("input '%s' (%s%s) was not fed", input.name,
                          input.dtype, input.dims);
}

const Tensor& FindFeed(const VarDesc& input, const Scope& scope) {
  const Tensor* feed = scope.FindVar(input.name);
  OARLOCK_ENFORCE_NOT_NULL(feed, NotFedError(input));
  return *feed;
}

void CheckFeeds(std::span<const VarDesc> inputs,
                std::span<const Tensor* const> feeds) {
  NamedSizes seen;
  for (size_t i = 0; i < inputs.size(); ++i) {
    CheckFeed(inputs[i], *feeds[i], &seen);
  }
}

void CheckItemsOfFeed(const VarDesc& input, const Tensor& feed) {
  CheckItems(input, input.dims, feed);
}

}  // namespace oarlock
