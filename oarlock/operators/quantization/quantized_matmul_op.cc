#include <array>

#include "oarlock/operators/linalg/packed_matmul.h"
#include "oarlock/operators/quantization/integer_layer.h"
#include "oarlock/operators/quantization/quantization.h"
#include "oarlock/operators/shape_rules.h"

namespace oarlock {
namespace {

constexpr LayerSlots kMatmulSlots = {"X", "Y", "Out"};

class QuantizedMatmulMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    DeclareIntegerLayer(
        *this, kMatmulSlots, "The left factor.",
        "The right factor, whose columns are the output channels.");
    AddAttr<bool>("trans_y", "Whether to swap the last two axes of Y.")
        .SetDefault(false);
    AddIntegerLayerSamples(*this, {{"X", {2, 3, 9}}, {"Y", {9, 5}}});
    AddComment(
        "The matmul of 8-bit integers, less their zero points, with NumPy's "
        "rules for batches. Its int32 sums are exact on every processor.");
  }
};

// The dims of one matrix of Y, as [columns, depth].
DDim ColumnsOfY(const OpContext& ctx, const DDim& y) {
  OARLOCK_ENFORCE_GE(y.size(), 2,
                     errors::InvalidArgument("Y of shape %s is no matrix", y));
  const DDim matrix = y.Slice(y.size() - 2, y.size());
  return ctx.Attr<bool>("trans_y") ? matrix : DDim{matrix[1], matrix[0]};
}

DDim BatchOf(const DDim& dims) {
  return dims.Slice(0, std::max(dims.size() - 2, 0));
}

DDim QuantizedMatmulDims(const OpContext& ctx, const DDim& x, const DDim& y) {
  const DDim columns = ColumnsOfY(ctx, y);
  OARLOCK_ENFORCE(!x.empty() && Compatible(x[x.size() - 1], columns[1]),
                  errors::InvalidArgument(
                      "the rows of X %s must have the length %s of Y's columns",
                      x, columns[1]));
  DDim out = BroadcastDims(BatchOf(x), BatchOf(y));
  if (x.size() > 1) out.push_back(x[x.size() - 2]);
  out.push_back(columns[0]);
  return out;
}

class QuantizedMatmulOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const DDim x = ctx->GetInputDim("X");
    const DDim dims = QuantizedMatmulDims(*ctx, x, ctx->GetInputDim("Y"));
    ctx->SetOutputDim("Out",
                      CheckIntegerLayer(*ctx, dims, dims[dims.size() - 1]));
    if (x.size() > 1 && x.size() == dims.size()) ctx->ShareLoD("X", "Out");
  }
};

// The rows are the pixels of one line of an image, under a 1x1 filter.
class QuantizedMatmulKernel : public IntegerLayerKernel {
 public:
  explicit QuantizedMatmulKernel(const ExecutionContext& ctx)
      : IntegerLayerKernel(ctx, kMatmulSlots) {
    const Tensor& y = *ctx.Input("Y");
    if (y.IsInitialized() && BatchOf(y.dims()).numel() == 1) {
      PackIfConstant(ctx, FilterOf(ctx));
    }
  }

  Launch Prepare(const ExecutionContext& ctx) const override {
    const DDim& x = ctx.Input("X")->dims();
    const DDim& y = ctx.Input("Y")->dims();
    Shapes shapes = {FilterOf(ctx), {}, QuantizedMatmulDims(ctx, x, y)};
    int64_t rows = x.Slice(0, x.size() - 1).numel();
    if (BatchOf(y).numel() != 1) {
      rows = x.size() > 1 ? int64_t{x[x.size() - 2]} : 1;
      const auto space = BatchSpace(BatchOf(x), BatchOf(y));
      shapes.batch.resize(space.count);
      for (int64_t i = 0; i < space.count; ++i) {
        shapes.batch[i] = {space.Offsets(i)[0], space.Offsets(i)[1]};
      }
    }
    shapes.input = {
        1,
        shapes.filter.dims[1],
        {{{.input = 1, .output = 1}, {.input = rows, .output = rows}}}};
    return PrepareLayer(ctx, std::move(shapes), 0);
  }

  double CountOperations(const ExecutionContext& ctx) const override {
    return 2 * static_cast<double>(ctx.Output("Out")->numel()) *
           static_cast<double>(FilterOf(ctx).dims[1]);
  }

 private:
  static kernels::IntegerFilter FilterOf(const ExecutionContext& ctx) {
    const DDim columns = ColumnsOfY(ctx, ctx.Input("Y")->dims());
    return {.dims = {columns[0], columns[1], 1, 1},
            .strides = ctx.Attr<bool>("trans_y") ? Strides{columns[1], 1}
                                                 : Strides{1, columns[0]}};
  }
};

REGISTER_OP_WITHOUT_GRADIENT(quantized_matmul, QuantizedMatmulOp,
                             QuantizedMatmulMaker);
REGISTER_OP_KERNELS(quantized_matmul, QuantizedMatmulKernel, kByteTypes);

}  // namespace
}  // namespace oarlock
