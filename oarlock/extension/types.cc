#include "oarlock/extension/types.h"

#include <algorithm>
#include <array>
#include <ostream>

#include "absl/strings/str_join.h"
#include "oarlock/platform/ddim.h"

namespace oarlock::extension {
namespace {

using Own = oarlock::DataType;

// In the order of DataType.
constexpr std::array kOwnTypes = {
    Own::kUndefined, Own::kBool,         Own::kUInt8,     Own::kInt8,
    Own::kUInt16,    Own::kInt16,        Own::kUInt32,    Own::kInt32,
    Own::kUInt64,    Own::kInt64,        Own::kFloat32,   Own::kFloat64,
    Own::kUndefined, Own::kUndefined,    Own::kUndefined, Own::kFloat16,
    Own::kBFloat16,  Own::kFloat8E4M3Fn, Own::kFloat8E5M2};

Own OwnOrUndefined(DataType dtype) {
  const auto index = static_cast<size_t>(dtype);
  return index < kOwnTypes.size() ? kOwnTypes[index] : Own::kUndefined;
}

}  // namespace

DataType detail::ToPaddle(oarlock::DataType dtype) {
  const auto* found = std::ranges::find(kOwnTypes, dtype);
  OARLOCK_ENFORCE(found != kOwnTypes.end(),
                  oarlock::errors::Unimplemented("Paddle has no %s", dtype));
  return static_cast<DataType>(found - kOwnTypes.begin());
}

oarlock::DataType detail::FromPaddle(DataType dtype) {
  OARLOCK_ENFORCE(
      OwnOrUndefined(dtype) != Own::kUndefined,
      oarlock::errors::Unimplemented("a tensor cannot be %s", dtype));
  return OwnOrUndefined(dtype);
}

size_t SizeOf(DataType dtype) {
  return oarlock::SizeOf(detail::FromPaddle(dtype));
}

std::string DataTypeToString(DataType dtype) {
  if (dtype == DataType::COMPLEX64) return "complex64";
  if (dtype == DataType::COMPLEX128) return "complex128";
  if (dtype == DataType::PSTRING) return "pstring";
  const Own own = OwnOrUndefined(dtype);
  return std::string(own == Own::kUndefined ? "undefined" : DataTypeName(own));
}

std::ostream& operator<<(std::ostream& out, DataType dtype) {
  return out << DataTypeToString(dtype);
}

std::string Place::GetDeviceType() const {
  static constexpr std::array kNames = {"undefined",  "cpu", "gpu",
                                        "gpu_pinned", "xpu", "custom"};
  return kNames.at(static_cast<size_t>(type_));
}

std::ostream& operator<<(std::ostream& out, const Place& place) {
  return out << place.DebugString();
}

int DDim::Checked(int axis) const {
  OARLOCK_ENFORCE(
      axis >= 0 && axis < size(),
      oarlock::errors::OutOfRange("shape [%s] has no axis %d", *this, axis));
  return axis;
}

std::string DDim::to_str() const { return absl::StrJoin(sizes_, ", "); }

int64_t product(const DDim& dims) {
  return oarlock::DDim(vectorize(dims)).numel();
}

std::ostream& operator<<(std::ostream& out, const DDim& dims) {
  return out << dims.to_str();
}

}  // namespace oarlock::extension
