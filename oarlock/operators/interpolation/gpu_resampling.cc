// PrepareResampling() on a GPU.

#include <algorithm>
#include <utility>

#include "oarlock/kernels/cuda/resample.h"
#include "oarlock/operators/gpu/gpu_kernel.h"
#include "oarlock/operators/interpolation/resampling.h"

namespace oarlock {
namespace {

// Lists in the GPU's memory, which lives as long as any copy of this.
class Tables {
 public:
  explicit Tables(Place place) : place_(place) {}

  template <typename T>
  const T* Add(const std::vector<T>& list) {
    tensors_.push_back(
        Tensor::FromVector<T>({std::ssize(list)}, list).CopyTo(place_));
    return tensors_.back().data<T>();
  }

 private:
  Place place_;
  std::vector<Tensor> tensors_;
};

cuda::Resampling::Axis Upload(const kernels::AxisTaps& taps,
                              int64_t input_stride, int64_t output_stride,
                              Tables* tables) {
  std::vector<int64_t> starts = {0};
  std::vector<int64_t> offsets;
  std::vector<float> weights;
  for (int64_t i = 0; i < taps.outputs(); ++i) {
    for (const auto& [source, weight] : taps[i]) {
      offsets.push_back(source * input_stride);
      weights.push_back(static_cast<float>(weight));
    }
    starts.push_back(std::ssize(offsets));
  }
  return {taps.outputs(), output_stride, tables->Add(starts),
          tables->Add(offsets), tables->Add(weights)};
}

}  // namespace

Launch PrepareGpuResampling(const ExecutionContext& ctx,
                            const std::vector<kernels::AxisTaps>& axes,
                            double fill) {
  const Tensor* x = ctx.Input("X");
  Tensor* out = ctx.Output("Out");
  Tables tables(ctx.GetPlace());
  cuda::Resampling resampling = {.others = {},
                                 .fill = static_cast<float>(fill)};
  Strides others = x->strides();
  // The length of the runs that are contiguous in both output and input.
  int64_t run = out->numel();
  for (const kernels::AxisTaps& taps : axes) {
    const int64_t stride = out->strides()[taps.axis()];
    resampling.axes[resampling.axis_count++] =
        Upload(taps, std::exchange(others[taps.axis()], 0), stride, &tables);
    run = std::min(run, stride);
  }
  resampling.others =
      kernels::StridedSpace::Make(out->dims(), out->strides(), {&others, 1});
  return cuda::VisitPacks(x->dtype(), run, [&]<typename T, int kWidth>() {
    return Launch([=, tables = tables, gpu = &GpuOf(ctx)] {
      cuda::ForEachIndex(*gpu, out->numel() / kWidth,
                         cuda::ResampleElement<T, kWidth>{
                             resampling, x->data<T>(), out->data<T>()});
    });
  });
}

}  // namespace oarlock
