// The operator of examples/swiglu, for PyTorch, on the vectors that its own
// kernels use. It is compiled for this processor alone.

#include <ATen/ATen.h>
#include <ATen/Parallel.h>
#include <ATen/cpu/vec/functional.h>
#include <torch/library.h>

static at::Tensor BiasSwiglu(const at::Tensor& input, const at::Tensor& bias) {
  using Vec = at::vec::Vectorized<float>;
  TORCH_CHECK(bias.dim() == 1 && bias.size(0) == input.size(-1));
  const at::Tensor x = input.contiguous();
  const at::Tensor shifts = bias.contiguous();
  const int64_t n = x.size(-1) / 2;
  at::Tensor out =
      at::empty_like(x.narrow(-1, 0, n), at::MemoryFormat::Contiguous);
  const auto swiglu = [](Vec gate, Vec gate_bias, Vec value, Vec value_bias) {
    gate = gate + gate_bias;
    return gate / (Vec(1.0F) + gate.neg().exp_u20()) * (value + value_bias);
  };
  at::parallel_for(0, out.numel() / n, 1, [&](int64_t row, int64_t end) {
    for (; row < end; ++row) {
      const float* in = x.data_ptr<float>() + (2 * n * row);
      const float* b = shifts.data_ptr<float>();
      at::vec::map4(swiglu, out.data_ptr<float>() + (n * row), in, b, in + n,
                    b + n, n);
    }
  });
  return out;
}

TORCH_LIBRARY(example, library) { library.def("bias_swiglu", BiasSwiglu); }
