#include "oarlock/kernels/cpu/conv/separable_convolution.h"

#include <algorithm>
#include <array>

#include "oarlock/kernels/cpu/conv/depthwise.h"
#include "oarlock/kernels/cpu/gemm/packed_gemm.h"
#include "oarlock/kernels/cpu/map/map_chain.h"
#include "oarlock/kernels/cpu/movement/matrix_tiles.h"
#include "oarlock/platform/system/processor.h"
#include "oarlock/platform/system/thread_pool.h"

namespace oarlock::kernels {

bool SeparableConvolution::IsFaster(const CPUDeviceContext& cpu,
                                    const Form& form) const {
  const auto& [down, across] = windows_;
  const int64_t pixels = (form.expands ? down.input * across.input : 0) +
                         (form.projects ? down.output * across.output : 0);
  const int64_t bytes =
      images_ * pixels * form.channels * int64_t{sizeof(float)};
  // Going by lines saves traffic only if the images between the layers outgrow
  // their half of the L2 cache, and a line must fill a GEMM tile.
  return across.output >= TileShape::kRows && bytes > Caches().second / 2 &&
         (cpu.threads() <= 2 || images_ * down.output >= 3 * cpu.threads());
}

int64_t SeparableConvolution::LineSize(int64_t channels) const {
  return PaddedCount(std::max(windows_[1].input, windows_[1].output) *
                     channels);
}

// A thread holds one line of the depthwise output, and a ring of expanded
// lines.
int64_t SeparableConvolution::ThreadScratchSize(const Form& form) const {
  return LineSize(form.channels) *
         (form.expands ? 1 + windows_[0].size : (form.projects ? 1 : 0));
}

void SeparableConvolution::RunLine(const Layers& layers, const float* input,
                                   int64_t line, Channels part, int64_t* held,
                                   float* scratch, float* output) const {
  const auto& [expand, depthwise, project] = layers;
  const auto& [down, across] = windows_;
  const int64_t channels = depthwise.layout.columns();
  const int64_t inputs = expand ? expand->layout.depth() : channels;
  const int64_t first_output = line * across.output * pitch_;
  DepthwiseLine work = {.lines = {},
                        .across = across,
                        .filter = depthwise.layout.PanelOf(depthwise.packed, 0),
                        .activation = depthwise.epilogue.activation,
                        .output = project ? scratch : output + first_output,
                        .pitch = project ? channels : pitch_};

  work.filter.weights += part.first;
  work.filter.biases += part.first;
  work.filter.columns = part.count;
  work.output += part.first;

  const int64_t top = (line % down.output * down.stride) - down.pad_before;
  for (int64_t y = std::max<int64_t>(top, 0);
       y < std::min(top + down.size, down.input); ++y) {
    const int64_t index = (line / down.output * down.input) + y;
    const float* source = input + (index * across.input * inputs);
    if (expand) {
      float* slot = scratch + ((1 + (index % down.size)) * LineSize(channels));
      if (index >= *held) {
        MultiplyRows(expand->layout, expand->packed,
                     {across.input, {inputs}, {channels}}, source, slot,
                     expand->epilogue);
        *held = index + 1;
      }
      source = slot;
    }
    work.lines[y - top] = source + part.first;
  }

  Convolve(work);
  if (const MapChain* function = depthwise.epilogue.function) {
    function->Apply(work.output, {work.pitch}, across.output, part.count);
  }
  if (project) {
    Epilogue epilogue = project->epilogue;
    if (epilogue.residual != nullptr) epilogue.residual += first_output;
    MultiplyRows(project->layout, project->packed,
                 {across.output, {channels}, {pitch_}}, scratch,
                 output + first_output, epilogue);
  }
}

void SeparableConvolution::Run(const CPUDeviceContext& cpu,
                               const Layers& layers, const float* input,
                               float* scratch, float* output) const {
  const auto& [down, across] = windows_;
  const Form form = {layers.depthwise.layout.columns(),
                     layers.expand.has_value(), layers.project.has_value()};
  // A thread that continues where it stopped can reuse its expanded lines.
  struct Progress {
    int64_t next_line;
    int64_t held;
  };
  std::array<Progress, CPUDeviceContext::kMaxThreads>
      progress;  // NOLINT(*-init)
  std::fill_n(progress.begin(), cpu.threads(), Progress{});
  const int64_t multiplications =
      (down.size * across.size) +
      (layers.expand ? layers.expand->layout.depth() : 0);
  // With too few lines for the threads, a lone depthwise layer splits its
  // channels too.
  constexpr int64_t kCacheLine = 16;
  const int64_t lines = images_ * down.output;
  if (lines == 0 || form.channels == 0) return;
  const int64_t wanted =
      form.expands || form.projects ? 1 : CeilDiv(3 * cpu.threads(), lines);
  const int64_t width =
      CeilDiv(form.channels, wanted * kCacheLine) * kCacheLine;
  const int64_t parts = CeilDiv(form.channels, width);
  cpu.ParallelFor(
      lines * parts, across.output * width * multiplications / 6,
      [&](int64_t begin, int64_t end) {
        const int thread = ThreadIndex(cpu);
        int64_t held =
            begin == progress[thread].next_line ? progress[thread].held : 0;
        for (int64_t task = begin; task < end; ++task) {
          const int64_t first = task % parts * width;
          RunLine(layers, input, task / parts,
                  {first, std::min(width, form.channels - first)}, &held,
                  scratch + (thread * ThreadScratchSize(form)), output);
        }
        progress[thread] = {end, held};
      });
}

}  // namespace oarlock::kernels
