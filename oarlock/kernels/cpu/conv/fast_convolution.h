#ifndef OARLOCK_KERNELS_CPU_CONV_FAST_CONVOLUTION_H_
#define OARLOCK_KERNELS_CPU_CONV_FAST_CONVOLUTION_H_

#include <cstdint>
#include <variant>

#include "oarlock/kernels/cpu/conv/convolution.h"
#include "oarlock/kernels/cpu/conv/separable_convolution.h"
#include "oarlock/kernels/cpu/conv/winograd.h"

namespace oarlock::kernels {

// A float32 convolution for one shape, by its fastest method.
class FastConvolution {
 public:
  struct Options {
    // The distance between output pixels, or 0 if they are dense.
    int64_t pitch = 0;
    bool has_residual = false;
    // Allows Winograd's method. It must outlive the convolution.
    const WinogradGuard* guard = nullptr;
  };

  FastConvolution(const CPUDeviceContext& cpu,
                  const Convolution<float>& convolution, int64_t images,
                  const Windows& windows, const Options& options);

  // Counts elements, not bytes.
  int64_t scratch_size() const;
  void Run(const float* input, const float* packed_weights,
           const Epilogue& epilogue, float* scratch, float* output) const;

 private:
  using Method = std::variant<PackedGemm, SeparableConvolution, Winograd>;

  static Method Choose(const CPUDeviceContext& cpu,
                       const Convolution<float>& convolution, int64_t images,
                       const Windows& windows, const Options& options);

  const CPUDeviceContext* cpu_;
  PanelLayout layout_;
  Method method_;
};

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_CPU_CONV_FAST_CONVOLUTION_H_
