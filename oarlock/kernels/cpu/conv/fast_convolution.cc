#include "oarlock/kernels/cpu/conv/fast_convolution.h"

#include "oarlock/kernels/cpu/conv/depthwise.h"

namespace oarlock::kernels {

FastConvolution::FastConvolution(const CPUDeviceContext& cpu,
                                 const Convolution<float>& convolution,
                                 int64_t images, const Windows& windows,
                                 const Options& options)
    : cpu_(&cpu),
      layout_(convolution.layout()),
      method_(Choose(cpu, convolution, images, windows, options)) {}

FastConvolution::Method FastConvolution::Choose(
    const CPUDeviceContext& cpu, const Convolution<float>& convolution,
    int64_t images, const Windows& windows, const Options& options) {
  const PanelLayout& layout = convolution.layout();
  const int64_t pitch = options.pitch > 0 ? options.pitch : layout.columns();
  if (convolution.is_depthwise() && !options.has_residual &&
      DepthwiseLine::Suits(windows)) {
    return SeparableConvolution(images, windows, pitch);
  }
  if (convolution.is_dense() && options.guard != nullptr &&
      Winograd::IsFaster(cpu, layout, images, windows)) {
    return Winograd(cpu, *options.guard, layout, images, windows, pitch);
  }
  return convolution.Plan(images, windows, options.pitch);
}

int64_t FastConvolution::scratch_size() const {
  const auto* winograd = std::get_if<Winograd>(&method_);
  return winograd == nullptr ? 0 : winograd->scratch_size();
}

void FastConvolution::Run(const float* input, const float* packed_weights,
                          const Epilogue& epilogue, float* scratch,
                          float* output) const {
  if (const auto* gemm = std::get_if<PackedGemm>(&method_)) {
    gemm->Run(*cpu_, input, packed_weights, output, epilogue);
  } else if (const auto* winograd = std::get_if<Winograd>(&method_)) {
    winograd->Run(input, packed_weights, epilogue, scratch, output);
  } else {
    std::get<SeparableConvolution>(method_).Run(
        *cpu_, {{}, {layout_, packed_weights, epilogue}, {}}, input, scratch,
        output);
  }
}

}  // namespace oarlock::kernels
