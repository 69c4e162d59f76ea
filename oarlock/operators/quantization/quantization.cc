#include "oarlock/operators/quantization/quantization.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace oarlock {

kernels::ByteRange FullRangeOf(DataType dtype) {
  return VisitDataType(dtype, []<typename T>() {
    const auto as_int = [](T bound) { return Cast<int>(Cast<double>(bound)); };
    return kernels::ByteRange{0, as_int(std::numeric_limits<T>::lowest()),
                              as_int(std::numeric_limits<T>::max())};
  });
}

void AddClampAttrs(OpProtoAndCheckerMaker& maker) {
  maker.AddAttr<int>("min", "A quantised result is no less.")
      .SetDefault(std::numeric_limits<int>::min());
  maker.AddAttr<int>("max", "A quantised result is no greater.")
      .SetDefault(std::numeric_limits<int>::max());
}

kernels::ByteRange ClampedRangeOf(const OpContext& ctx, DataType dtype) {
  const int low = ctx.Attr<int>("min");
  const int high = ctx.Attr<int>("max");
  OARLOCK_ENFORCE_LE(
      low, high,
      errors::InvalidArgument("min is %d, above max, which is %d", low, high));
  const kernels::ByteRange full = FullRangeOf(dtype);
  return {0, std::clamp(low, full.low, full.high),
          std::clamp(high, full.low, full.high)};
}

void AddQuantizationAttrs(OpProtoAndCheckerMaker& maker,
                          const std::string& prefix) {
  maker.AddAttr<float>(prefix + "_scale", "The size of one step.")
      .SetDefault(1)
      .AddCustomChecker([](float scale) {
        OARLOCK_ENFORCE(std::isfinite(scale) && scale > 0,
                        errors::InvalidArgument(
                            "must be finite and above 0, got %s", scale));
      });
  maker.AddAttr<int>(prefix + "_zero_point", "The value that stands for 0.")
      .SetDefault(0);
}

int ZeroPointOf(const OpContext& ctx, const std::string& attr, DataType dtype) {
  const int zero = ctx.Attr<int>(attr);
  OARLOCK_ENFORCE(
      Scalar(zero).FitsIn(dtype),
      errors::InvalidArgument("%s is %d, which is no %s", attr, zero, dtype));
  return zero;
}

kernels::ByteFormat FormatOf(const OpContext& ctx, const std::string& prefix,
                             DataType dtype) {
  return {ctx.Attr<float>(prefix + "_scale"),
          ZeroPointOf(ctx, prefix + "_zero_point", dtype),
          dtype == DataType::kInt8};
}

}  // namespace oarlock
