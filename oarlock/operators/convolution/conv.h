#ifndef OARLOCK_OPERATORS_CONVOLUTION_CONV_H_
#define OARLOCK_OPERATORS_CONVOLUTION_CONV_H_

// The declarations and shape rules that all convolutions share.

#include <string>
#include <string_view>

#include "oarlock/framework/op_registry.h"
#include "oarlock/operators/common/image.h"

namespace oarlock {

class ConvMaker : public OpProtoAndCheckerMaker {
 public:
  ConvMaker(bool is_transposed, int axes)
      : is_transposed_(is_transposed), axes_(axes) {}

  void Make() override;

 protected:
  void Declare(DataTypeSet dtypes);
  void DeclareAttrs();
  // Adds check-op samples with a dense filter and a depthwise one.
  void AddSamples(AttributeMap attrs);

 private:
  void AddOptionalSizes(std::string_view name, std::string_view comment);

  bool is_transposed_;
  int axes_;
};

class ConvOp : public ChannelsLastOp {
 public:
  ConvOp(bool is_transposed, int axes)
      : is_transposed_(is_transposed), axes_(axes) {}

  void InferShape(InferShapeContext* ctx) const override;
  DDim OutputDims(const InferShapeContext& ctx) const;

  // Filter needs no layout transfer, since packing reads any layout.
  OpKernelType GetKernelTypeForVar(const std::string& var_name,
                                   const Tensor& tensor,
                                   const OpKernelType& expected) const override;

 protected:
  // Returns the dims of `image` after its convolution with Filter.
  ImageDims Convolved(const InferShapeContext& ctx, ImageDims image) const;

 private:
  bool KeepsSize(const OpContext& ctx, int axis, Dim filter) const;

  bool is_transposed_;
  int axes_;
};

struct Channels {
  Dim in;
  Dim out;
};

Channels CheckWeights(const DDim& filter, const DDim& bias, int groups,
                      bool is_transposed, int axes = 2);

kernels::Window ConvWindow(const OpContext& ctx, bool is_transposed, int axis,
                           int64_t input, int64_t filter);

bool IsTransposed(const OpContext& ctx);
double CountConvOperations(const ExecutionContext& ctx);

// How Filter slides over Input, in 2-D.
struct ConvGeometry {
  ConvGeometry(const ExecutionContext& ctx, bool is_transposed);

  // The number of pixels in one output image.
  int64_t pixels() const { return windows[0].output * windows[1].output; }
  DDim OutputDims(int64_t channels) const {
    return ImageDims{images, channels, {windows[0].output, windows[1].output}}
        .ToDims(channels_last);
  }

  bool channels_last;
  int64_t images;
  kernels::Windows windows;
};

}  // namespace oarlock

#endif  // OARLOCK_OPERATORS_CONVOLUTION_CONV_H_
