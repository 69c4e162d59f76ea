#include <algorithm>
#include <complex>
#include <vector>

#include "oarlock/kernels/cpu/signal/fourier.h"
#include "oarlock/kernels/lanes.h"
#include "oarlock/operators/common/integer_arguments.h"

namespace oarlock {
namespace {

class DftMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kWideFloatTypes);
    AddInput("X", "Its last axis has a real part, and maybe an imaginary one.")
        .OfType("T");
    AddShapeInput(this, "Length",
                  "One element: the signal's length, to which X is cut or "
                  "padded with zeros.");
    DeclareIntInput(this, "AxisTensor", "axis");
    AddOutput("Out", "Complex, unless it is the inverse of one side.")
        .OfType("T");
    AddAttr<int>("axis", "The axis to transform; any but the last.")
        .SetDefault(-2);
    AddAttr<bool>("inverse", "Whether X is the spectrum.").SetDefault(false);
    AddAttr<bool>("onesided",
                  "Whether the spectrum has just its first length / 2 + 1 "
                  "bins, as that of a real signal may.")
        .SetDefault(false);
    AddSample({{"X", {3, 10, 2}}});
    AddComment(
        "The discrete Fourier transform, computed in float64. The bins of a "
        "real signal that must be real get +0 as their imaginary part.");
  }
};

// The length of the signal, unless the input `Length` gives it.
Dim DefaultLength(const OpContext& ctx, Dim size) {
  if (!ctx.Attr<bool>("inverse") || !ctx.Attr<bool>("onesided")) return size;
  return size.is_known() ? Dim(std::max<int64_t>(size - 1, 0) * 2) : Dim();
}

class DftOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    DDim dims = ctx->GetInputDim("X");
    const int last = dims.size() - 1;
    OARLOCK_ENFORCE(
        last >= 1 && (Compatible(dims[last], 1) || Compatible(dims[last], 2)),
        errors::InvalidArgument("X must be [..., length, 1 or 2], not %s",
                                dims));
    const bool is_inverse = ctx->Attr<bool>("inverse");
    const bool is_onesided = ctx->Attr<bool>("onesided");
    if (const auto given = IntArgument(*ctx, "AxisTensor", "axis").value()) {
      const int axis = dims.Axis(*given);
      OARLOCK_ENFORCE(axis < last, errors::InvalidArgument(
                                       "the last axis cannot be transformed"));
      const Dim length = ctx->HasInput("Length")
                             ? ReadSize(*ctx, "Length")
                             : DefaultLength(*ctx, dims[axis]);
      OARLOCK_ENFORCE(length != 0,
                      errors::InvalidArgument("the signal is empty"));
      dims[axis] = length;
      if (is_onesided && !is_inverse) {
        dims[axis] = length.is_known() ? Dim((length / 2) + 1) : Dim();
      }
    } else {
      dims = DDim::Unknown(dims.size());
    }
    dims[last] = is_inverse && is_onesided ? 1 : 2;
    ctx->SetOutputDim("Out", dims);
  }
};

template <typename T>
class DftKernel : public OpKernel<T> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    const Tensor& x = *ctx.Input("X");
    Tensor* out = ctx.Output("Out");
    const int64_t axis = x.dims().Axis(IntArgument(ctx, "AxisTensor", "axis"));
    const int last = x.dims().size() - 1;
    const auto from = kernels::Lanes::Along(x.dims().Slice(0, last), axis);
    const auto to = kernels::Lanes::Along(out->dims().Slice(0, last), axis);
    const int64_t parts = x.dims()[last];
    const int64_t out_parts = out->dims()[last];
    const int64_t length = ctx.HasInput("Length")
                               ? ctx.Input("Length")->at(0).To<int64_t>()
                               : int64_t{DefaultLength(ctx, from.size)};
    const bool is_inverse = ctx.Attr<bool>("inverse");
    const bool is_half_given = out_parts == 1;
    const int64_t given =
        std::min(from.size, is_half_given ? (length / 2) + 1 : length);
    const auto transform_lanes = [&](int64_t lane, int64_t end) {
      kernels::FourierTransform transform(length, is_inverse);
      std::vector<std::complex<double>> line(length);
      for (; lane < end; ++lane) {
        std::ranges::fill(line, 0);
        for (int64_t i = 0; i < given; ++i) {
          const T* value =
              x.data<T>() + ((from.Start(lane) + (i * from.inner)) * parts);
          line[i] = {value[0], parts == 2 ? value[1] : 0};
          if (is_half_given && i > 0) line[length - i] = std::conj(line[i]);
        }
        transform.Apply(&line);
        for (int64_t i = 0; i < to.size; ++i) {
          T* value =
              out->data<T>() + ((to.Start(lane) + (i * to.inner)) * out_parts);
          // A phase would jump by 2 pi with the sign of a zero. Adding 0 drops
          // it.
          value[0] = static_cast<T>(line[i].real() + 0.0);
          if (out_parts == 1) continue;
          value[1] = parts == 1 && 2 * i % length == 0
                         ? 0
                         : static_cast<T>(line[i].imag() + 0.0);
        }
      }
    };
    ctx.device_context<CPUDeviceContext>().ParallelFor(to.count(), 40 * length,
                                                       transform_lanes);
  }
};

REGISTER_OPERATOR(dft, DftOp, DftMaker);
REGISTER_OP_KERNELS(dft, DftKernel, kWideFloatTypes);

}  // namespace
}  // namespace oarlock
