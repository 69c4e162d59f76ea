#include "oarlock/operators/indexing/scatterer.h"

#include <cmath>
#include <type_traits>

#include "oarlock/kernels/arithmetic.h"

namespace oarlock {
namespace {

enum class Operation : uint8_t { kAdd, kMultiply, kMax, kMin };

template <typename T, Operation kOperation>
void CombineRun(const Tensor& updates, int64_t from, Tensor* out, int64_t to,
                int64_t count) {
  const T* source = updates.data<T>() + from;
  T* target = out->data<T>() + to;
  for (int64_t i = 0; i < count; ++i) {
    const ComputeType<T> a = target[i];
    const ComputeType<T> b = source[i];
    if constexpr (kOperation == Operation::kAdd) {
      target[i] = Cast<T>(kernels::Plus(a, b));
    } else if constexpr (kOperation == Operation::kMultiply) {
      target[i] = Cast<T>(kernels::Times(a, b));
    } else if ((kOperation == Operation::kMax ? a < b : b < a) ||
               std::isnan(b)) {
      target[i] = source[i];
    }
  }
}

}  // namespace

std::vector<std::string> Scatterer::Reductions() {
  return {"assign", "add", "mul", "multiply", "mean", "amax", "amin"};
}

Scatterer::Scatterer(const Tensor& x, const Tensor& updates, Tensor* out,
                     std::string_view reduction, bool include_self)
    : updates_(&updates),
      out_(out),
      copier_(updates, out),
      is_mean_(reduction == "mean") {
  ElementCopier(x, out).Copy(0, 0, x.numel());
  if (reduction == "assign") return;
  combine_ = VisitDataType(x.dtype(), [&]<typename T>() -> Combine {
    if (reduction == "amax") return &CombineRun<T, Operation::kMax>;
    if (reduction == "amin") return &CombineRun<T, Operation::kMin>;
    return reduction.starts_with("mul") ? &CombineRun<T, Operation::kMultiply>
                                        : &CombineRun<T, Operation::kAdd>;
  });
  if (is_mean_ || !include_self) {
    counts_.resize(x.numel(), include_self ? 1 : 0);
  }
}

void Scatterer::Put(int64_t from, int64_t to, int64_t count) {
  if (combine_ == nullptr ||
      (count > 0 && !counts_.empty() && counts_[to] == 0)) {
    copier_.Copy(from, to, count);
  } else {
    combine_(*updates_, from, out_, to, count);
  }
  for (int64_t i = 0; !counts_.empty() && i < count; ++i) ++counts_[to + i];
}

void Scatterer::Finish() {
  if (!is_mean_) return;
  VisitDataType(out_->dtype(), [&]<typename T>() {
    T* element = out_->data<T>();
    for (const int64_t count : counts_) {
      if constexpr (std::is_same_v<T, uint64_t>) {
        if (count > 1) *element /= count;
      } else if constexpr (std::is_integral_v<T>) {
        if (count > 1) *element = Cast<T>(Cast<int64_t>(*element) / count);
      } else if (count > 1) {
        *element = Cast<T>(Cast<double>(*element) / static_cast<double>(count));
      }
      ++element;
    }
  });
}

Strides StridesAlong(const DDim& value, const DDim& target) {
  Strides strides{};
  Dim stride = 1;
  for (int axis = value.size() - 1, along = target.size() - 1; axis >= 0;
       --axis, --along) {
    if (value[axis] == 1) continue;
    OARLOCK_ENFORCE(
        Compatible(value[axis], 1) ||
            (along >= 0 && Compatible(value[axis], target[along])),
        errors::InvalidArgument("values of shape %s do not broadcast to %s",
                                value, target));
    if (along >= 0) strides[along] = stride;
    stride *= value[axis];
  }
  return strides;
}

}  // namespace oarlock
