#include "oarlock/kernels/cpu/conv/convolution.h"

#include <algorithm>
#include <numeric>
#include <type_traits>
#include <utility>
#include <vector>

namespace oarlock::kernels {
namespace {

// Evenly spaced outputs along one axis for which the same taps are on the
// image.
struct Span {
  int64_t first_output;
  int64_t outputs;
  // The input index under the first tap of the first output.
  int64_t first_input;
  int64_t first_tap;
  int64_t taps;
};

struct AxisPlan {
  // The distance between consecutive outputs of a span.
  int64_t output_step;
  int64_t input_step;
  // The distance between consecutive taps of a span.
  int64_t tap_step;
  int64_t input_tap_step;
  std::vector<Span> spans = {};
};

Span SpanOfOne(const Window& window, bool is_transposed, int64_t output) {
  Span span = {output, 1, 0, 0, 0};
  for (int64_t tap = 0; tap < window.size; ++tap) {
    int64_t input = 0;
    if (is_transposed) {
      const int64_t upsampled =
          output + window.pad_before - (tap * window.dilation);
      if (upsampled % window.stride != 0) continue;
      input = upsampled / window.stride;
    } else {
      input = (output * window.stride) - window.pad_before +
              (tap * window.dilation);
    }
    if (input >= 0 && input < window.input && span.taps++ == 0) {
      span.first_input = input;
      span.first_tap = tap;
    }
  }
  return span;
}

// A transposed convolution is `stride` plain ones, interleaved.
AxisPlan PlanAxis(const Window& window, bool is_transposed) {
  const int64_t common = std::gcd(window.stride, window.dilation);
  AxisPlan plan = is_transposed
                      ? AxisPlan{window.stride, 1, window.stride / common,
                                 -window.dilation / common}
                      : AxisPlan{1, window.stride, 1, window.dilation};
  for (int64_t phase = 0; phase < std::min(plan.output_step, window.output);
       ++phase) {
    for (int64_t output = phase; output < window.output;
         output += plan.output_step) {
      const Span span = SpanOfOne(window, is_transposed, output);
      if (output > phase && span.taps == plan.spans.back().taps &&
          span.first_tap == plan.spans.back().first_tap) {
        ++plan.spans.back().outputs;
      } else {
        plan.spans.push_back(span);
      }
    }
  }
  return plan;
}

}  // namespace

template <typename T>
Convolution<T>::Convolution(const DDim& filter, int64_t groups,
                            bool is_transposed, bool has_disjoint_columns)
    : groups_(groups),
      is_transposed_(is_transposed),
      merged_pixels_(has_disjoint_columns ? int64_t{filter[3]} : 1),
      inputs_(is_transposed ? filter[0] / groups : int64_t{filter[1]}),
      outputs_(is_transposed ? filter[1] * merged_pixels_ : filter[0] / groups),
      height_(filter[2]),
      width_(filter[3] / merged_pixels_),
      shares_vectors_(AreGroupsNarrow()),
      layout_(ChooseLayout()) {}

template <typename T>
bool Convolution<T>::AreGroupsNarrow() const {
  if (groups_ == 1 || inputs_ != outputs_ || inputs_ == 0) return false;
  const int lanes = FloatTile().lanes;
  return inputs_ == 1 || (std::is_same_v<T, float> && !is_transposed_ &&
                          inputs_ < lanes && lanes % inputs_ == 0);
}

template <typename T>
PanelLayout Convolution<T>::ChooseLayout() const {
  const int64_t depth = height_ * width_ * inputs_;
  if (shares_vectors_) return PanelLayout::Whole(depth, groups_ * outputs_);
  return std::is_same_v<T, float>
             ? PanelLayout::ForVectors(depth, outputs_, inputs_)
             : PanelLayout::Whole(depth, outputs_);
}

template <typename T>
void Convolution<T>::Pack(const T* filter, const Strides& strides,
                          const T* biases, T* packed) const {
  const MatrixStrides matrix = is_transposed_ && !shares_vectors_
                                   ? MatrixStrides{strides[0], strides[1]}
                                   : MatrixStrides{strides[1], strides[0]};
  const int64_t group_stride =
      strides[0] * (is_transposed_ ? inputs_ : outputs_);
  for (int64_t group = 0; group < matrices();
       ++group, packed += layout_.size()) {
    layout_.SetBiases(biases == nullptr ? nullptr : biases + (group * outputs_),
                      packed, merged_pixels_);
    for (int64_t tap = 0; tap < height_ * width_; ++tap) {
      layout_.SetRows(filter + (group * group_stride) +
                          (tap / width_ * strides[2]) +
                          (tap % width_ * strides[3]),
                      matrix, tap * inputs_, inputs_, packed,
                      has_disjoint_columns() ? ColumnWrap{outputs(), strides[3]}
                                             : ColumnWrap());
    }
  }
}

template <typename T>
PackedGemm Convolution<T>::Plan(int64_t images, Windows windows,
                                int64_t pitch) const {
  if (has_disjoint_columns()) {
    windows[1] = {.input = windows[1].input, .output = windows[1].input};
  }
  const auto& [vertical, horizontal] = windows;
  const AxisPlan down = PlanAxis(vertical, is_transposed_);
  const AxisPlan across = PlanAxis(horizontal, is_transposed_);
  const Strides in = RowMajorStrides(
      {images, vertical.input, horizontal.input, groups_ * inputs_});
  const Strides out =
      RowMajorStrides({images, vertical.output, horizontal.output,
                       pitch > 0 ? pitch : groups_ * outputs_});

  std::vector<RowRegion> regions;
  for (const Span& y : down.spans) {
    for (const Span& x : across.spans) {
      RowRegion region = {
          .counts = {images, y.outputs, x.outputs},
          .output_steps = {out[0], down.output_step * out[1],
                           across.output_step * out[2]},
          .taps = {.counts = {y.taps, x.taps},
                   .input_steps = {down.input_tap_step * in[1],
                                   across.input_tap_step * in[2]},
                   .weight_steps = {down.tap_step * width_ * inputs_,
                                    across.tap_step * inputs_},
                   .first_weight_row =
                       ((y.first_tap * width_) + x.first_tap) * inputs_,
                   .length = inputs_}};
      if (y.taps > 0 && x.taps > 0) {
        region.input_offset = (y.first_input * in[1]) + (x.first_input * in[2]);
        region.input_steps = {in[0], down.input_step * in[1],
                              across.input_step * in[2]};
      }
      region.output_offset =
          (y.first_output * out[1]) + (x.first_output * out[2]);
      if (groups_ == 1 && across.input_tap_step == 1) {
        // The taps of one filter row are contiguous, so they make one run.
        region.taps.length *= std::exchange(region.taps.counts[1], 1);
      }
      regions.push_back(region);
    }
  }
  // A group's weights stay in the cache for all its regions.
  PackedGemm gemm(layout_, shares_vectors_);
  for (int64_t group = 0; group < matrices(); ++group) {
    for (RowRegion& region : regions) {
      gemm.Add(region);
      region.input_offset += inputs_;
      region.output_offset += outputs_;
      region.weights_offset += layout_.size();
    }
  }
  return gemm;
}

template class Convolution<float>;
template class Convolution<double>;

}  // namespace oarlock::kernels
