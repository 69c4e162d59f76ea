#ifndef OARLOCK_PASSES_LINEAR_LAYERS_H_
#define OARLOCK_PASSES_LINEAR_LAYERS_H_

#include <optional>
#include <string>

#include "oarlock/passes/patterns.h"  // IWYU pragma: export

namespace oarlock {

// A copy of a float32 convolution, or of a matmul by one matrix, for a pass to
// fuse its neighbours into. A layer that a user's kernel runs on a device is
// not offered, since the fused operator would fall back to the CPU.
class LinearLayer {
 public:
  static std::optional<LinearLayer> Of(const Rewriter& rewriter,
                                       const OpDesc& op, Place place);
  // The layer that computes `name`, if `name` has just one reader. It may also
  // be a quantised one with a float32 result, which has the same epilogue.
  static std::optional<LinearLayer> Producing(const Rewriter& rewriter,
                                              const std::string& name,
                                              Place place);

  bool is_matmul() const { return op.outputs.contains("Out"); }
  bool is_quantized() const { return op.inputs.contains("Scale"); }
  bool is_transposed() const { return op.attrs.contains("output_padding"); }
  const char* weights_slot() const { return is_matmul() ? "Y" : "Filter"; }
  const std::string& result() const {
    return op.outputs.begin()->second.front();
  }

  bool has_residual() const { return op.inputs.contains("Residual"); }
  bool has_function() const { return op.bodies.contains("function"); }
  // Whether it has a piecewise-linear activation or a function.
  bool has_activation() const;

  // Turns it into its activated_ form, which takes a residual and activations.
  void Activate();
  // Replaces operator `absorbed` by this layer, which then writes `output`.
  void Replace(Rewriter& rewriter, OpDesc* absorbed,
               const std::string& output) &&;

  OpDesc op;
  // The axis of the result that holds the channels, or a matmul's columns.
  int axis;
};

// The axis of a convolution's or a matmul's result that holds its channels.
int ChannelAxisOf(const Rewriter& rewriter, const OpDesc& layer);

// Whether it is a 1x1 convolution that only mixes each pixel's channels.
bool IsPointwise(const Rewriter& rewriter, const LinearLayer& conv);

}  // namespace oarlock

#endif  // OARLOCK_PASSES_LINEAR_LAYERS_H_
