#include "oarlock/formats/paddle/attributes.h"

#include <variant>
#include <vector>

namespace oarlock::formats {
namespace {

using wire::Attr;
using wire::Number;

Scalar ReadNumber(const Number& number, const std::string& name) {
  switch (number.type) {
    case Number::kBool:
      return number.bool_value;
    case Number::kLong:
      return number.long_value;
    case Number::kDouble:
      return number.double_value;
    case Number::kNone:
      break;
  }
  throw errors::Unimplemented("attribute '%s' is not a real number", name);
}

Number NumberOf(Scalar value) {
  if (value.dtype() == DataType::kBool) {
    return {.type = Number::kBool, .bool_value = value.To<bool>()};
  }
  // Paddle has no number above int64, so To() refuses one.
  if (value.dtype() != DataType::kFloat64) {
    return {.type = Number::kLong, .long_value = value.To<int64_t>()};
  }
  return {.type = Number::kDouble, .double_value = value.To<double>()};
}

Attr AttrOf(bool value) { return {.type = Attr::kBool, .bool_value = value}; }
Attr AttrOf(int value) { return {.type = Attr::kInt, .int_value = value}; }
Attr AttrOf(int64_t value) {
  return {.type = Attr::kLong, .long_value = value};
}
Attr AttrOf(float value) {
  return {.type = Attr::kFloat, .float_value = value};
}
Attr AttrOf(double value) {
  return {.type = Attr::kDouble, .double_value = value};
}
Attr AttrOf(Scalar value) {
  return {.type = Attr::kNumber, .number = NumberOf(value)};
}
Attr AttrOf(const std::string& value) {
  return {.type = Attr::kString, .string_value = value};
}
Attr AttrOf(const std::vector<bool>& list) {
  return {.type = Attr::kBools, .bools = list};
}
Attr AttrOf(const std::vector<int>& list) {
  return {.type = Attr::kInts, .ints = list};
}
Attr AttrOf(const std::vector<int64_t>& list) {
  return {.type = Attr::kLongs, .longs = list};
}
Attr AttrOf(const std::vector<float>& list) {
  return {.type = Attr::kFloats, .floats = list};
}
Attr AttrOf(const std::vector<double>& list) {
  return {.type = Attr::kDoubles, .doubles = list};
}
Attr AttrOf(const std::vector<Scalar>& list) {
  Attr attr{.type = Attr::kNumbers};
  for (const Scalar item : list) attr.numbers.push_back(NumberOf(item));
  return attr;
}
Attr AttrOf(const std::vector<std::string>& list) {
  return {.type = Attr::kStrings, .strings = list};
}

}  // namespace

Attribute ReadAttribute(const Attr& attr) {
  switch (attr.type) {
    case Attr::kBool:
      return attr.bool_value.value_or(false);
    case Attr::kInt:
      return attr.int_value.value_or(0);
    case Attr::kLong:
      return attr.long_value.value_or(0);
    case Attr::kFloat:
      return attr.float_value.value_or(0);
    case Attr::kDouble:
      return attr.double_value.value_or(0);
    case Attr::kNumber:
      return ReadNumber(attr.number.value_or(Number()), attr.name);
    case Attr::kString:
      return attr.string_value.value_or("");
    case Attr::kBools:
      return attr.bools;
    case Attr::kInts:
      return attr.ints;
    case Attr::kLongs:
      return attr.longs;
    case Attr::kFloats:
      return attr.floats;
    case Attr::kDoubles:
      return attr.doubles;
    case Attr::kStrings:
      return attr.strings;
    case Attr::kNumbers: {
      std::vector<Scalar> list;
      for (const Number& item : attr.numbers) {
        list.push_back(ReadNumber(item, attr.name));
      }
      return list;
    }
    case Attr::kBlock:
      break;
    case Attr::kVar:
    case Attr::kVars:
      throw errors::Unimplemented(
          "attribute '%s' takes its value from a variable, which is not "
          "supported",
          attr.name);
  }
  throw errors::Unimplemented(
      "attribute '%s' is of Paddle's type %d, which is not supported",
      attr.name, attr.type);
}

Attr WriteAttribute(const std::string& name, const Attribute& value) {
  Attr attr =
      std::visit([](const auto& held) { return AttrOf(held); }, value.value());
  attr.name = name;
  return attr;
}

}  // namespace oarlock::formats
