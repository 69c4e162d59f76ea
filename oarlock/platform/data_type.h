// Element types, sets of them, and the way from a dtype to its C++ type.

#ifndef OARLOCK_PLATFORM_DATA_TYPE_H_
#define OARLOCK_PLATFORM_DATA_TYPE_H_

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <limits>
#include <optional>
#include <string_view>
#include <type_traits>
#include <vector>

#include "oarlock/platform/cast.h"  // IWYU pragma: export
#include "oarlock/platform/errors.h"
#include "oarlock/platform/host_device.h"
#include "oarlock/platform/small_float.h"

// Every dtype: its enumerator, C++ type and name. CUDA has an int4 of its own.
#define OARLOCK_INTERNAL_FOR_EACH_DATA_TYPE(X)     \
  X(kBool, bool, "bool")                           \
  X(kInt4, ::oarlock::int4, "int4")                \
  X(kUInt4, ::oarlock::uint4, "uint4")             \
  X(kInt8, int8_t, "int8")                         \
  X(kUInt8, uint8_t, "uint8")                      \
  X(kInt16, int16_t, "int16")                      \
  X(kUInt16, uint16_t, "uint16")                   \
  X(kInt32, int32_t, "int32")                      \
  X(kUInt32, uint32_t, "uint32")                   \
  X(kInt64, int64_t, "int64")                      \
  X(kUInt64, uint64_t, "uint64")                   \
  X(kFloat8E4M3Fn, float8_e4m3fn, "float8_e4m3fn") \
  X(kFloat8E5M2, float8_e5m2, "float8_e5m2")       \
  X(kFloat16, float16, "float16")                  \
  X(kBFloat16, bfloat16, "bfloat16")               \
  X(kFloat32, float, "float32")                    \
  X(kFloat64, double, "float64")

namespace oarlock {

// The numbers are Paddle's, as `dtype` attributes hold them.
enum class DataType : int16_t {
  kUndefined = -1,
  kBool = 0,
  kInt16 = 1,
  kInt32 = 2,
  kInt64 = 3,
  kFloat16 = 4,
  kFloat32 = 5,
  kFloat64 = 6,
  kUInt8 = 20,
  kInt8 = 21,
  kBFloat16 = 22,
  kFloat8E4M3Fn = 32,
  kFloat8E5M2 = 33,
  // Paddle 3.3 has no codes for these.
  kUInt16 = 36,
  kUInt32 = 37,
  kUInt64 = 38,
  kInt4 = 48,
  kUInt4 = 49,
};

namespace internal {
inline constexpr int kArrayBit = 64;
inline constexpr int kOptionalBit = 128;
}  // namespace internal

// A variable is a tensor, or a container: an array of tensors of one dtype, or
// an optional, which holds one tensor or array, or nothing.
constexpr DataType ArrayOf(DataType dtype) {
  return static_cast<DataType>(static_cast<int>(dtype) | internal::kArrayBit);
}
constexpr DataType OptionalOf(DataType item) {
  return static_cast<DataType>(static_cast<int>(item) | internal::kOptionalBit);
}
constexpr bool IsContainer(DataType type) {
  return static_cast<int>(type) >= internal::kArrayBit;
}
constexpr bool IsOptional(DataType type) {
  return static_cast<int>(type) >= internal::kOptionalBit;
}
// What a container holds, and the dtype of its tensors. Each leaves any other
// type as it is.
constexpr DataType ItemType(DataType type) {
  if (!IsContainer(type)) return type;
  return static_cast<DataType>(
      static_cast<int>(type) -
      (IsOptional(type) ? internal::kOptionalBit : internal::kArrayBit));
}
constexpr DataType ElementType(DataType type) {
  return ItemType(ItemType(type));
}

// Such as "float32" or "array(float32)".
std::string_view DataTypeName(DataType dtype);
// Accepts any letter case.
std::optional<DataType> DataTypeFromName(std::string_view name);
// Throws for a code that is not one of ours.
DataType DataTypeFromCode(int64_t code);
std::ostream& operator<<(std::ostream& out, DataType dtype);

namespace internal {
template <typename T>
consteval DataType DataTypeOf() {
#define OARLOCK_INTERNAL_CASE(dtype, Type, name) \
  if (std::is_same_v<T, Type>) return DataType::dtype;
  OARLOCK_INTERNAL_FOR_EACH_DATA_TYPE(OARLOCK_INTERNAL_CASE)
#undef OARLOCK_INTERNAL_CASE
  return DataType::kUndefined;
}
}  // namespace internal

template <typename T>
concept Element = internal::DataTypeOf<T>() != DataType::kUndefined;

template <Element T>
inline constexpr DataType kDataTypeOf = internal::DataTypeOf<T>();

// Calls `visit.template operator()<T>()` with the C++ type of `dtype`:
//   VisitDataType(dtype, [&]<typename T> { ... });
template <typename Visitor>
constexpr decltype(auto) VisitDataType(DataType dtype, const Visitor& visit) {
  switch (dtype) {
#define OARLOCK_INTERNAL_CASE(dtype, Type, name) \
  case DataType::dtype:                          \
    return visit.template operator()<Type>();
    OARLOCK_INTERNAL_FOR_EACH_DATA_TYPE(OARLOCK_INTERNAL_CASE)
#undef OARLOCK_INTERNAL_CASE
    case DataType::kUndefined:
      break;
  }
  throw errors::InvalidArgument(
      IsContainer(dtype) ? "this takes a tensor, not an array or an optional"
                         : "the dtype is undefined");
}

constexpr size_t SizeOf(DataType dtype) {
  return VisitDataType(dtype, []<typename T>() { return sizeof(T); });
}

struct DataTypeSet {
  constexpr DataTypeSet() = default;
  constexpr DataTypeSet(std::initializer_list<DataType> dtypes) {
    for (const DataType dtype : dtypes) bits |= Bit(dtype);
  }

  static constexpr DataTypeSet FromBits(uint64_t bits) {
    DataTypeSet set;
    set.bits = bits;
    return set;
  }

  constexpr bool contains(DataType dtype) const {
    return (bits & Bit(dtype)) != 0;
  }
  constexpr bool empty() const { return bits == 0; }
  // Narrowest first.
  std::vector<DataType> ToVector() const;

  friend constexpr DataTypeSet operator|(DataTypeSet a, DataTypeSet b) {
    a.bits |= b.bits;
    return a;
  }
  friend constexpr DataTypeSet operator-(DataTypeSet a, DataTypeSet b) {
    a.bits &= ~b.bits;
    return a;
  }
  friend constexpr bool operator==(DataTypeSet, DataTypeSet) = default;

  uint64_t bits = 0;

 private:
  static constexpr uint64_t Bit(DataType dtype) {
    const int code = static_cast<int>(dtype);
    return code >= 0 && code < 64 ? uint64_t{1} << code : 0;
  }
};

std::ostream& operator<<(std::ostream& out, DataTypeSet dtypes);

template <Element... T>
inline constexpr DataTypeSet kTypes = {kDataTypeOf<T>...};

inline constexpr DataTypeSet kIndexTypes = kTypes<int32_t, int64_t>;
inline constexpr DataTypeSet kIntegerTypes =
    kTypes<int8_t, uint8_t, int16_t> | kIndexTypes;
inline constexpr DataTypeSet kWideFloatTypes = kTypes<float, double>;
inline constexpr DataTypeSet kFloatTypes =
    kTypes<float16, bfloat16> | kWideFloatTypes;
inline constexpr DataTypeSet kNumberTypes = kIntegerTypes | kFloatTypes;
// Adds bool, and float8, which is for storage and has no arithmetic.
inline constexpr DataTypeSet kAllTypes =
    kNumberTypes | kTypes<bool, float8_e4m3fn>;

// Operators instantiate templates over the sets above, so those never grow.
// The sets below have the remaining dtypes too.
inline constexpr DataTypeSet kWideUnsignedTypes =
    kTypes<uint16_t, uint32_t, uint64_t>;
inline constexpr DataTypeSet kEveryIntegerType =
    kIntegerTypes | kWideUnsignedTypes;
inline constexpr DataTypeSet kEveryNumberType = kEveryIntegerType | kFloatTypes;
inline constexpr DataTypeSet kFourBitTypes = kTypes<int4, uint4>;
// These are cast, moved, read and written, but have no arithmetic.
inline constexpr DataTypeSet kStorageTypes =
    kFourBitTypes | kTypes<float8_e4m3fn, float8_e5m2>;
inline constexpr DataTypeSet kEveryType =
    kEveryNumberType | kStorageTypes | kTypes<bool>;

// Calls `visit.template operator()<T>()` for each type of a set. It takes the
// set's bits, since nvcc mishandles a class as a template argument.
template <uint64_t kBits, typename Visitor>
constexpr void ForEachDataType(const Visitor& visit) {
  constexpr DataTypeSet kSet = DataTypeSet::FromBits(kBits);
#define OARLOCK_INTERNAL_CASE(dtype, Type, name) \
  if constexpr (kSet.contains(DataType::dtype))  \
    visit.template operator()<Type>();
  OARLOCK_INTERNAL_FOR_EACH_DATA_TYPE(OARLOCK_INTERNAL_CASE)
#undef OARLOCK_INTERNAL_CASE
}

}  // namespace oarlock

#endif  // OARLOCK_PLATFORM_DATA_TYPE_H_
