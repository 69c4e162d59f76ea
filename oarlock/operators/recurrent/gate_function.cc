#include "oarlock/operators/recurrent/gate_function.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <type_traits>

#include "oarlock/kernels/activation.h"
#include "oarlock/kernels/cpu/simd/vector_math.h"
#include "oarlock/platform/errors.h"

namespace oarlock {

GateFunction::GateFunction(std::string_view name, double alpha, double beta)
    : alpha_(alpha), beta_(beta) {
  // In the order of Kind.
  static constexpr std::array<std::string_view, 11> kNames = {
      "sigmoid",         "tanh",       "relu",        "affine", "leakyrelu",
      "thresholdedrelu", "scaledtanh", "hardsigmoid", "elu",    "softsign",
      "softplus"};
  const auto* found = std::ranges::find_if(kNames, [&](std::string_view known) {
    return std::ranges::equal(known, name, [](char a, unsigned char b) {
      return a == std::tolower(b);
    });
  });
  OARLOCK_ENFORCE(found != kNames.end(),
                  errors::InvalidArgument("there is no activation '%s'", name));
  kind_ = static_cast<Kind>(found - kNames.begin());
}

double GateFunction::At(double x) const {
  switch (kind_) {
    case Kind::kSigmoid:
      return 1 / (1 + std::exp(-x));
    case Kind::kTanh:
      return std::tanh(x);
    case Kind::kRelu:
      return x < 0 ? 0 : x;
    case Kind::kAffine:
      return (alpha_ * x) + beta_;
    case Kind::kLeakyRelu:
      return x < 0 ? alpha_ * x : x;
    case Kind::kThresholdedRelu:
      return x <= alpha_ ? 0 : x;
    case Kind::kScaledTanh:
      return alpha_ * std::tanh(beta_ * x);
    case Kind::kHardSigmoid:
      return kernels::Clamp((alpha_ * x) + beta_, 0.0, 1.0);
    case Kind::kElu:
      return x < 0 ? alpha_ * std::expm1(x) : x;
    case Kind::kSoftsign:
      return x / (1 + std::abs(x));
    case Kind::kSoftplus:
      break;
  }
  return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x)));
}

template <typename T>
void GateFunction::Apply(T* values, int64_t count, double clip) const {
  if (clip > 0) {
    const auto bound = static_cast<T>(clip);
    for (int64_t i = 0; i < count; ++i) {
      values[i] = kernels::Clamp(values[i], -bound, bound);
    }
  }
  if constexpr (std::is_same_v<T, float>) {
    if (kind_ == Kind::kSigmoid) {
      return kernels::VectorSigmoid(values, values, count);
    }
    if (kind_ == Kind::kTanh) return kernels::VectorTanh(values, values, count);
  }
  for (int64_t i = 0; i < count; ++i) values[i] = static_cast<T>(At(values[i]));
}

template void GateFunction::Apply(float*, int64_t, double) const;
template void GateFunction::Apply(double*, int64_t, double) const;

}  // namespace oarlock
