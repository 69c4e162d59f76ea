#include "oarlock/platform/data_type.h"

#include <array>
#include <map>
#include <string>

#include "absl/strings/ascii.h"

namespace oarlock {
namespace {

struct NamedType {
  DataType dtype;
  std::string_view name;
};

#define OARLOCK_ROW(dtype, Type, name) NamedType{DataType::dtype, name},
constexpr std::array kNamedTypes = {
    OARLOCK_INTERNAL_FOR_EACH_DATA_TYPE(OARLOCK_ROW)};
#undef OARLOCK_ROW

const std::map<DataType, std::string>& ContainerNames() {
  static const auto* const names = [] {
    auto* all = new std::map<DataType, std::string>;
    for (const auto& [dtype, name] : kNamedTypes) {
      const std::string array = "array(" + std::string(name) + ")";
      (*all)[ArrayOf(dtype)] = array;
      (*all)[OptionalOf(dtype)] = "optional(" + std::string(name) + ")";
      (*all)[OptionalOf(ArrayOf(dtype))] = "optional(" + array + ")";
    }
    return all;
  }();
  return *names;
}

}  // namespace

std::string_view DataTypeName(DataType dtype) {
  if (IsContainer(dtype) && ContainerNames().contains(dtype)) {
    return ContainerNames().at(dtype);
  }
  for (const NamedType& type : kNamedTypes) {
    if (type.dtype == dtype) return type.name;
  }
  return "undefined";
}

std::optional<DataType> DataTypeFromName(std::string_view name) {
  const std::string lower = absl::AsciiStrToLower(std::string(name));
  for (const NamedType& type : kNamedTypes) {
    if (type.name == lower) return type.dtype;
  }
  return std::nullopt;
}

DataType DataTypeFromCode(int64_t code) {
  for (const NamedType& type : kNamedTypes) {
    if (static_cast<int64_t>(type.dtype) == code) return type.dtype;
  }
  throw errors::InvalidArgument("dtype code %d is none of %s", code,
                                kEveryType);
}

std::ostream& operator<<(std::ostream& out, DataType dtype) {
  return out << DataTypeName(dtype);
}

std::vector<DataType> DataTypeSet::ToVector() const {
  std::vector<DataType> dtypes;
  for (const NamedType& type : kNamedTypes) {
    if (contains(type.dtype)) dtypes.push_back(type.dtype);
  }
  return dtypes;
}

std::ostream& operator<<(std::ostream& out, DataTypeSet dtypes) {
  std::string_view separator;
  for (const DataType dtype : dtypes.ToVector()) {
    out << std::exchange(separator, ", ") << dtype;
  }
  return out;
}

}  // namespace oarlock
