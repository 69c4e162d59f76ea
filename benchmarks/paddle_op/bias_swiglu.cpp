// The operator of examples/swiglu, as Paddle's manual teaches.

#include <cmath>
#include <vector>

#include "paddle/extension.h"

std::vector<std::vector<int64_t>> Shapes(std::vector<int64_t> x,
                                         std::vector<int64_t> /*bias*/) {
  if (x.back() > 0) x.back() /= 2;
  return {x};
}

std::vector<paddle::DataType> Dtypes(paddle::DataType x,
                                     paddle::DataType /*bias*/) {
  return {x};
}

std::vector<paddle::Tensor> BiasSwiglu(const paddle::Tensor& x,
                                       const paddle::Tensor& bias) {
  PD_CHECK(bias.numel() == x.shape().back(), "one bias for each column");
  auto out = paddle::empty(Shapes(x.shape(), {})[0], x.dtype(), x.place());
  const int64_t n = bias.numel() / 2;
  PD_DISPATCH_FLOATING_TYPES(
      x.dtype(), "bias_swiglu", ([&] {
        const data_t* b = bias.data<data_t>();
        for (int64_t row = 0; row < out.numel() / n; ++row) {
          const data_t* in = x.data<data_t>() + (2 * n * row);
          data_t* to = out.data<data_t>() + (n * row);
          for (int64_t i = 0; i < n; ++i) {
            const data_t gate = in[i] + b[i];
            to[i] = gate / (1 + std::exp(-gate)) * (in[n + i] + b[n + i]);
          }
        }
      }));
  return {out};
}

PD_BUILD_OP(bias_swiglu)
    .Inputs({"X", "Bias"})
    .Outputs({"Out"})
    .SetKernelFn(PD_KERNEL(BiasSwiglu))
    .SetInferShapeFn(PD_INFER_SHAPE(Shapes))
    .SetInferDtypeFn(PD_INFER_DTYPE(Dtypes));
