// What quantized_conv2d and quantized_matmul share.

#ifndef OARLOCK_OPERATORS_QUANTIZATION_INTEGER_LAYER_H_
#define OARLOCK_OPERATORS_QUANTIZATION_INTEGER_LAYER_H_

#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "oarlock/kernels/cpu/quantized/integer_convolution.h"
#include "oarlock/operators/elementwise/epilogue.h"

namespace oarlock {

// The names of a layer's two factors and of its result.
struct LayerSlots {
  const char* input;
  const char* weights;
  const char* output;
};

// Declares those, the zero points, and the epilogue.
void DeclareIntegerLayer(OpProtoAndCheckerMaker& maker, LayerSlots slots,
                         std::string_view input, std::string_view weights);
// One for each kind of result.
void AddIntegerLayerSamples(OpProtoAndCheckerMaker& maker,
                            std::vector<SampleInput> factors);
// Checks the zero points and the epilogue of a layer whose sums have `dims`,
// with `channels` output channels. Returns the dims of its result.
DDim CheckIntegerLayer(const InferShapeContext& ctx, const DDim& dims,
                       Dim channels);

// Packs the weights, once if they are constants and otherwise in each run, and
// runs the layer with its epilogue.
class IntegerLayerKernel : public PreparedKernel<> {
 public:
  bool HasPacked(std::string_view slot) const final {
    return constant_weights_ && slot == slots_.weights;
  }
  bool MayOverwrite(std::string_view slot) const final {
    return slot == "Residual";
  }

 protected:
  // One layer, or for a batch of matmuls, several alike.
  struct Shapes {
    // The filter's data and zero points are left for the kernel to fill in.
    kernels::IntegerFilter filter;
    kernels::IntegerConvolution::Input input;
    // Of the sums.
    DDim dims;
    // For each layer, which of the inputs and which of the filters it takes.
    std::vector<std::array<int64_t, 2>> batch = {{0, 0}};
  };

  IntegerLayerKernel(const ExecutionContext& ctx, LayerSlots slots);

  // For a subclass's constructor, if one filter serves the whole batch.
  void PackIfConstant(const ExecutionContext& ctx,
                      kernels::IntegerFilter filter);
  // The output's pixels are `pitch` apart or, if that is 0, dense.
  Launch PrepareLayer(const ExecutionContext& ctx, Shapes shapes,
                      int64_t pitch) const;

 private:
  class Call;

  LayerSlots slots_;
  std::optional<kernels::IntegerWeights> constant_weights_;
  FusedActivation activation_;
  // For a result of bytes.
  kernels::ByteRange range_ = {};
  kernels::QuantizedArithmetic add_residual_ = {};
};

}  // namespace oarlock

#endif  // OARLOCK_OPERATORS_QUANTIZATION_INTEGER_LAYER_H_
