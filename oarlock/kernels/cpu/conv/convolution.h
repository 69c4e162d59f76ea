// Channels-last convolutions, plain and transposed, with any groups.
//
// The output is cut into regions in which the same taps fall on the image. So
// padding is neither stored nor multiplied, and no image is unfolded or copied.

#ifndef OARLOCK_KERNELS_CPU_CONV_CONVOLUTION_H_
#define OARLOCK_KERNELS_CPU_CONV_CONVOLUTION_H_

#include <cstdint>

#include "oarlock/kernels/cpu/gemm/packed_gemm.h"
#include "oarlock/kernels/cpu/gemm/packed_weights.h"
#include "oarlock/kernels/window.h"
#include "oarlock/platform/ddim.h"

namespace oarlock::kernels {

template <typename T>
class Convolution {
 public:
  // `filter` is [out, in / groups, height, width], or if `is_transposed`, [in,
  // out / groups, height, width].
  //
  // `has_disjoint_columns` is for a transposed convolution of one group in
  // which neighbouring inputs write adjacent output columns without overlap.
  // The outputs of one input are then one GEMM row, and the output must be
  // dense.
  Convolution(const DDim& filter, int64_t groups, bool is_transposed,
              bool has_disjoint_columns = false);

  // Counts elements, not bytes.
  int64_t packed_size() const { return matrices() * layout_.size(); }
  // `biases`, one per output channel, may be null.
  void Pack(const T* filter, const Strides& strides, const T* biases,
            T* packed) const;

  // Output pixels are `pitch` apart, unless that is 0.
  PackedGemm Plan(int64_t images, Windows windows, int64_t pitch = 0) const;

  // The layout of each group's weights, which have taps * inputs rows.
  const PanelLayout& layout() const { return layout_; }
  int64_t outputs() const { return groups_ * outputs_ / merged_pixels_; }
  bool has_disjoint_columns() const { return merged_pixels_ > 1; }
  bool is_dense() const { return groups_ == 1 && !is_transposed_; }
  bool is_depthwise() const {
    return shares_vectors_ && inputs_ == 1 && !is_transposed_;
  }

 private:
  int64_t matrices() const { return shares_vectors_ ? 1 : groups_; }
  bool AreGroupsNarrow() const;
  PanelLayout ChooseLayout() const;

  int64_t groups_;
  bool is_transposed_;
  // How many output pixels make one GEMM row: 1 unless columns are disjoint.
  int64_t merged_pixels_;
  // Channels in each group.
  int64_t inputs_;
  int64_t outputs_;
  int64_t height_;
  int64_t width_;
  // Whether the groups are so narrow that they are the columns of one matrix.
  bool shares_vectors_;
  PanelLayout layout_;
};

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_CPU_CONV_CONVOLUTION_H_
