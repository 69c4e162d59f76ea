// The operator of examples/fit_length, for PyTorch.

#include <ATen/ATen.h>
#include <ATen/Parallel.h>
#include <torch/library.h>

#include <algorithm>

static at::Tensor FitLength(const at::Tensor& input,
                            const at::Tensor& new_length,
                            const at::Scalar& padding) {
  TORCH_CHECK(input.dim() > 0, "X must have an axis");
  const at::Tensor x = input.contiguous();
  const int64_t old_length = x.size(-1);
  const int64_t length = new_length.item<int64_t>();
  const int64_t kept = std::min(old_length, length);
  auto dims = x.sizes().vec();
  dims.back() = length;
  at::Tensor out = at::empty(dims, x.options());
  if (out.numel() == 0) return out;
  AT_DISPATCH_ALL_TYPES_AND2(
      at::kHalf, at::kBFloat16, x.scalar_type(), "fit_length", [&] {
        const auto value = padding.to<scalar_t>();
        at::parallel_for(
            0, out.numel() / length, 1, [&](int64_t begin, int64_t end) {
              for (int64_t row = begin; row < end; ++row) {
                scalar_t* to = out.data_ptr<scalar_t>() + row * length;
                std::copy_n(x.data_ptr<scalar_t>() + row * old_length, kept,
                            to);
                std::fill(to + kept, to + length, value);
              }
            });
      });
  return out;
}

TORCH_LIBRARY(example, library) {
  library.def(
      "fit_length(Tensor x, Tensor length, Scalar padding=0) -> Tensor");
}
TORCH_LIBRARY_IMPL(example, CPU, library) {
  library.impl("fit_length", FitLength);
}
