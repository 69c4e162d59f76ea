#ifndef OARLOCK_KERNELS_CPU_CONV_SEPARABLE_CONVOLUTION_H_
#define OARLOCK_KERNELS_CPU_CONV_SEPARABLE_CONVOLUTION_H_

// A depthwise convolution, with any 1x1 convolutions before and after it, a
// line at a time. The wide images between them then exist only as a few lines,
// which stay in the cache.

#include <cstdint>
#include <optional>

#include "oarlock/kernels/cpu/gemm/epilogue.h"
#include "oarlock/kernels/cpu/gemm/packed_weights.h"
#include "oarlock/kernels/window.h"
#include "oarlock/platform/device_context.h"

namespace oarlock::kernels {

class SeparableConvolution {
 public:
  struct Layer {
    PanelLayout layout;
    const float* packed;
    // Only `project` takes a residual.
    Epilogue epilogue;
  };
  struct Layers {
    std::optional<Layer> expand;
    Layer depthwise;
    std::optional<Layer> project;
  };

  struct Form {
    // The channels of the depthwise layer.
    int64_t channels;
    bool expands;
    bool projects;
  };

  // `windows` must suit DepthwiseLine. Output pixels are `pitch` apart.
  SeparableConvolution(int64_t images, const Windows& windows, int64_t pitch)
      : images_(images), windows_(windows), pitch_(pitch) {}

  // Whether the images between the layers would not stay in the cache whole,
  // and there are lines enough for the threads.
  bool IsFaster(const CPUDeviceContext& cpu, const Form& form) const;

  // Counts elements, not bytes.
  int64_t ScratchSize(const CPUDeviceContext& cpu, const Form& form) const {
    return cpu.threads() * ThreadScratchSize(form);
  }

  void Run(const CPUDeviceContext& cpu, const Layers& layers,
           const float* input, float* scratch, float* output) const;

 private:
  struct Channels {
    int64_t first;
    int64_t count;
  };

  int64_t LineSize(int64_t channels) const;
  int64_t ThreadScratchSize(const Form& form) const;
  // `scratch` already has the expanded lines of the batch up to line `*held`.
  void RunLine(const Layers& layers, const float* input, int64_t line,
               Channels part, int64_t* held, float* scratch,
               float* output) const;

  int64_t images_;
  Windows windows_;
  int64_t pitch_;
};

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_CPU_CONV_SEPARABLE_CONVOLUTION_H_
