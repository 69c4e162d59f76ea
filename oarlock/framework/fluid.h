// Paddle Fluid's spellings. An operator ported from Fluid includes this instead
// of Paddle's headers, and replaces namespace `paddle` with `oarlock`.

#ifndef OARLOCK_FRAMEWORK_FLUID_H_
#define OARLOCK_FRAMEWORK_FLUID_H_

#include <compare>
#include <cstdint>
#include <initializer_list>
#include <vector>

#include "oarlock/framework/op_registry.h"  // IWYU pragma: export

// NOLINTBEGIN(readability-identifier-naming, misc-unused-alias-decls)
namespace oarlock {

namespace framework = ::oarlock;
namespace platform = ::oarlock;
namespace compatible = ::oarlock;

namespace imperative {
class OpBase;
}  // namespace imperative

namespace proto {
struct VarType {
  using Type = DataType;
  static constexpr Type BOOL = Type::kBool, INT8 = Type::kInt8,
                        UINT8 = Type::kUInt8, INT16 = Type::kInt16,
                        INT32 = Type::kInt32, INT64 = Type::kInt64,
                        FP16 = Type::kFloat16, BF16 = Type::kBFloat16,
                        FP32 = Type::kFloat32, FP64 = Type::kFloat64;
  enum class Kind : uint8_t { kTensor };
  static constexpr Kind LOD_TENSOR = Kind::kTensor;
};
}  // namespace proto

// Fluid's dtypes are plain numbers.
constexpr bool operator==(DataType dtype, int code) {
  return static_cast<int>(dtype) == code;
}
constexpr auto operator<=>(DataType dtype, int code) {
  return static_cast<int>(dtype) <=> code;
}

namespace errors {
inline constexpr internal::ErrorFactory Fatal{ErrorCode::kPreconditionNotMet};
}  // namespace errors

using LoDTensor = Tensor;

inline void TensorCopy(const Tensor& from, Place place, Tensor* to) {
  *to = from.CopyTo(place);
}
inline void TensorCopy(const Tensor& from, Place place,
                       const DeviceContext& /*device*/, Tensor* to) {
  TensorCopy(from, place, to);
}
inline void TensorCopySync(const Tensor& from, Place place, Tensor* to) {
  TensorCopy(from, place, to);
}

inline DDim make_ddim(std::initializer_list<Dim> dims) { return dims; }
template <typename T>
DDim make_ddim(const std::vector<T>& dims) {
  return DDim(dims);
}
template <typename T = int64_t>
std::vector<T> vectorize(const DDim& dims) {
  return std::vector<T>(dims.begin(), dims.end());
}
inline int64_t product(const DDim& dims) { return dims.numel(); }
inline DDim slice_ddim(const DDim& dims, int begin, int end) {
  return dims.Slice(begin, end);
}
inline DDim flatten_to_2d(const DDim& dims, int axis) {
  return {dims.Slice(0, axis).numel(), dims.Slice(axis, dims.size()).numel()};
}
inline bool is_cpu_place(Place place) { return place.is_cpu(); }
inline bool is_gpu_place(Place place) { return place.device() == "cuda"; }

}  // namespace oarlock
// NOLINTEND(readability-identifier-naming, misc-unused-alias-decls)

#define BOOST_GET_CONST(Type, attribute) ((attribute).Get<Type>())
#define PADDLE_GET_CONST BOOST_GET_CONST
#define PADDLE_THROW(error) throw ::oarlock::internal::ToThrow(error)
#define PADDLE_ENFORCE OARLOCK_ENFORCE
#define PADDLE_ENFORCE_NOT_NULL OARLOCK_ENFORCE_NOT_NULL
#define PADDLE_ENFORCE_EQ OARLOCK_ENFORCE_EQ
#define PADDLE_ENFORCE_NE OARLOCK_ENFORCE_NE
#define PADDLE_ENFORCE_LT OARLOCK_ENFORCE_LT
#define PADDLE_ENFORCE_LE OARLOCK_ENFORCE_LE
#define PADDLE_ENFORCE_GT OARLOCK_ENFORCE_GT
#define PADDLE_ENFORCE_GE OARLOCK_ENFORCE_GE

#endif  // OARLOCK_FRAMEWORK_FLUID_H_
