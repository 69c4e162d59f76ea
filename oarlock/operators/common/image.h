// What the operators on batches of images share. An image has two axes,
// unless a parameter `axes` gives it one or three.

#ifndef OARLOCK_OPERATORS_COMMON_IMAGE_H_
#define OARLOCK_OPERATORS_COMMON_IMAGE_H_

#include <array>
#include <string_view>

#include "oarlock/framework/op_registry.h"
#include "oarlock/kernels/window.h"

namespace oarlock {

// A string attribute that says where the channels are among the dims.
void AddDataFormatAttr(OpProtoAndCheckerMaker& maker, std::string_view name);
// The same, with the names for every rank, such as NCW and NDHWC.
void AddAnyRankFormatAttr(OpProtoAndCheckerMaker& maker, std::string_view name);
bool HasChannelsLast(const OpContext& ctx, std::string_view attr);
// Where that attribute has the channels of `x`. Throws if it has none.
int ChannelAxis(const OpContext& ctx, std::string_view attr, const DDim& x);

struct ImageDims {
  // Throws unless `dims` has rank `axes` + 2.
  static ImageDims From(const DDim& dims, bool channels_last, int axes = 2);
  DDim ToDims(bool channels_last) const;

  Dim images;
  Dim channels;
  // The depth, height and width, or as many of the last ones as it has.
  DDim size;
};

// `strides` along the batch, the channels, depth, height and width. An image is
// a volume of depth 1.
std::array<int64_t, 5> StepsOf(const Strides& strides, int axes,
                               bool channels_last);

// For operators whose kernels need the channels innermost in memory, wherever
// attribute `data_format` has them among the dims.
class ChannelsLastOp : public OperatorWithKernel {
 public:
  OpKernelType GetExpectedKernelType(
      const ExecutionContext& ctx) const override;
};

// An attribute of one positive number for each axis, all 1 by default.
void AddPerAxisAttr(OpProtoAndCheckerMaker& maker, std::string_view name,
                    std::string_view comment, int axes = 2);

// Declares `strides`, `paddings` and `padding_algorithm`.
void AddSlidingAttrs(OpProtoAndCheckerMaker& maker, int axes = 2);
// Declares the same attributes, and `data_format`.
void AddWindowAttrs(OpProtoAndCheckerMaker& maker, int axes = 2);

// The window that those attributes give along `axis` of the image, with no
// output size yet. SAME padding makes the dilation 1, as in Paddle.
kernels::Window WindowOf(const OpContext& ctx, int axis, int64_t input,
                         int64_t size, int64_t dilation = 1);

// How many positions the window has; with `ceil`, one more if that covers more
// of the image. Throws if it has none.
int64_t CountPositions(const kernels::Window& window, bool ceil = false);

}  // namespace oarlock

#endif  // OARLOCK_OPERATORS_COMMON_IMAGE_H_
