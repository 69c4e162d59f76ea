#ifndef OARLOCK_PLATFORM_SCALAR_H_
#define OARLOCK_PLATFORM_SCALAR_H_

#include <concepts>
#include <cstdint>
#include <iosfwd>
#include <string>
#include <string_view>
#include <type_traits>

#include "oarlock/platform/data_type.h"

namespace oarlock {

// One value of any dtype, held without loss: integers never pass through a
// float, nor doubles through a narrower one.
class Scalar {
 public:
  constexpr Scalar() = default;

  // NOLINTBEGIN(google-explicit-constructor): every number is a Scalar.
  template <std::integral T>
  constexpr Scalar(T value)
      : dtype_(std::is_same_v<T, bool> ? DataType::kBool : DataType::kInt64),
        integer_(static_cast<int64_t>(value)) {
    if (std::is_unsigned_v<T> && integer_ < 0) dtype_ = DataType::kUInt64;
  }
  template <typename Byte>
  constexpr Scalar(SmallInt<Byte> value) : Scalar(static_cast<Byte>(value)) {}
  template <typename T>
    requires std::is_floating_point_v<ComputeType<T>>
  constexpr Scalar(T value)
      : dtype_(DataType::kFloat64), real_(static_cast<double>(value)) {}
  // NOLINTEND(google-explicit-constructor)

  // Reads "true", "false", an integer, or a float such as "1e-3" or "-inf".
  static Scalar Parse(std::string_view text);

  // How the value is held: kBool, kInt64, kFloat64 or, only above the range of
  // int64, kUInt64.
  DataType dtype() const { return dtype_; }

  // Whether To() can give this value, rounded or truncated, in `dtype`.
  bool FitsIn(DataType dtype) const;

  // Floats round to nearest, integers truncate toward zero, and any non-zero
  // value is true. Throws rather than wrap, saturate or overflow to infinity.
  template <Element T>
  T To() const {
    if (!FitsIn(kDataTypeOf<T>)) ThrowDoesNotFit(kDataTypeOf<T>);
    if (dtype_ == DataType::kUInt64) {
      return Cast<T>(static_cast<uint64_t>(integer_));
    }
    return dtype_ == DataType::kFloat64 ? Cast<T>(real_) : Cast<T>(integer_);
  }

  // Parse() reads it back as the same value.
  std::string ToString() const;

  // Identity, not arithmetic: NaN equals NaN, but 1 is not 1.0, nor 0.0 -0.0.
  friend bool operator==(const Scalar& a, const Scalar& b);

 private:
  [[noreturn]] void ThrowDoesNotFit(DataType dtype) const;

  DataType dtype_ = DataType::kInt64;
  int64_t integer_ = 0;
  double real_ = 0;
};

std::ostream& operator<<(std::ostream& out, const Scalar& scalar);

}  // namespace oarlock

#endif  // OARLOCK_PLATFORM_SCALAR_H_
