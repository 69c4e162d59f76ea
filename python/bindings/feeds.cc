#include "python/bindings/feeds.h"

#include <utility>

#include "nanobind/stl/string.h"
#include "nanobind/stl/string_view.h"
#include "nanobind/stl/vector.h"
#include "oarlock/framework/runtime/feeds.h"

namespace oarlock::python {
namespace {

BorrowedTensor BorrowFeed(const VarDesc& input, nb::handle array);

// From a list of items, or from an optional's item or None. It copies them,
// since an output may share them.
Tensor ContainerFeed(const VarDesc& input, nb::handle value) {
  const VarDesc each = {input.name, ItemType(input.dtype)};
  std::vector<Tensor> items;
  const auto add = [&](nb::handle item) {
    items.push_back(BorrowFeed(each, item).tensor.CopyTo(CPUPlace()));
  };
  if (IsOptional(input.dtype)) {
    if (!value.is_none()) add(value);
  } else if (nb::isinstance<nb::list>(value) ||
             nb::isinstance<nb::tuple>(value)) {
    for (const nb::handle item : value) add(item);
  } else {
    throw nb::type_error(nb::str("input '{}' must be a list of arrays, not {}")
                             .format(input.name, nb::inst_name(value))
                             .c_str());
  }
  return Tensor::FromItems(input.dtype, items);
}

BorrowedTensor BorrowFeed(const VarDesc& input, nb::handle array) {
  if (IsContainer(input.dtype)) return {{}, ContainerFeed(input, array)};
  BorrowedTensor feed;
  try {
    feed = Borrow(array, input.dtype);
  } catch (const Error& error) {
    throw error.In("input '" + input.name + "'");
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_TypeError)) throw;
    throw nb::type_error(
        nb::str("input '{}' must be {}, but {}")
            .format(input.name, DataTypeName(input.dtype), error.value())
            .c_str());
  }
  if (feed.tensor.dtype() != input.dtype) {
    throw nb::type_error(
        nb::str("input '{0}' must be {1}, but was fed {2}; convert it first, "
                "as with array.astype('{1}')")
            .format(input.name, DataTypeName(input.dtype),
                    DataTypeName(feed.tensor.dtype()))
            .c_str());
  }
  return feed;
}

LoD ToLoD(nb::handle levels) {
  LoD lod;
  OARLOCK_ENFORCE(
      nb::try_cast(levels, lod),
      errors::InvalidArgument("a LoD is a list of lists of offsets, not %s",
                              nb::repr(levels).c_str()));
  return lod;
}

}  // namespace

FeedReader::FeedReader(std::vector<VarDesc> inputs)
    : inputs_(std::move(inputs)) {
  for (const VarDesc& input : inputs_) {
    const nb::object name = nb::cast(input.name);
    names_.append(name);
    known_names_.add(name);
  }
}

Feeds FeedReader::Read(const nb::dict& arrays, const nb::dict& lods) const {
  CheckNames(arrays);
  CheckNames(lods);
  Feeds feeds;
  feeds.memory.reserve(inputs_.size());
  feeds.tensors.reserve(inputs_.size());
  for (const VarDesc& input : inputs_) {
    const nb::object name = names_[feeds.tensors.size()];
    if (!arrays.contains(name)) {
      const bool is_excused = excused_.contains(input.name);
      OARLOCK_ENFORCE(is_excused || IsOptional(input.dtype),
                      NotFedError(input));
      feeds.tensors.push_back(is_excused ? Tensor()
                                         : Tensor::FromItems(input.dtype, {}));
      continue;
    }
    BorrowedTensor feed = BorrowFeed(input, arrays[name]);
    if (lods.contains(name)) feed.tensor.set_lod(ToLoD(lods[name]));
    feeds.memory.push_back(std::move(feed.memory));
    feeds.tensors.push_back(std::move(feed.tensor));
  }
  return feeds;
}

void FeedReader::CheckNames(const nb::dict& given) const {
  for (const auto& [name, value] : given) {
    OARLOCK_ENFORCE(
        known_names_.contains(name),
        errors::NotFound("the program has no input %s; it has %s",
                         nb::repr(name).c_str(), nb::repr(names_).c_str()));
  }
}

}  // namespace oarlock::python
