// Two operators in Paddle's interface. Paddle and Oarlock both build this file.

#include <cstdint>
#include <vector>

#include "paddle/extension.h"

namespace {

using Shape = std::vector<int64_t>;

// Zero where `mask`, if there is one, is false.
paddle::Tensor Masked(const paddle::Tensor& x,
                      const paddle::optional<paddle::Tensor>& mask) {
  return mask ? x * mask->cast(x.dtype()) : x;
}

// The leaky ReLU of the sum of `xs`, masked.
std::vector<paddle::Tensor> LeakySum(
    const std::vector<paddle::Tensor>& xs,
    const paddle::optional<paddle::Tensor>& mask, float slope) {
  PD_CHECK(slope > 0, "slope must be positive, but is ", slope);
  paddle::Tensor sum = xs[0];
  for (size_t i = 1; i < xs.size(); ++i) sum = sum + xs[i];
  paddle::Tensor out = paddle::empty_like(sum);
  PD_DISPATCH_FLOATING_TYPES(sum.dtype(), "leaky_sum", [&] {
    const data_t* from = sum.data<data_t>();
    data_t* to = out.data<data_t>();
    for (int64_t i = 0; i < sum.numel(); ++i) {
      to[i] = from[i] > 0 ? from[i] : slope * from[i];
    }
  });
  return {Masked(out, mask)};
}

std::vector<Shape> LeakySumShape(const std::vector<Shape>& xs,
                                 const paddle::optional<Shape>& mask) {
  for (const Shape& x : xs) PD_CHECK(x == xs[0], "X must have one shape");
  PD_CHECK(!mask || *mask == xs[0], "Mask must be shaped like X");
  return {xs[0]};
}

std::vector<paddle::DataType> LeakySumDtype(
    const std::vector<paddle::DataType>& xs,
    const paddle::optional<paddle::DataType>& mask) {
  PD_CHECK(!mask || *mask == paddle::DataType::BOOL, "Mask must be bool");
  return {xs[0]};
}

std::vector<paddle::Tensor> LeakySumGrad(
    const std::vector<paddle::Tensor>& xs,
    const paddle::optional<paddle::Tensor>& mask, const paddle::Tensor& out,
    const paddle::Tensor& out_grad, float slope) {
  const paddle::Tensor grad = paddle::experimental::where(
      out > paddle::experimental::zeros_like(out), out_grad, out_grad * slope);
  std::vector<paddle::Tensor> grads;
  for (const paddle::Tensor& x : xs) {
    grads.push_back(Masked(grad, mask).copy_to(x.place(), /*blocking=*/true));
  }
  return grads;
}

// Moves `average` towards `x`, in place, and returns the gap that it had.
std::vector<paddle::Tensor> LeakyAverage(const paddle::Tensor& x,
                                         paddle::Tensor& average, float rate) {
  PD_CHECK(x.shape() == average.shape(), "X and Average must have one shape");
  const paddle::Tensor gap = x - average;
  PD_DISPATCH_FLOATING_TYPES(x.dtype(), "leaky_average", [&] {
    for (int64_t i = 0; i < x.numel(); ++i) {
      average.data<data_t>()[i] += rate * gap.data<data_t>()[i];
    }
  });
  return {gap};
}

std::vector<Shape> GapShape(const Shape& x, const Shape& /*average*/) {
  return {x};
}

std::vector<paddle::DataType> GapDtype(paddle::DataType x,
                                       paddle::DataType /*average*/) {
  return {x};
}

}  // namespace

PD_BUILD_OP(leaky_sum)
    .Inputs({paddle::Vec("X"), paddle::Optional("Mask")})
    .Outputs({"Out"})
    .Attrs({"slope: float"})
    .SetKernelFn(PD_KERNEL(LeakySum))
    .SetInferShapeFn(PD_INFER_SHAPE(LeakySumShape))
    .SetInferDtypeFn(PD_INFER_DTYPE(LeakySumDtype));

PD_BUILD_GRAD_OP(leaky_sum)
    .Inputs({paddle::Vec("X"), paddle::Optional("Mask"), "Out",
             paddle::Grad("Out")})
    .Outputs({paddle::Grad(paddle::Vec("X"))})
    .Attrs({"slope: float"})
    .SetKernelFn(PD_KERNEL(LeakySumGrad));

PD_BUILD_OP(leaky_average)
    .Inputs({"X", "Average"})
    .Outputs({"Gap", "AverageOut"})
    .Attrs({"rate: float"})
    .SetInplaceMap({{"Average", "AverageOut"}})
    .SetKernelFn(PD_KERNEL(LeakyAverage))
    .SetInferShapeFn(PD_INFER_SHAPE(GapShape))
    .SetInferDtypeFn(PD_INFER_DTYPE(GapDtype));
