#include "oarlock/framework/attribute.h"

#include <array>

#include "absl/strings/escaping.h"
#include "oarlock/platform/text.h"

namespace oarlock {
namespace {

template <typename T>
constexpr bool kIsList = false;
template <typename T>
constexpr bool kIsList<std::vector<T>> = true;

// One element of any attribute.
using Item = std::variant<Scalar, std::string>;

std::vector<Item> Items(const Attribute& attribute) {
  return std::visit(
      []<typename T>(const T& held) {
        std::vector<Item> items;
        if constexpr (kIsList<T>) {
          items.reserve(held.size());
          for (const auto& item : held) items.emplace_back(item);
        } else {
          items.emplace_back(held);
        }
        return items;
      },
      attribute.value());
}

bool IsList(const Attribute& attribute) {
  return attribute.TypeName().ends_with("[]");
}

// Leaves `out` alone, and returns false, if the value would change.
template <typename T>
bool Convert(const Item& item, T* out) {
  using Held = std::conditional_t<std::is_same_v<T, std::string>, T, Scalar>;
  const Held* held = std::get_if<Held>(&item);
  if (held == nullptr) return false;
  if constexpr (std::is_same_v<T, Held>) {
    *out = *held;
  } else {
    if (!held->FitsIn(kDataTypeOf<T>)) return false;
    const T value = held->template To<T>();
    if (std::is_integral_v<T> &&
        static_cast<double>(value) != held->template To<double>()) {
      return false;
    }
    *out = value;
  }
  return true;
}

std::string ItemText(const std::string& text) {
  return '"' + absl::Utf8SafeCEscape(text) + '"';
}
std::string ItemText(float value) { return ShortestText(value); }
template <typename T>
std::string ItemText(const T& value) {
  return Scalar(value).ToString();
}

}  // namespace

Attribute::Attribute() = default;
Attribute::Attribute(const Attribute& other) = default;
Attribute::Attribute(Attribute&& other) noexcept = default;
Attribute& Attribute::operator=(const Attribute& other) = default;
Attribute& Attribute::operator=(Attribute&& other) noexcept = default;
Attribute::~Attribute() = default;

Attribute::Attribute(bool value) : value_(value) {}
Attribute::Attribute(int value) : value_(value) {}
Attribute::Attribute(int64_t value) : value_(value) {}
Attribute::Attribute(float value) : value_(value) {}
Attribute::Attribute(double value) : value_(value) {}
Attribute::Attribute(Scalar value) : value_(value) {}
Attribute::Attribute(std::string value) : value_(std::move(value)) {}
Attribute::Attribute(const char* value) : value_(std::string(value)) {}
Attribute::Attribute(std::vector<bool> value) : value_(std::move(value)) {}
Attribute::Attribute(std::vector<int> value) : value_(std::move(value)) {}
Attribute::Attribute(std::vector<int64_t> value) : value_(std::move(value)) {}
Attribute::Attribute(std::vector<float> value) : value_(std::move(value)) {}
Attribute::Attribute(std::vector<double> value) : value_(std::move(value)) {}
Attribute::Attribute(std::vector<Scalar> value) : value_(std::move(value)) {}
Attribute::Attribute(std::vector<std::string> value)
    : value_(std::move(value)) {}
Attribute::Attribute(std::initializer_list<Scalar> value)
    : value_(std::vector<Scalar>(value)) {}
Attribute::Attribute(DataType value) : value_(static_cast<int>(value)) {}

Attribute Attribute::ConvertedLike(const Attribute& model) const {
  if (value_.index() == model.value_.index()) return *this;
  const std::vector<Item> items = Items(*this);
  const auto check = [&](bool converted) {
    OARLOCK_ENFORCE(converted,
                    errors::InvalidArgument("expected %s, got %s",
                                            model.TypeName(), *this));
  };
  return std::visit(
      [&]<typename T>(const T&) {
        T result{};
        if constexpr (kIsList<T>) {
          for (const Item& item : items) {
            typename T::value_type element{};
            check(Convert(item, &element));
            result.push_back(std::move(element));
          }
        } else {
          check(!IsList(*this) && Convert(items.front(), &result));
        }
        return Attribute(std::move(result));
      },
      model.value_);
}

std::string_view Attribute::TypeName() const {
  static constexpr std::array<std::string_view, std::variant_size_v<Variant>>
      kNames = {"bool",    "int",      "int64",    "float",   "double",
                "scalar",  "string",   "bool[]",   "int[]",   "int64[]",
                "float[]", "double[]", "scalar[]", "string[]"};
  return kNames[value_.index()];
}

std::string Attribute::ToString() const {
  return std::visit(
      []<typename T>(const T& held) {
        if constexpr (kIsList<T>) {
          std::string text = "[";
          for (const auto& item : held) {
            if (text.size() > 1) text += ", ";
            text += ItemText(item);
          }
          return text + "]";
        } else {
          return ItemText(held);
        }
      },
      value_);
}

void Attribute::ThrowWrongType(const Attribute& requested) const {
  throw errors::InvalidArgument("an attribute of type %s was read as %s",
                                TypeName(), requested.TypeName());
}

bool operator==(const Attribute& a, const Attribute& b) {
  return a.value_.index() == b.value_.index() && Items(a) == Items(b);
}

std::ostream& operator<<(std::ostream& out, const Attribute& attribute) {
  return out << attribute.ToString();
}

}  // namespace oarlock
