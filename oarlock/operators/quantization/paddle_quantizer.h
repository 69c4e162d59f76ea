// How Paddle quantises. Its scale is the magnitude that the greatest integer
// stands for, it has no zero point, and it keeps the integers in floats.

#ifndef OARLOCK_OPERATORS_QUANTIZATION_PADDLE_QUANTIZER_H_
#define OARLOCK_OPERATORS_QUANTIZATION_PADDLE_QUANTIZER_H_

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <string_view>
#include <type_traits>
#include <vector>

#include "absl/functional/function_ref.h"
#include "oarlock/framework/op_registry.h"
#include "oarlock/kernels/lanes.h"

namespace oarlock {

// What one use of quantize_linear, dequantize_linear, a fake_*quantize_*abs_max
// operator or moving_average_abs_max_scale does.
struct PaddleQuantizer {
  enum class Scale : uint8_t { kGiven, kAbsMax, kWindow, kMovingAverage };

  // `find` returns null for an attribute that the operator lacks.
  static PaddleQuantizer Of(
      std::string_view type,
      absl::FunctionRef<const Attribute*(std::string_view)> find);

  // Paddle takes these two bounds to mean float8_e4m3fn and float8_e5m2.
  bool is_float8() const {
    return ties_to_even && (qmax == 448 || qmax == 57344);
  }

  const char* scale_slot;
  const char* out_slot;
  Scale scale;
  // Negative if the whole tensor has one scale.
  int axis;
  int qmax;
  // Otherwise ties go away from zero, and the least integer is -qmax.
  bool ties_to_even;
  bool quantizes;
  bool dequantizes;
};

// The greatest integer of that many bits with a sign.
constexpr int QmaxOf(int bits) { return (1 << (bits - 1)) - 1; }

// The middle axis of these lanes has one scale for each index.
inline kernels::Lanes ScaledChannels(const DDim& dims, int axis) {
  return axis < 0 ? kernels::Lanes{1, 1, dims.numel()}
                  : kernels::Lanes::Along(dims, axis);
}

// The largest magnitude in each channel.
template <typename T>
std::vector<T> AbsMaxima(const T* x, const kernels::Lanes& channels) {
  std::vector<T> maxima(channels.size);
  for (int64_t i = 0; i < channels.outer; ++i) {
    for (T& most : maxima) {
      for (int64_t j = 0; j < channels.inner; ++j) {
        most = std::max(most, std::abs(*x++));
      }
    }
  }
  return maxima;
}

// Turns numbers into whole ones, by the same operations as Paddle.
template <typename T>
class PaddleRounding {
 public:
  // A scale this small is taken to be that of a tensor of zeros.
  static constexpr T kTinyScale = static_cast<T>(1e-30);

  PaddleRounding(const PaddleQuantizer& quantizer, T scale)
      : qmax_(static_cast<T>(quantizer.qmax)),
        factor_(qmax_ * (1 / (scale <= kTinyScale ? scale + static_cast<T>(1e-6)
                                                  : scale))),
        limit_(quantizer.ties_to_even ? std::numeric_limits<T>::infinity()
                                      : scale),
        tie_(quantizer.ties_to_even ? 1 : static_cast<T>(0.5)) {}

  T operator()(T x) const {
    // Adding this rounds to a whole number, in a way that vectorises.
    constexpr T kShift = std::is_same_v<T, float> ? 0x1.8p23 : 0x1.8p52;
    const T steps =
        Clamp(factor_ * Clamp(x, -limit_, limit_), -qmax_ - 1, qmax_);
    const T even = (steps + kShift) - kShift;
    const T away = steps + std::copysign(tie_, steps);
    return std::abs(steps - even) == tie_ ? away : even;
  }

  T ToFloat8(T x) const {
    const T steps = Clamp(factor_ * x, -qmax_, qmax_);
    if (steps == 0 || std::isnan(steps)) return steps;
    const bool is_e4m3 = qmax_ == 448;
    const int last_place =
        std::max(std::ilogb(steps), is_e4m3 ? -6 : -14) - (is_e4m3 ? 3 : 2);
    return std::ldexp(std::nearbyint(std::ldexp(steps, -last_place)),
                      last_place);
  }

 private:
  // It keeps a NaN.
  static T Clamp(T x, T low, T high) {
    const T raised = x < low ? low : x;
    return raised > high ? high : raised;
  }

  T qmax_;
  T factor_;
  T limit_;
  // The rounding error at which to go away from zero. It is never 1.
  T tie_;
};

// What fake_dequantize_max_abs or fake_channel_wise_dequantize_max_abs with
// `scale_count` scales divides by, and along which axis its first scale runs.
struct PaddleDequantizer {
  static PaddleDequantizer Of(
      size_t scale_count,
      absl::FunctionRef<const Attribute*(std::string_view)> find);

  int axis;
  double range;
};

}  // namespace oarlock

#endif  // OARLOCK_OPERATORS_QUANTIZATION_PADDLE_QUANTIZER_H_
