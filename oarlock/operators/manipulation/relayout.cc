// The kernel of the steps that change a tensor's layout.

#include "oarlock/framework/op_registry.h"
#include "oarlock/framework/registry/devices.h"
#include "oarlock/kernels/cpu/movement/copy.h"
#include "oarlock/kernels/cpu/simd/vector_math.h"
#include "oarlock/operators/gpu/gpu_map.h"

namespace oarlock {
namespace {

// A fast path for colour images, which nearly every network starts with.
Launch PrepareColour(const CPUDeviceContext& cpu, const Tensor* x,
                     Tensor* out) {
  return [&cpu, x, out, height = int64_t{x->dims()[2]},
          width = int64_t{x->dims()[3]}] {
    cpu.ParallelFor(x->dims()[0] * height, width,
                    [&](int64_t begin, int64_t end) {
                      for (int64_t line = begin; line < end; ++line) {
                        const int64_t first =
                            (line / height * 3 * height) + (line % height);
                        kernels::VectorInterleave(
                            x->data<float>() + (first * width), height * width,
                            out->data<float>() + (line * width * 3), width);
                      }
                    });
  };
}

class RelayoutKernel : public PreparedKernel<> {
 public:
  Launch Prepare(const ExecutionContext& ctx) const override {
    const Tensor* x = ctx.Input("X");
    Tensor* out = ctx.Output("Out");
    if (!ctx.GetPlace().is_cpu()) {
      return PrepareGpuCopy(ctx, x->dims(), GpuView::Of(*x), GpuView::Of(*out));
    }
    if (x->dtype() == DataType::kFloat32 && x->layout() == DataLayout::kNCHW &&
        x->dims().size() == 4 && x->dims()[1] == 3) {
      return PrepareColour(ctx.device_context<CPUDeviceContext>(), x, out);
    }
    const auto space = kernels::StridedSpace::Make(
        out->dims(), out->strides(), std::array<Strides, 1>{x->strides()});
    return [=, cpu = &ctx.device_context<CPUDeviceContext>()] {
      kernels::Gather(*cpu, space, SizeOf(x->dtype()), x->raw_data(),
                      out->raw_data());
    };
  }
};

[[maybe_unused]] const bool kConversionAdded =
    AddConversion(Conversion::kLayout, CPUDeviceContext::kDevice,
                  &internal::CreateKernel<RelayoutKernel>) &&
    AddConversion(Conversion::kLayout, CUDADeviceContext::kDevice,
                  &internal::CreateKernel<RelayoutKernel>);

}  // namespace
}  // namespace oarlock
