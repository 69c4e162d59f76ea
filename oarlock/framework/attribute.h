#ifndef OARLOCK_FRAMEWORK_ATTRIBUTE_H_
#define OARLOCK_FRAMEWORK_ATTRIBUTE_H_

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <iosfwd>
#include <map>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "oarlock/platform/data_type.h"
#include "oarlock/platform/scalar.h"

namespace oarlock {

// The value of an operator's attribute. A program may give any type that
// converts by value to the one that the operator declares.
class Attribute {
 public:
  using Variant =
      std::variant<bool, int, int64_t, float, double, Scalar, std::string,
                   std::vector<bool>, std::vector<int>, std::vector<int64_t>,
                   std::vector<float>, std::vector<double>, std::vector<Scalar>,
                   std::vector<std::string>>;

  // Out of line, since a variant this wide is slow to compile.
  Attribute();
  Attribute(const Attribute& other);
  Attribute(Attribute&& other) noexcept;
  Attribute& operator=(const Attribute& other);
  Attribute& operator=(Attribute&& other) noexcept;
  ~Attribute();

  // NOLINTBEGIN(google-explicit-constructor): attributes are written as values.
  Attribute(bool value);
  Attribute(int value);
  Attribute(int64_t value);
  Attribute(float value);
  Attribute(double value);
  Attribute(Scalar value);
  Attribute(std::string value);
  Attribute(const char* value);
  Attribute(std::vector<bool> value);
  Attribute(std::vector<int> value);
  Attribute(std::vector<int64_t> value);
  Attribute(std::vector<float> value);
  Attribute(std::vector<double> value);
  Attribute(std::vector<Scalar> value);
  Attribute(std::vector<std::string> value);
  Attribute(std::initializer_list<Scalar> value);
  // Holds the dtype's code, as an int.
  Attribute(DataType value);
  // NOLINTEND(google-explicit-constructor)

  const Variant& value() const { return value_; }

  // Throws unless it holds exactly a T.
  template <typename T>
  const T& Get() const {
    const T* held = std::get_if<T>(&value_);
    if (held == nullptr) ThrowWrongType(Attribute(T()));
    return *held;
  }

  // The same value in the type of `model`. Floats may round; nothing else may
  // change, so 2.5 is no int. One value stands for a list of one.
  Attribute ConvertedLike(const Attribute& model) const;

  // Such as "int", "scalar" or "float[]".
  std::string_view TypeName() const;
  // As a text program spells it.
  std::string ToString() const;

  // The same type and the same value, as Scalar compares.
  friend bool operator==(const Attribute& a, const Attribute& b);

 private:
  [[noreturn]] void ThrowWrongType(const Attribute& requested) const;

  Variant value_;
};

namespace internal {

template <typename T, typename... Held>
consteval bool IsOneOf(const std::variant<Held...>* /*variant*/) {
  return (std::is_same_v<T, Held> || ...);
}
template <typename T>
inline constexpr bool kIsAttributeType =
    IsOneOf<T>(static_cast<const Attribute::Variant*>(nullptr));

// Its parameter is no type, so that a kernel template's mistake is told once.
template <bool kIsValid>
constexpr void CheckAttributeType() {
  static_assert(
      kIsValid,
      "an attribute is a bool, int, int64_t, float, double, Scalar or "
      "std::string, or a std::vector of one of those; for a value of "
      "a kernel's T, declare a Scalar and read it with To<T>()");
}

// An attribute of type T, to stand for that type.
template <typename T>
Attribute ModelOf(const T& value = T()) {
  CheckAttributeType<kIsAttributeType<T>>();
  if constexpr (kIsAttributeType<T>) {
    return value;
  } else {
    return {};
  }
}

}  // namespace internal

std::ostream& operator<<(std::ostream& out, const Attribute& attribute);

using AttributeMap = std::map<std::string, Attribute, std::less<>>;

}  // namespace oarlock

#endif  // OARLOCK_FRAMEWORK_ATTRIBUTE_H_
