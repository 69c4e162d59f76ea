#include <cmath>
#include <type_traits>

#include "oarlock/operators/creation/creation.h"

namespace oarlock {
namespace {

class LinspaceOpMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddInput("Start", "One element: the first point.").OnHost();
    AddInput("Stop", "One element: the last point.").OnHost();
    AddInput("Num", "One element: how many points.")
        .OfType(kIndexTypes)
        .DecidesShape();
    DeclareTypedOutput(this, kNumberTypes, "The points.");
    AddComment(
        "Makes evenly spaced points from Start to Stop, which are converted to "
        "the dtype first and must fit in it. Both ends are exact, and a single "
        "point is Start. Integer points are each truncated toward zero.");
  }
};

class LinspaceOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    CheckOneElement(*ctx, "Start");
    CheckOneElement(*ctx, "Stop");
    ctx->SetOutputDim("Out", {ReadSize(*ctx, "Num")});
  }
};

// Point `i` of those from 0 to `last`, for an `i` between the two.
template <typename T>
OARLOCK_HOST_DEVICE T InnerPoint(T start, T stop, int64_t i, int64_t last) {
  if constexpr (std::is_integral_v<T>) {
    // Exact: the products of 32-bit ends fit in a word while `last` does too.
    if (sizeof(T) <= 4 && last <= INT32_MAX) {
      return static_cast<T>((start * (last - i) + stop * i) / last);
    }
    return static_cast<T>(
        (__int128_t{start} * (last - i) + __int128_t{stop} * i) / last);
  } else {
    const auto from = Cast<double>(start);
    const auto to = Cast<double>(stop);
    if (!std::isfinite(from) || !std::isfinite(to)) return Cast<T>(from + to);
    const auto steps = static_cast<double>(last);
    const double step = std::isfinite(to - from)
                            ? (to - from) / steps
                            : (to / steps) - (from / steps);
    // From the nearer end, so that no product spans more than half the way.
    return Cast<T>(i <= last - i ? from + (step * static_cast<double>(i))
                                 : to - (step * static_cast<double>(last - i)));
  }
}

template <typename T>
struct LinspaceElement {
  OARLOCK_HOST_DEVICE void operator()(int64_t i) const {
    if (i == 0 || i == last) {
      out[i] = i == 0 ? start : stop;
    } else {
      out[i] = InnerPoint(start, stop, i, last);
    }
  }

  T start;
  T stop;
  int64_t last;
  T* out;
};

template <typename T>
T ReadEnd(const Tensor& end, const char* slot) {
  const Scalar value = end.at(0);
  OARLOCK_ENFORCE(value.FitsIn(kDataTypeOf<T>),
                  errors::InvalidArgument("%s %s does not fit in %s", slot,
                                          value, DataType{kDataTypeOf<T>}));
  return value.To<T>();
}

template <typename Device, typename T>
class LinspaceKernel : public PreparedKernel<T> {
 public:
  Launch Prepare(const ExecutionContext& ctx) const override {
    const Tensor* start = ctx.Input("Start");
    const Tensor* stop = ctx.Input("Stop");
    Tensor* out = ctx.Output("Out");
    return [=, count = out->numel(), device = &ctx.device_context<Device>()] {
      kernels::ForEachIndex(*device, count,
                            LinspaceElement<T>{ReadEnd<T>(*start, "Start"),
                                               ReadEnd<T>(*stop, "Stop"),
                                               count - 1, out->data<T>()});
    };
  }
};

REGISTER_OP_WITHOUT_GRADIENT(linspace, LinspaceOp, LinspaceOpMaker);
REGISTER_OP_KERNELS(linspace, LinspaceKernel, kNumberTypes);
REGISTER_OP_VERSION(linspace).AddCheckpoint(
    "The program can choose the dtype.",
    OpVersionDesc().NewAttr("dtype", "The dtype of Out.", DataType::kFloat32));

}  // namespace
}  // namespace oarlock
