#include "oarlock/kernels/cpu/resize/resize.h"

#include <algorithm>

namespace oarlock::kernels {
namespace {

// Calls `body(upper input line, lower input line, fraction, output line)`.
template <typename T, typename Body>
void ForEachLine(const CPUDeviceContext& cpu, const Resizing& resizing,
                 const T* input, T* output, const Body& body) {
  const int64_t lines = std::ssize(resizing.lines);
  const int64_t input_line = resizing.width * resizing.depth;
  const int64_t output_line = std::ssize(resizing.columns) * resizing.pitch;
  cpu.ParallelFor(
      resizing.planes * lines, output_line, [&](int64_t begin, int64_t end) {
        for (int64_t line = begin; line < end; ++line) {
          const Sample& y = resizing.lines[line % lines];
          const T* plane =
              input + (line / lines * resizing.height * input_line);
          body(plane + (y.low * input_line), plane + (y.high * input_line),
               static_cast<T>(y.fraction), output + (line * output_line));
        }
      });
}

// A fraction of 0 gives the first value exactly, even next to an infinity.
template <typename T>
T Mix(T low, T high, T fraction) {
  return fraction == 0 ? low : (low * (1 - fraction)) + (high * fraction);
}

}  // namespace

template <typename T>
void ResizeNearest(const CPUDeviceContext& cpu, const Resizing& resizing,
                   const T* input, T* output) {
  const int64_t depth = resizing.depth;
  ForEachLine(cpu, resizing, input, output,
              [&](const T* line, const T* /*lower*/, T /*fraction*/, T* out) {
                for (const Sample& x : resizing.columns) {
                  if (depth == 1) {
                    *out = line[x.low];
                  } else {
                    std::copy_n(line + (x.low * depth), depth, out);
                  }
                  out += resizing.pitch;
                }
              });
}

template <typename T>
void ResizeBilinear(const CPUDeviceContext& cpu, const Resizing& resizing,
                    const T* input, T* output) {
  const int64_t depth = resizing.depth;
  ForEachLine(cpu, resizing, input, output,
              [&](const T* upper, const T* lower, T down, T* out) {
                for (const Sample& x : resizing.columns) {
                  const auto across = static_cast<T>(x.fraction);
                  for (int64_t c = 0; c < depth; ++c) {
                    const int64_t left = (x.low * depth) + c;
                    const int64_t right = (x.high * depth) + c;
                    out[c] = Mix(Mix(upper[left], upper[right], across),
                                 Mix(lower[left], lower[right], across), down);
                  }
                  out += resizing.pitch;
                }
              });
}

template void ResizeNearest(const CPUDeviceContext&, const Resizing&,
                            const float*, float*);
template void ResizeNearest(const CPUDeviceContext&, const Resizing&,
                            const double*, double*);
template void ResizeBilinear(const CPUDeviceContext&, const Resizing&,
                             const float*, float*);
template void ResizeBilinear(const CPUDeviceContext&, const Resizing&,
                             const double*, double*);

}  // namespace oarlock::kernels
