#include "oarlock/platform/scalar.h"

#include <charconv>
#include <cmath>
#include <limits>
#include <utility>

#include "absl/strings/ascii.h"
#include "oarlock/platform/text.h"

namespace oarlock {
namespace {

template <typename T>
bool Fits(double value) {
  if constexpr (internal::Number<ComputeType<T>>) {
    // Both bounds are powers of two, and so exact as doubles.
    const double whole = std::trunc(value);
    return whole >= static_cast<double>(std::numeric_limits<T>::min()) &&
           whole < std::ldexp(1.0, std::numeric_limits<T>::digits);
  } else if constexpr (kIsSmallFloat<T>) {
    if (std::isfinite(value)) return !T::Overflows(value);
    return !std::isfinite(static_cast<float>(T(value)));
  } else if constexpr (std::is_same_v<T, float>) {
    return !std::isfinite(value) || std::isfinite(static_cast<float>(value));
  } else {
    return true;
  }
}

template <typename T, std::integral Integer>
bool Fits(Integer value) {
  if constexpr (internal::Number<T>) {
    return std::in_range<T>(value);
  } else {
    return Fits<T>(static_cast<double>(value));
  }
}

template <typename T>
std::errc ParseWhole(std::string_view text, T* value) {
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.begin(), end, *value);
  return stop == end ? error : std::errc::invalid_argument;
}

}  // namespace

Scalar Scalar::Parse(std::string_view text) {
  const std::string lower = absl::AsciiStrToLower(std::string(text));
  if (lower == "true" || lower == "false") return lower == "true";
  std::string_view number = lower;
  if (number.starts_with('+') && !number.starts_with("+-")) {
    number.remove_prefix(1);
  }

  // An integer past 64 bits can still be meant for a float dtype.
  int64_t integer = 0;
  const std::errc integer_error = ParseWhole(number, &integer);
  if (integer_error == std::errc()) return integer;
  if (uint64_t large = 0; ParseWhole(number, &large) == std::errc()) {
    return large;
  }
  double real = 0;
  const std::errc error = ParseWhole(number, &real);
  OARLOCK_ENFORCE(error != std::errc::invalid_argument,
                  errors::InvalidArgument("'%s' is not a number", text));
  OARLOCK_ENFORCE(error == std::errc(),
                  errors::OutOfRange("%s does not fit in float64", text));
  // Integers just below int64 would round to its least value, and pass for it.
  OARLOCK_ENFORCE(
      integer_error != std::errc::result_out_of_range || !Fits<int64_t>(real),
      errors::OutOfRange("%s does not fit in int64", text));
  return real;
}

bool Scalar::FitsIn(DataType dtype) const {
  return VisitDataType(dtype, [this]<typename T>() {
    if (dtype_ == DataType::kUInt64) {
      return Fits<T>(static_cast<uint64_t>(integer_));
    }
    return dtype_ == DataType::kFloat64 ? Fits<T>(real_) : Fits<T>(integer_);
  });
}

std::string Scalar::ToString() const {
  if (dtype_ == DataType::kBool) return integer_ != 0 ? "true" : "false";
  if (dtype_ == DataType::kUInt64) return std::to_string(To<uint64_t>());
  return dtype_ == DataType::kInt64 ? std::to_string(integer_)
                                    : ShortestText(real_);
}

void Scalar::ThrowDoesNotFit(DataType dtype) const {
  throw errors::InvalidArgument("the value %s does not fit in %s", *this,
                                dtype);
}

bool operator==(const Scalar& a, const Scalar& b) {
  if (a.dtype_ != b.dtype_ || a.integer_ != b.integer_) return false;
  if (std::isnan(a.real_)) return std::isnan(b.real_);
  return a.real_ == b.real_ && std::signbit(a.real_) == std::signbit(b.real_);
}

std::ostream& operator<<(std::ostream& out, const Scalar& scalar) {
  return out << scalar.ToString();
}

}  // namespace oarlock
