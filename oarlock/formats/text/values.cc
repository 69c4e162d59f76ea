#include "oarlock/formats/text/values.h"

#include <cmath>
#include <variant>
#include <vector>

#include "absl/strings/str_join.h"
#include "oarlock/formats/files/quoting.h"
#include "oarlock/formats/text/types.h"
#include "oarlock/platform/text.h"

namespace oarlock::formats {
namespace {

constexpr std::string_view kValue = "a number, a \"string\" or a list";

Attribute ParseList(Lexer& lexer) {
  std::vector<Scalar> numbers;
  std::vector<std::string> strings;
  lexer.ExpectList("[]", [&] {
    if (numbers.empty() && lexer.Peek().kind == Token::kString) {
      strings.push_back(lexer.Take().text);
    } else {
      if (!strings.empty()) lexer.ThrowExpected("a \"string\"");
      numbers.push_back(lexer.ExpectScalar("a number"));
    }
  });
  if (strings.empty()) return numbers;
  return strings;
}

Attribute ParseValue(Lexer& lexer, const AttrSchema* attr) {
  const Token& next = lexer.Peek();
  // An operator ported from Fluid may hold its dtype in a plain int.
  const bool takes_code = attr == nullptr || attr->model.TypeName() == "int";
  const bool is_dtype = attr != nullptr && !attr->type_var.empty();
  if (next.IsName() &&
      (is_dtype || (takes_code && DataTypeFromName(next.text)))) {
    return ParseDataType(lexer);
  }
  if (next.Is("[")) return ParseList(lexer);
  if (next.kind == Token::kString) return lexer.Take().text;
  return lexer.ExpectScalar(kValue);
}

std::string ValueText(const std::string& text) { return Quoted(text); }

std::string ValueText(Scalar value) {
  const auto real = value.To<double>();
  return std::isnan(real) && std::signbit(real) ? "-nan" : value.ToString();
}

// Numbers are parsed as doubles, so a float's shortest text is rounded twice,
// and can miss.
std::string ValueText(float value) {
  std::string text = ShortestText(value);
  return Scalar::Parse(text).To<float>() == value ? text
                                                  : ValueText(Scalar(value));
}

template <typename T>
std::string ValueText(const T& value) {
  if constexpr (std::is_convertible_v<T, Scalar>) {
    return ValueText(Scalar(value));
  } else {
    std::vector<std::string> items;
    for (const auto& item : value) items.push_back(ValueText(item));
    return "[" + absl::StrJoin(items, ", ") + "]";
  }
}

Scalar ParseElement(Lexer& lexer, DataType dtype) {
  const Token token = lexer.Peek();
  const Scalar value = lexer.ExpectScalar("a number");
  // Floats round, but 2.5 is no integer, and 2 no bool.
  const auto real = value.To<double>();
  const bool is_exact =
      dtype == DataType::kBool
          ? real == 0 || real == 1
          : !(kEveryIntegerType | kFourBitTypes).contains(dtype) ||
                real == std::trunc(real);
  OARLOCK_ENFORCE(
      is_exact && value.FitsIn(dtype),
      errors::InvalidArgument("%s: the value %s does not fit in %s",
                              lexer.Where(token), token.text, dtype));
  return value;
}

// The rank bounds the recursion.
void ParseAxis(Lexer& lexer, DataType dtype, const DDim& dims, int axis,
               std::vector<Scalar>* values) {
  const Token open = lexer.Peek();
  int64_t count = 0;
  bool is_nested = axis > 0 && axis + 1 < dims.size();
  lexer.ExpectList("[]", [&] {
    const bool is_list = lexer.Peek().Is("[");
    OARLOCK_ENFORCE(
        !is_list || axis + 1 < dims.size(),
        errors::InvalidArgument("%s: the lists nest deeper than shape %s",
                                lexer.Where(lexer.Peek()), dims));
    if (count++ == 0 && axis == 0) is_nested = is_list;
    if (is_nested) {
      ParseAxis(lexer, dtype, dims, axis + 1, values);
    } else {
      values->push_back(ParseElement(lexer, dtype));
    }
  });
  const Dim expected = axis == 0 && !is_nested ? dims.numel() : dims[axis];
  OARLOCK_ENFORCE(count == expected,
                  errors::InvalidArgument(
                      "%s: shape %s needs %d items in this list, but it has %d",
                      lexer.Where(open), dims, expected, count));
}

}  // namespace

Attribute ParseAttribute(Lexer& lexer, const AttrSchema* attr) {
  const Token first = lexer.Peek();
  Attribute value = ParseValue(lexer, attr);
  if (attr == nullptr) return value;
  try {
    return value.ConvertedLike(attr->model);
  } catch (const Error& error) {
    throw error.In("attribute '" + attr->name + "'").In(lexer.Where(first));
  }
}

std::string AttributeText(const Attribute& value, const AttrSchema& attr) {
  if (!attr.type_var.empty()) {
    for (const DataType dtype : kEveryType.ToVector()) {
      if (value == dtype) return std::string(DataTypeName(dtype));
    }
  }
  return std::visit([](const auto& held) { return ValueText(held); },
                    value.value());
}

Tensor ParseElements(Lexer& lexer, DataType dtype, const DDim& dims) {
  const Token first = lexer.Peek();
  std::vector<Scalar> values;
  if (first.Is("[")) {
    ParseAxis(lexer, dtype, dims, 0, &values);
  } else {
    values.push_back(ParseElement(lexer, dtype));
  }
  return lexer.At(first,
                  [&] { return Tensor::FromValues(dtype, dims, values); });
}

std::string ElementsText(const Tensor& tensor) {
  constexpr size_t kLineWidth = 60;
  const Tensor host =
      tensor.place().is_cpu() ? tensor : tensor.CopyTo(CPUPlace());
  const int64_t count = host.numel();
  if (count == 0) return "[]";
  // The number of nested lists that start at element `i`.
  const auto lists_at = [dims = host.dims()](int64_t i) {
    int lists = 0;
    for (int axis = dims.size() - 1; axis >= 0 && i % dims[axis] == 0; --axis) {
      i /= dims[axis];
      ++lists;
    }
    return lists;
  };
  const bool is_narrow = (kFloatTypes | kTypes<float8_e4m3fn, float8_e5m2>)
                             .contains(host.dtype()) &&
                         host.dtype() != DataType::kFloat64;
  std::string text;
  size_t line_start = 0;
  for (int64_t i = 0; i < count; ++i) {
    if (text.size() - line_start > kLineWidth) {
      line_start = text.size();
      text += ",\n    ";
    } else if (i > 0) {
      text += ", ";
    }
    const Scalar value = host.at(i);
    text.append(lists_at(i), '[');
    text += is_narrow ? ValueText(value.To<float>()) : ValueText(value);
    text.append(lists_at(i + 1), ']');
  }
  return text;
}

LoD ParseLod(Lexer& lexer) {
  LoD lod;
  lexer.ExpectList("[]", [&] {
    std::vector<size_t>& level = lod.emplace_back();
    lexer.ExpectList("[]",
                     [&] { level.push_back(lexer.ExpectCount("an offset")); });
  });
  return lod;
}

std::string LodText(const LoD& lod) { return ValueText(lod); }

}  // namespace oarlock::formats
