// The elementwise operator of examples/embedding, for PyTorch. It is a plain
// loop, since TensorIterator's kernels would need further headers.

#include <ATen/ATen.h>
#include <torch/library.h>

static at::Tensor SquaredDifference(const at::Tensor& a, const at::Tensor& b) {
  const auto both = at::broadcast_tensors({a, b});
  const at::Tensor x = both[0].contiguous();
  const at::Tensor y = both[1].contiguous();
  at::Tensor out = at::empty_like(x);
  AT_DISPATCH_FLOATING_TYPES_AND2(
      at::kHalf, at::kBFloat16, x.scalar_type(), "squared_difference", [&] {
        const scalar_t* from = x.data_ptr<scalar_t>();
        const scalar_t* less = y.data_ptr<scalar_t>();
        scalar_t* to = out.data_ptr<scalar_t>();
        for (int64_t i = 0, count = out.numel(); i < count; ++i) {
          to[i] = (from[i] - less[i]) * (from[i] - less[i]);
        }
      });
  return out;
}

TORCH_LIBRARY(example, library) {
  library.def("squared_difference(Tensor x, Tensor y) -> Tensor");
}
TORCH_LIBRARY_IMPL(example, CPU, library) {
  library.impl("squared_difference", SquaredDifference);
}
