// Max pooling by a ratio that need not be whole.

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "oarlock/operators/shape_rules.h"

namespace oarlock {
namespace {

template <int kAxes>
class FractionalPoolMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kWideFloatTypes);
    AddInput("x", "A batch of images, channels first.").OfType("T");
    AddOutput("out", "The maxima.").OfType("T");
    AddOutput("mask", "Where each is in its channel of its image.")
        .OfType(kTypes<int32_t>)
        .AsIntermediate();
    const auto one_per_axis = [](const std::vector<int>& sizes) {
      OARLOCK_ENFORCE_EQ(
          sizes.size(), kAxes,
          errors::InvalidArgument("must hold %d numbers", kAxes));
    };
    AddAttr<std::vector<int>>("output_size", "That of the pooled images.")
        .GreaterThan(0)
        .AddCustomChecker(one_per_axis);
    AddAttr<std::vector<int>>("kernel_size",
                              "The windows' size. With 0, they tile the axis.")
        .SetDefault(std::vector<int>(kAxes, 0))
        .EqualGreaterThan(0)
        .AddCustomChecker(one_per_axis);
    AddAttr<float>("random_u",
                   "Between 0 and 1. It decides where the longer steps fall.")
        .AddCustomChecker([](float u) {
          OARLOCK_ENFORCE(u != 0, errors::Unimplemented(
                                      "random windows are not supported; "
                                      "export the model with a random_u"));
          OARLOCK_ENFORCE(u > 0 && u < 1,
                          errors::InvalidArgument("must be between 0 and 1"));
        });
    AddSample(
        {{"x", kAxes == 2 ? DDim{2, 2, 7, 5} : DDim{1, 2, 4, 7, 5}}},
        {{"output_size", std::vector<int>(kAxes, 3)}, {"random_u", 0.25}});
    AddComment("Takes maxima over windows whose steps differ by up to 1.");
  }
};

class FractionalPoolOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const auto& sizes = ctx->Attr<std::vector<int>>("output_size");
    const auto& window = ctx->Attr<std::vector<int>>("kernel_size");
    DDim dims = MatchInputDim(
        *ctx, "x", DDim::Unknown(static_cast<int>(sizes.size()) + 2));
    for (int axis = 0; axis + 2 < dims.size(); ++axis) {
      Dim& size = dims[axis + 2];
      const int64_t least =
          int64_t{sizes[axis]} - 1 + std::max(window[axis], 1);
      OARLOCK_ENFORCE(
          !size.is_known() || size >= least,
          errors::InvalidArgument("a size of %s is too small for %d windows",
                                  size, sizes[axis]));
      size = sizes[axis];
    }
    for (const char* slot : {"out", "mask"}) ctx->SetOutputDim(slot, dims);
  }
};

struct Interval {
  int64_t begin;
  int64_t end;
};

// In float32, since where Paddle's windows start depends on its rounding.
std::vector<Interval> FractionalWindows(int64_t input, int64_t output,
                                        int64_t window, float u) {
  const auto real = [](int64_t n) { return static_cast<float>(n); };
  const int64_t steps = window > 0 ? output - 1 : output;
  const float ratio = steps == 0 ? 0 : real(input - window) / real(steps);
  if (window == 0) {
    const int64_t whole = input / output;
    u *= std::min((real(whole + 2) / ratio) - 1,
                  (real(input + 1 - whole) / ratio) - real(output - 1));
  }
  const auto start = [&](int64_t i) {
    return static_cast<int64_t>((real(i) + u) * ratio) -
           static_cast<int64_t>(u * ratio);
  };
  std::vector<Interval> windows;
  for (int64_t i = 0; i < output; ++i) {
    const int64_t begin = std::clamp<int64_t>(start(i), 0, input - 1);
    windows.push_back(
        {begin, std::clamp(window > 0 ? begin + window : start(i + 1),
                           begin + 1, input)});
  }
  return windows;
}

using Sizes3 = std::array<int64_t, 3>;

// Where the first maximum, or a NaN, is in a box of a volume.
template <typename T>
int64_t PeakIn(const T* volume, const Sizes3& sizes,
               const std::array<Interval, 3>& box) {
  int64_t peak = -1;
  for (int64_t d = box[0].begin; d < box[0].end; ++d) {
    for (int64_t h = box[1].begin; h < box[1].end; ++h) {
      for (int64_t w = box[2].begin; w < box[2].end; ++w) {
        const int64_t at = (((d * sizes[1]) + h) * sizes[2]) + w;
        if (peak < 0 || volume[at] > volume[peak] || std::isnan(volume[at])) {
          peak = at;
        }
      }
    }
  }
  return peak;
}

template <typename T>
class FractionalPoolKernel : public OpKernel<T> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    const Tensor& x = *ctx.Input("x");
    const int axes = x.dims().size() - 2;
    // An image is a volume of depth 1.
    Sizes3 sizes = {1, 1, 1};
    std::array<std::vector<Interval>, 3> windows = {{{{0, 1}}}};
    for (int axis = 0; axis < axes; ++axis) {
      sizes[axis + 3 - axes] = x.dims()[axis + 2];
      windows[axis + 3 - axes] = FractionalWindows(
          x.dims()[axis + 2], ctx.Attr<std::vector<int>>("output_size")[axis],
          ctx.Attr<std::vector<int>>("kernel_size")[axis],
          ctx.Attr<float>("random_u"));
    }
    T* out = ctx.Output("out")->data<T>();
    auto* mask = ctx.Output("mask")->data<int32_t>();
    for (int64_t start = 0; start < x.numel();
         start += sizes[0] * sizes[1] * sizes[2]) {
      const T* volume = x.data<T>() + start;
      for (const Interval& d : windows[0]) {
        for (const Interval& h : windows[1]) {
          for (const Interval& w : windows[2]) {
            const int64_t peak = PeakIn(volume, sizes, {d, h, w});
            *out++ = volume[peak];
            *mask++ = static_cast<int32_t>(peak);
          }
        }
      }
    }
  }
};

REGISTER_OPERATOR(fractional_max_pool2d, FractionalPoolOp,
                  FractionalPoolMaker<2>);
REGISTER_OP_KERNELS(fractional_max_pool2d, FractionalPoolKernel,
                    kWideFloatTypes);
REGISTER_OPERATOR(fractional_max_pool3d, FractionalPoolOp,
                  FractionalPoolMaker<3>);
REGISTER_OP_KERNELS(fractional_max_pool3d, FractionalPoolKernel,
                    kWideFloatTypes);

}  // namespace
}  // namespace oarlock
