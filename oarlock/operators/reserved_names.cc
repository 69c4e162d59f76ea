// A user's operator replaces a built-in one of its name, since it may be the
// older of the two. These were built in from the start, so a clash with one of
// them is a mistake. The list never grows.

#include "oarlock/framework/registry.h"

namespace oarlock {
namespace {

[[maybe_unused]] const bool kAreReserved = ReserveOps(
    "activated_conv2d activated_conv2d_transpose assign assign_value "
    "batch_norm bilinear_interp bilinear_interp_v2 cast clip concat "
    "constant_of_shape conv2d conv2d_transpose depthwise_conv2d "
    "depthwise_conv2d_transpose dropout elementwise_add elementwise_div "
    "elementwise_floordiv elementwise_max elementwise_min elementwise_mod "
    "elementwise_mul elementwise_pow elementwise_sub exp eye fill_any_like "
    "fill_constant fill_constant_batch_size_like fill_zeros_like flatten "
    "flatten2 flatten_contiguous_range gaussian_random hard_sigmoid hard_swish "
    "leaky_relu linspace matmul matmul_v2 mul nearest_interp nearest_interp_v2 "
    "pool2d prelu range relu relu6 reshape reshape2 scale shape shape64 "
    "sigmoid slice softmax split sqrt squeeze2 swish tanh transpose transpose2 "
    "uniform_random unsqueeze2");

// A kernel that came later than its operator gives way likewise, as all do that
// are widened or for a device.
[[maybe_unused]] const bool kAreReleased =
    ReleaseKernels("matmul_v2", CPUDeviceContext::kDevice, kIndexTypes);

}  // namespace
}  // namespace oarlock
