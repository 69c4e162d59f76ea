// The kernel of the steps that change a tensor's layout.

#include "oarlock/framework/op_registry.h"
#include "oarlock/framework/registry.h"
#include "oarlock/kernels/cpu/copy.h"

namespace oarlock {
namespace {

class RelayoutKernel : public PreparedKernel<> {
 public:
  Launch Prepare(const ExecutionContext& ctx) const override {
    const Tensor* x = ctx.Input("X");
    Tensor* out = ctx.Output("Out");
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
                  &internal::CreateKernel<RelayoutKernel>);

}  // namespace
}  // namespace oarlock
