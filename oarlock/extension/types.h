// The small value types of Paddle's interface.

#ifndef OARLOCK_EXTENSION_TYPES_H_
#define OARLOCK_EXTENSION_TYPES_H_

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "oarlock/platform/data_type.h"
#include "oarlock/platform/scalar.h"

// The names and conversions are Paddle's.
// NOLINTBEGIN(readability-identifier-naming, google-explicit-constructor)
namespace oarlock::extension {

using oarlock::bfloat16;
using oarlock::float16;
using oarlock::float8_e4m3fn;
using oarlock::float8_e5m2;

// For code that specialises on them.
template <typename T>
struct complex {
  T real = 0;
  T imag = 0;
};
using complex64 = complex<float>;
using complex128 = complex<double>;

// No tensor is complex, or holds strings.
enum class DataType {
  UNDEFINED,
  BOOL,
  UINT8,
  INT8,
  UINT16,
  INT16,
  UINT32,
  INT32,
  UINT64,
  INT64,
  FLOAT32,
  FLOAT64,
  COMPLEX64,
  COMPLEX128,
  PSTRING,
  FLOAT16,
  BFLOAT16,
  FLOAT8_E4M3FN,
  FLOAT8_E5M2,
};

namespace detail {
// These throw for a dtype that the other side lacks.
DataType ToPaddle(oarlock::DataType dtype);
oarlock::DataType FromPaddle(DataType dtype);

// `long long` is not int64_t, but has its dtype.
template <typename T>
consteval oarlock::DataType ElementTypeOf() {
  using Plain = std::remove_cv_t<T>;
  if constexpr (Element<Plain>) {
    return kDataTypeOf<Plain>;
  } else if constexpr (std::is_same_v<Plain, char>) {
    return oarlock::DataType::kInt8;
  } else if constexpr (std::is_integral_v<Plain> && sizeof(Plain) == 8) {
    return std::is_signed_v<Plain> ? oarlock::DataType::kInt64
                                   : oarlock::DataType::kUInt64;
  } else {
    return oarlock::DataType::kUndefined;
  }
}
}  // namespace detail

template <typename T>
struct CppTypeToDataType {
  static DataType Type() {
    return detail::ToPaddle(detail::ElementTypeOf<T>());
  }
};

size_t SizeOf(DataType dtype);
std::string DataTypeToString(DataType dtype);
std::ostream& operator<<(std::ostream& out, DataType dtype);

enum class DataLayout { NHWC, NCHW, kNHWC = NHWC, kNCHW = NCHW };

enum class AllocationType { UNDEFINED, CPU, GPU, GPUPINNED, XPU, CUSTOM };
enum class PlaceType { kUNK = -1, kCPU, kGPU };

class Place {
 public:
  Place() = default;
  explicit Place(AllocationType type, int device = 0)
      : type_(type), device_(device) {}
  Place(PlaceType type)
      : type_(static_cast<AllocationType>(static_cast<int>(type) + 1)) {}

  AllocationType GetType() const { return type_; }
  int GetDeviceId() const { return device_; }
  std::string GetDeviceType() const;
  std::string DebugString() const { return "Place(" + GetDeviceType() + ")"; }

  friend bool operator==(const Place&, const Place&) = default;

 private:
  AllocationType type_ = AllocationType::UNDEFINED;
  int device_ = 0;
};

struct CPUPlace : Place {
  CPUPlace() : Place(AllocationType::CPU) {}
};
struct GPUPlace : Place {
  explicit GPUPlace(int device = 0) : Place(AllocationType::GPU, device) {}
};
struct GPUPinnedPlace : Place {
  GPUPinnedPlace() : Place(AllocationType::GPUPINNED) {}
};
struct XPUPlace : Place {
  explicit XPUPlace(int device = 0) : Place(AllocationType::XPU, device) {}
};
using CUDAPlace = GPUPlace;
inline Place DefaultGPUPlace() { return GPUPlace(); }
inline bool is_cpu_place(const Place& place) { return place == CPUPlace(); }
inline bool is_gpu_place(const Place& place) {
  return place.GetType() == AllocationType::GPU;
}
std::ostream& operator<<(std::ostream& out, const Place& place);

class DDim {
 public:
  DDim() = default;
  DDim(std::initializer_list<int64_t> sizes) : sizes_(sizes) {}
  explicit DDim(std::vector<int64_t> sizes) : sizes_(std::move(sizes)) {}

  int size() const { return static_cast<int>(sizes_.size()); }
  // These throw for an axis that is not there.
  int64_t at(int axis) const { return sizes_[Checked(axis)]; }
  int64_t operator[](int axis) const { return at(axis); }
  int64_t& operator[](int axis) { return sizes_[Checked(axis)]; }
  const int64_t* Get() const { return sizes_.data(); }
  std::string to_str() const;

  friend bool operator==(const DDim&, const DDim&) = default;

 private:
  int Checked(int axis) const;

  std::vector<int64_t> sizes_;
};

template <typename T = int64_t>
std::vector<T> vectorize(const DDim& dims) {
  return std::vector<T>(dims.Get(), dims.Get() + dims.size());
}
inline DDim make_ddim(std::initializer_list<int64_t> sizes) { return sizes; }
template <typename T>
DDim make_ddim(const std::vector<T>& sizes) {
  return DDim(std::vector<int64_t>(sizes.begin(), sizes.end()));
}
int64_t product(const DDim& dims);
std::ostream& operator<<(std::ostream& out, const DDim& dims);

class Tensor;

class IntArray {
 public:
  IntArray() = default;
  IntArray(std::initializer_list<int64_t> values) : values_(values) {}
  IntArray(std::vector<int64_t> values) : values_(std::move(values)) {}
  IntArray(const std::vector<int>& values)
      : values_(values.begin(), values.end()) {}
  IntArray(const DDim& dims) : values_(vectorize(dims)) {}
  IntArray(const Tensor& values);

  const std::vector<int64_t>& GetData() const { return values_; }
  size_t size() const { return values_.size(); }
  int64_t operator[](size_t index) const { return values_.at(index); }

 private:
  std::vector<int64_t> values_;
};

class Scalar {
 public:
  template <std::convertible_to<oarlock::Scalar> T>
  Scalar(T value) : value_(value) {}
  // The tensor must have one element.
  Scalar(const Tensor& value);

  // Converts as a cast does, whether or not the value fits.
  template <typename T>
  T to() const {
    if (value_.dtype() == oarlock::DataType::kFloat64) {
      return Cast<T>(value_.To<double>());
    }
    return value_.dtype() == oarlock::DataType::kUInt64
               ? Cast<T>(value_.To<uint64_t>())
               : Cast<T>(value_.To<int64_t>());
  }

 private:
  oarlock::Scalar value_;
};

using none_t = std::nullopt_t;
inline constexpr none_t none = std::nullopt;

template <typename T>
class optional : public std::optional<T> {
 public:
  using std::optional<T>::optional;

  bool is_initialized() const { return this->has_value(); }
  T& get() { return this->value(); }
  const T& get() const { return this->value(); }
  T* get_ptr() { return *this ? &**this : nullptr; }
  const T* get_ptr() const { return *this ? &**this : nullptr; }
  T get_value_or(const T& other) const { return this->value_or(other); }
};

template <typename T>
optional<T> make_optional(const T& value) {
  return optional<T>(value);
}

}  // namespace oarlock::extension
// NOLINTEND(readability-identifier-naming, google-explicit-constructor)

#endif  // OARLOCK_EXTENSION_TYPES_H_
