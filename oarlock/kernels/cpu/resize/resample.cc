#include "oarlock/kernels/cpu/resize/resample.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <type_traits>

#include "oarlock/kernels/cpu/vectorized.h"
#include "oarlock/kernels/math.h"
#include "oarlock/platform/data_type.h"

namespace oarlock::kernels {
namespace {

template <typename T>
void MixRuns(std::span<const AxisTaps::Tap> taps, const T* runs, int64_t length,
             T fill, T* out) {
  if (taps.empty()) std::fill_n(out, length, fill);
  if (taps.size() == 2) {
    const T* a = runs + (taps[0].source * length);
    const T* b = runs + (taps[1].source * length);
    const auto of_a = static_cast<T>(taps[0].weight);
    const auto of_b = static_cast<T>(taps[1].weight);
    for (int64_t i = 0; i < length; ++i) out[i] = (of_a * a[i]) + (of_b * b[i]);
    return;
  }
  for (const AxisTaps::Tap& tap : taps) {
    const T* run = runs + (tap.source * length);
    const auto weight = static_cast<T>(tap.weight);
    if (&tap == taps.data()) {
      for (int64_t i = 0; i < length; ++i) out[i] = weight * run[i];
    } else {
      for (int64_t i = 0; i < length; ++i) out[i] += weight * run[i];
    }
  }
}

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
  const T mixed = (low * (1 - fraction)) + (high * fraction);
  if constexpr (std::is_same_v<T, float>) {
    return math::internal::Select(fraction == 0, low, mixed);
  }
  return fraction == 0 ? low : mixed;
}

template <typename T>
void MixLine(const Resizing& resizing, const T* upper, const T* lower, T down,
             T* out) {
  const int64_t depth = resizing.depth;
  for (const Sample& x : resizing.columns) {
    const auto across = static_cast<T>(x.fraction);
    const auto mix = [&](int64_t c) {
      const int64_t left = (x.low * depth) + c;
      const int64_t right = (x.high * depth) + c;
      return Mix(Mix(upper[left], upper[right], across),
                 Mix(lower[left], lower[right], across), down);
    };
    // In whole vectors, of which the last may overlap the one before.
    constexpr int64_t kLanes = 8;
    for (int64_t c = 0; c < depth && depth >= kLanes; c += kLanes) {
      const int64_t first = std::min(c, depth - kLanes);
      std::array<T, kLanes> mixed;  // NOLINT(*-member-init)
      for (int64_t i = 0; i < kLanes; ++i) mixed[i] = mix(first + i);
      std::memcpy(out + first, mixed.data(), sizeof(mixed));
    }
    for (int64_t c = 0; c < depth && depth < kLanes; ++c) out[c] = mix(c);
    out += resizing.pitch;
  }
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
  ForEachLine(cpu, resizing, input, output,
              [&](const T* upper, const T* lower, T down, T* out) {
                Vectorized</*kWithAvx512=*/false>([=, &resizing] {
                  MixLine(resizing, upper, lower, down, out);
                });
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

double CubicWeight(double distance, double a) {
  const double x = std::abs(distance);
  if (x >= 2) return 0;
  return x <= 1 ? (x - 1) * (((a + 2) * x * x) - x - 1)
                : a * (x - 1) * (x - 2) * (x - 2);
}

AxisTaps AxisTaps::Transposed() const {
  std::vector<std::vector<Tap>> readers(inputs_);
  for (int64_t i = 0; i < outputs(); ++i) {
    for (const Tap& tap : (*this)[i]) {
      readers[tap.source].push_back({i, tap.weight});
    }
  }
  AxisTaps back(axis_, outputs());
  for (const std::vector<Tap>& taps : readers) {
    back.taps_.insert(back.taps_.end(), taps.begin(), taps.end());
    back.ends_.push_back(back.taps_.size());
  }
  return back;
}

void AxisTaps::AddCopy(double source) {
  taps_.push_back(
      {std::clamp<int64_t>(Cast<int64_t>(source), 0, inputs_ - 1), 1});
  ends_.push_back(taps_.size());
}

void AxisTaps::AddFiltered(double position, const ResamplingFilter& filter) {
  const double reach = (filter.is_cubic ? 2 : 1) * filter.width;
  if (!(position > -reach &&
        position < static_cast<double>(inputs_ - 1) + reach)) {
    AddCopy(position);
    return;
  }
  const size_t first = taps_.size();
  double total = 0;
  for (auto i = Cast<int64_t>(std::ceil(position - reach));
       static_cast<double>(i) < position + reach; ++i) {
    const double distance = (static_cast<double>(i) - position) / filter.width;
    const double weight = filter.is_cubic
                              ? CubicWeight(distance, filter.cubic_a)
                              : 1 - std::abs(distance);
    const int64_t source = std::clamp<int64_t>(i, 0, inputs_ - 1);
    // Dropping taps of weight 0 avoids 0 * infinity, which is NaN.
    if (weight == 0 || (filter.excludes_outside && source != i)) continue;
    total += weight;
    if (taps_.size() > first && taps_.back().source == source) {
      taps_.back().weight += weight;
    } else {
      taps_.push_back({source, weight});
    }
  }
  for (size_t i = first; i < taps_.size(); ++i) taps_[i].weight /= total;
  ends_.push_back(taps_.size());
}

bool AxisTaps::IsIdentity() const {
  for (int64_t i = 0; i < outputs(); ++i) {
    if ((*this)[i].size() != 1 || (*this)[i][0].source != i) return false;
  }
  return outputs() == inputs_;
}

Resampler::Resampler(const DDim& dims, bool channels_last,
                     const std::vector<AxisTaps>& axes, double fill)
    : count_(dims.numel()), fill_(fill) {
  const auto depth = [&](int axis) {
    return channels_last && axis == 1 ? kMaxRank : axis;
  };
  DDim now = dims;
  // Shrinking first keeps every intermediate within the input's or output's
  // size.
  // The outermost axis has the longest runs, and so gets the largest image.
  for (const bool shrinks : {true, false}) {
    for (size_t i = 0; i < axes.size(); ++i) {
      const AxisTaps& taps = axes[shrinks ? i : axes.size() - 1 - i];
      const int axis = taps.axis();
      if ((taps.outputs() < taps.inputs()) != shrinks || taps.IsIdentity()) {
        continue;
      }
      if (!passes_.empty()) {
        largest_between_ = std::max<int64_t>(largest_between_, now.numel());
      }
      int64_t inner = 1;
      for (int other = 0; other < dims.size(); ++other) {
        if (depth(other) > depth(axis)) inner *= now[other];
      }
      passes_.push_back({now.numel() / taps.inputs() / inner, inner, taps});
      now[axis] = taps.outputs();
    }
  }
}

template <typename T>
void Resampler::Run(const CPUDeviceContext& cpu, const T* input, T* scratch,
                    T* output) const {
  if (passes_.empty()) std::copy_n(input, count_, output);
  for (size_t i = 0; i < passes_.size(); ++i) {
    const Pass& pass = passes_[i];
    const int64_t outputs = pass.taps.outputs();
    T* to =
        i + 1 == passes_.size() ? output : scratch + (i % 2 * largest_between_);
    cpu.ParallelFor(
        pass.outer * outputs, 4 * pass.inner, [&](int64_t begin, int64_t end) {
          Vectorized</*kWithAvx512=*/false>([&] {
            const int64_t step = pass.taps.inputs() * pass.inner;
            const T* runs = input + (begin / outputs * step);
            for (int64_t run = begin, at = begin % outputs; run < end;
                 ++run, ++at) {
              if (at == outputs) {
                at = 0;
                runs += step;
              }
              MixRuns(pass.taps[at], runs, pass.inner, static_cast<T>(fill_),
                      to + (run * pass.inner));
            }
          });
        });
    input = to;
  }
}

template void Resampler::Run(const CPUDeviceContext&, const float*, float*,
                             float*) const;
template void Resampler::Run(const CPUDeviceContext&, const double*, double*,
                             double*) const;

}  // namespace oarlock::kernels
