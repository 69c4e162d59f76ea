#include "python/bindings/values.h"

#include <string>
#include <vector>

#include "nanobind/stl/string.h"
#include "nanobind/stl/string_view.h"
#include "nanobind/stl/vector.h"
#include "oarlock/platform/text.h"

namespace oarlock::python {
namespace {

nb::object Item(const std::string& text) { return nb::cast(text); }

nb::object Item(const Scalar& number) {
  switch (number.dtype()) {
    case DataType::kBool:
      return nb::bool_(number.To<bool>());
    case DataType::kInt64:
      return nb::int_(number.To<int64_t>());
    case DataType::kUInt64:
      return nb::int_(number.To<uint64_t>());
    default:
      return nb::float_(number.To<double>());
  }
}

// 0.2, not the 0.20000000298 that widening gives.
template <std::same_as<float> T>
nb::object Item(T number) {
  return Item(Scalar::Parse(ShortestText(number)));
}

template <typename T>
nb::object Item(const std::vector<T>& items) {
  nb::list list;
  for (const T& item : items) list.append(Item(item));
  return list;
}

}  // namespace

Scalar ToScalar(nb::handle number) {
  if (nb::isinstance<nb::bool_>(number)) return nb::cast<bool>(number);
  if (nb::isinstance<nb::float_>(number)) return nb::cast<double>(number);
  if (!nb::isinstance<nb::int_>(number)) {
    throw nb::type_error(
        nb::str("expected a number, got {!r}").format(number).c_str());
  }
  int64_t integer = 0;
  if (uint64_t large = 0; nb::try_cast(number, large)) return large;
  OARLOCK_ENFORCE(
      nb::try_cast(number, integer),
      errors::OutOfRange("%s does not fit in int64", nb::repr(number).c_str()));
  return integer;
}

bool IsNumber(nb::handle value) {
  return PyFloat_CheckExact(value.ptr()) || PyLong_CheckExact(value.ptr()) ||
         PyBool_Check(value.ptr());
}

Attribute ToAttribute(nb::handle value) {
  if (nb::isinstance<nb::str>(value)) return nb::cast<std::string>(value);
  if (!nb::isinstance<nb::list>(value) && !nb::isinstance<nb::tuple>(value)) {
    return ToScalar(value);
  }
  std::vector<std::string> texts;
  if (nb::try_cast(value, texts)) return texts;
  std::vector<Scalar> numbers;
  for (const nb::handle item : value) numbers.push_back(ToScalar(item));
  return numbers;
}

AttributeMap ToAttributes(const nb::dict& attributes) {
  AttributeMap converted;
  for (const auto& [name, value] : attributes) {
    converted.emplace(nb::cast<std::string>(name), ToAttribute(value));
  }
  return converted;
}

nb::object ToPython(const Attribute& attribute) {
  return std::visit([](const auto& held) { return Item(held); },
                    attribute.value());
}

DataType ToDataType(std::string_view name) {
  return DataTypeFromName(name).value_or(DataType::kUndefined);
}

DataTypeSet ToDataTypes(nb::handle names) {
  DataTypeSet dtypes;
  for (const nb::handle name : names) {
    dtypes = dtypes | DataTypeSet{ToDataType(nb::cast<std::string_view>(name))};
  }
  return dtypes;
}

nb::list NamesOf(DataTypeSet dtypes) {
  nb::list names;
  for (const DataType dtype : dtypes.ToVector()) {
    names.append(DataTypeName(dtype));
  }
  return names;
}

DDim ToDims(nb::handle shape) {
  if (shape.is_none()) return DDim::UnknownRank();
  DDim dims;
  for (const nb::handle size : shape) {
    if (nb::isinstance<nb::str>(size)) {
      dims.push_back(Dim::Named(nb::cast<std::string_view>(size)));
    } else {
      dims.push_back(size.is_none() ? Dim()
                                    : Dim(ToScalar(size).To<int64_t>()));
    }
  }
  return dims;
}

nb::object ToPython(const DDim& dims) {
  if (!dims.has_rank()) return nb::none();
  nb::list sizes;
  for (const Dim dim : dims) {
    if (dim.is_known()) {
      sizes.append(int64_t{dim});
    } else {
      sizes.append(dim.is_named() ? nb::cast(dim.name()) : nb::none());
    }
  }
  return nb::tuple(sizes);
}

}  // namespace oarlock::python
