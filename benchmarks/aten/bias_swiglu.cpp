// The operator of examples/swiglu, for PyTorch, on the vectors that its own
// kernels use. It is compiled for this processor alone.

#include <ATen/ATen.h>
#include <ATen/Parallel.h>
#include <ATen/cpu/vec/vec.h>
#include <torch/library.h>

static at::Tensor BiasSwiglu(const at::Tensor& input, const at::Tensor& bias) {
  using Vec = at::vec::Vectorized<float>;
  TORCH_CHECK(bias.dim() == 1 && bias.size(0) == input.size(-1));
  const at::Tensor x = input.contiguous();
  const at::Tensor shifts = bias.contiguous();
  const int64_t n = x.size(-1) / 2;
  at::Tensor out =
      at::empty_like(x.narrow(-1, 0, n), at::MemoryFormat::Contiguous);
  at::parallel_for(0, out.numel() / n, 1, [&](int64_t row, int64_t end) {
    for (; row < end; ++row) {
      const float* in = x.data_ptr<float>() + (2 * n * row);
      const float* b = shifts.data_ptr<float>();
      for (int64_t i = 0; i < n; i += Vec::size()) {
        const int64_t count = std::min<int64_t>(Vec::size(), n - i);
        const Vec gate = Vec::loadu(in + i, count) + Vec::loadu(b + i, count);
        const Vec value =
            Vec::loadu(in + n + i, count) + Vec::loadu(b + n + i, count);
        (gate / (Vec(1) + gate.neg().exp()) * value)
            .store(out.data_ptr<float>() + (n * row) + i, count);
      }
    }
  });
  return out;
}

TORCH_LIBRARY(example, library) { library.def("bias_swiglu", BiasSwiglu); }
