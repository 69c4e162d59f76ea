// Keeps the weights of a matmul quantised where its input is not.

#include <algorithm>

#include "oarlock/kernels/matrix.h"
#include "oarlock/passes/linear_layers.h"
#include "oarlock/passes/quantization/quantized_values.h"

namespace oarlock {
namespace {

// The constant operands of the dequantising of a matrix.
struct QuantizedMatrix {
  // Each is a matrix, [depth, columns] unless it is transposed. The scales and
  // zero points have a row for each block, and a size of 1 is broadcast.
  Tensor codes;
  Tensor scales;
  Tensor zeros;
  bool is_transposed;
  int64_t block_size;

  int64_t IndexIn(const Tensor& matrix, int64_t row, int64_t column) const {
    if (is_transposed) std::swap(row, column);
    const DDim& dims = matrix.dims();
    return (dims[0] == 1 ? 0 : row * dims[1]) + (dims[1] == 1 ? 0 : column);
  }
};

std::optional<QuantizedMatrix> MatrixOf(const Rewriter& rewriter,
                                        const OpDesc& matmul) {
  const OpDesc* op = rewriter.Producer(
      In(matmul, "Y"), {"affine_dequantize", "block_dequantize"});
  if (op == nullptr) return std::nullopt;
  const auto constant = [&](const char* slot) {
    Tensor value = op->inputs.contains(slot)
                       ? rewriter.Var(In(*op, slot)).value
                       : Tensor::FromValues(DataType::kInt8, {}, {0});
    if (value.IsInitialized() && value.dims().size() < 2) {
      value.Resize({1, value.numel()});
    }
    return value;
  };
  QuantizedMatrix matrix = {rewriter.Var(In(*op)).value, constant("Scale"),
                            constant("ZeroPoint"),
                            AttrOf<bool>(matmul, "trans_y"), 0};
  const DDim& dims = matrix.codes.dims();
  if (!matrix.codes.IsInitialized() || !matrix.scales.IsInitialized() ||
      !matrix.zeros.IsInitialized() || SizeOf(matrix.codes.dtype()) != 1 ||
      dims.size() != 2 || dims.numel() == 0) {
    return std::nullopt;
  }
  const int depth_axis = matrix.is_transposed ? 1 : 0;
  if (op->type == "block_dequantize") {
    matrix.block_size = AttrOf<int>(*op, "block_size");
    if (dims.Axis(AttrOf<int>(*op, "axis")) != depth_axis) return std::nullopt;
  } else if (IsPerChannel(&matrix.scales, dims, 1 - depth_axis) &&
             IsPerChannel(&matrix.zeros, dims, 1 - depth_axis)) {
    matrix.block_size = kernels::CeilDiv(dims[depth_axis], 16) * 16;
  }
  // A block far longer than the matrix would be mostly padding.
  const bool fits = matrix.block_size > 0 && matrix.block_size % 16 == 0 &&
                    matrix.block_size < 2 * dims[depth_axis] + 16;
  return fits ? std::optional(matrix) : std::nullopt;
}

void PackMatrix(Rewriter& rewriter, const QuantizedMatrix& matrix,
                OpDesc* matmul) {
  const int64_t depth = matrix.codes.dims()[matrix.is_transposed ? 1 : 0];
  const int64_t columns = matrix.codes.dims()[matrix.is_transposed ? 0 : 1];
  const int64_t blocks = kernels::CeilDiv(depth, matrix.block_size);
  const kernels::ByteRange range = FullRangeOf(matrix.codes.dtype());
  const int bits = range.high - range.low < 16 ? 4 : 8;
  Tensor codes(DataType::kUInt8,
               {columns, blocks, matrix.block_size * bits / 8});
  Tensor scales(DataType::kFloat32, {columns, blocks});
  Tensor zeros(DataType::kFloat32, {columns, blocks});
  std::fill_n(codes.data<uint8_t>(), codes.numel(), 0);
  const auto* from = static_cast<const uint8_t*>(matrix.codes.raw_data());
  const int64_t step = matrix.IndexIn(matrix.codes, 1, 0);
  for (int64_t c = 0; c < columns; ++c) {
    uint8_t* to = codes.data<uint8_t>() + (c * codes.numel() / columns);
    const uint8_t* column = from + matrix.IndexIn(matrix.codes, 0, c);
    for (int64_t k = 0; k < depth; ++k) {
      // The codes count from the dtype's least value.
      const auto code = static_cast<uint8_t>((column[k * step] - range.low) &
                                             (range.high - range.low));
      to[k * bits / 8] |= code << (k * bits % 8);
    }
    for (int64_t b = 0; b < blocks; ++b) {
      scales.data<float>()[(c * blocks) + b] =
          matrix.scales.data<float>()[matrix.IndexIn(matrix.scales, b, c)];
      zeros.data<float>()[(c * blocks) + b] =
          matrix.zeros.at(matrix.IndexIn(matrix.zeros, b, c)).To<float>() -
          static_cast<float>(range.low);
    }
  }
  const std::string name = In(*matmul, "Y");
  matmul->inputs["Y"] = {rewriter.AddConstant(name + "@Codes", codes)};
  matmul->inputs["Scale"] = {rewriter.AddConstant(name + "@Scale", scales)};
  const auto middle = static_cast<float>(1 << (bits - 1));
  if (std::ranges::count(ElementsOf(zeros), middle) != zeros.numel()) {
    matmul->inputs["ZeroPoint"] = {rewriter.AddConstant(name + "@Zero", zeros)};
  }
  matmul->type = "block_matmul";
  matmul->attrs.erase("trans_y");
  matmul->attrs.insert(
      {{"depth", depth}, {"bits", bits}, {"block_size", matrix.block_size}});
}

bool PackBlockWeights(Program* program, Place place) {
  if (!place.is_cpu() || !HasQuantization(*program)) return false;
  Rewriter rewriter(program);
  return rewriter.Run([&](OpDesc& op) {
    std::optional<LinearLayer> layer = LinearLayer::Of(rewriter, op, place);
    if (!layer || !layer->is_matmul()) return;
    if (const auto matrix = MatrixOf(rewriter, layer->op)) {
      PackMatrix(rewriter, *matrix, &layer->op);
      rewriter.Replace(&op, std::move(layer->op));
    }
  });
}

REGISTER_PASS(pack_block_weights, 235, PackBlockWeights);

}  // namespace
}  // namespace oarlock
