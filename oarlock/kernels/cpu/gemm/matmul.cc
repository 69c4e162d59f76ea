#include "oarlock/kernels/cpu/gemm/matmul.h"

#include <algorithm>
#include <type_traits>

#include "Eigen/Core"
#include "oarlock/kernels/cpu/movement/matrix_tiles.h"

namespace oarlock::kernels {
namespace {

PanelLayout LayoutOf(const MatrixStack& b) {
  return PanelLayout::ForVectors(b.rows, b.columns, b.rows);
}

// Tiles of a fixed capacity keep Eigen's matmul from allocating.
constexpr int64_t kTile = 64;
using Tile = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic,
                           Eigen::RowMajor, kTile, kTile>;

void LoadTile(const MatrixStack& stack, const double* matrix, int64_t row,
              int64_t column, Tile* tile) {
  const MatrixStrides strides = StridesOf(stack);
  tile->resize(std::min(kTile, stack.rows - row),
               std::min(kTile, stack.columns - column));
  CopyMatrix(sizeof(double), tile->rows(), tile->cols(),
             matrix + (row * strides.row) + (column * strides.column), strides,
             tile->data(), tile->cols());
}

}  // namespace

int64_t PackedSize(const MatrixStack& b) {
  return b.count * LayoutOf(b).size();
}

void Pack(const MatrixStack& b, const float* data, const float* biases,
          float* packed) {
  const PanelLayout layout = LayoutOf(b);
  for (int64_t i = 0; i < b.count && b.columns > 0;
       ++i, packed += layout.size()) {
    layout.SetBiases(biases, packed);
    layout.SetRows(data + (i * b.matrix_size()), StridesOf(b), 0, b.rows,
                   packed);
  }
}

void Untranspose(const CPUDeviceContext& cpu, const MatrixStack& a,
                 const float* data, float* out) {
  const DDim dims = {a.count, a.rows, a.columns};
  if (dims.numel() == 0) return;
  const Strides from = {a.matrix_size(), StridesOf(a).row, StridesOf(a).column};
  Gather(cpu, StridedSpace::Make(dims, RowMajorStrides(dims), {&from, 1}),
         sizeof(float), data, out);
}

PackedGemm PlanGemm(const Matmul& matmul) {
  const auto& [a, b, batch, alpha] = matmul;
  const PanelLayout layout = LayoutOf(b);
  PackedGemm gemm(layout, /*is_depthwise=*/false);

  // If there is only one `b`, the whole batch of `a` is one tall matrix.
  const bool is_one_gemm = b.count == 1;
  for (int64_t i = 0; i < (is_one_gemm ? 1 : batch.count); ++i) {
    const auto matrices = batch.Offsets(i);
    gemm.Add({.input_offset = matrices[0] * a.matrix_size(),
              .weights_offset = matrices[1] * layout.size(),
              .output_offset = i * a.rows * b.columns,
              .counts = {1, 1, is_one_gemm ? a.count * a.rows : a.rows},
              .input_steps = {0, 0, a.columns},
              .output_steps = {0, 0, b.columns},
              .taps = {.length = a.columns}});
  }
  return gemm;
}

void MultiplyDoubles(const CPUDeviceContext& cpu, const Matmul& matmul,
                     const double* a, const double* b, double* out) {
  const int64_t rows = matmul.a.rows;
  const int64_t depth = matmul.a.columns;
  const int64_t columns = matmul.b.columns;
  const int64_t down = CeilDiv(rows, kTile);
  const int64_t across = CeilDiv(columns, kTile);
  const auto multiply_tile = [&](int64_t index, int64_t row, int64_t column) {
    const auto matrices = matmul.batch.Offsets(index);
    Tile sum = Tile::Zero(std::min(kTile, rows - row),
                          std::min(kTile, columns - column));
    Tile left;
    Tile right;
    for (int64_t k = 0; k < depth; k += kTile) {
      LoadTile(matmul.a, a + (matrices[0] * matmul.a.matrix_size()), row, k,
               &left);
      LoadTile(matmul.b, b + (matrices[1] * matmul.b.matrix_size()), k, column,
               &right);
      sum.noalias() += double{matmul.alpha} * left * right;
    }
    CopyMatrix(sizeof(double), sum.rows(), sum.cols(), sum.data(),
               {sum.cols(), 1},
               out + (((index * rows) + row) * columns) + column, columns);
  };
  cpu.ParallelFor(matmul.batch.count * down * across, kTile * depth,
                  [&](int64_t begin, int64_t end) {
                    for (int64_t i = begin; i < end; ++i) {
                      multiply_tile(i / across / down,
                                    i / across % down * kTile,
                                    i % across * kTile);
                    }
                  });
}

template <typename T>
void MultiplyIntegers(const CPUDeviceContext& cpu, const Matmul& matmul,
                      const T* a, const T* b, T* out) {
  using Bits = std::make_unsigned_t<T>;
  const int64_t rows = matmul.a.rows;
  const int64_t columns = matmul.b.columns;
  const MatrixStrides left = StridesOf(matmul.a);
  const MatrixStrides right = StridesOf(matmul.b);
  cpu.ParallelFor(
      matmul.batch.count * rows, matmul.b.matrix_size(),
      [&](int64_t begin, int64_t end) {
        for (int64_t row = begin; row < end; ++row) {
          const auto matrices = matmul.batch.Offsets(row / rows);
          T* sums = out + (row * columns);
          std::fill_n(sums, columns, 0);
          for (int64_t k = 0; k < matmul.a.columns; ++k) {
            const Bits factor = a[(matrices[0] * matmul.a.matrix_size()) +
                                  (row % rows * left.row) + (k * left.column)];
            const T* line =
                b + (matrices[1] * matmul.b.matrix_size()) + (k * right.row);
            for (int64_t c = 0; c < columns; ++c) {
              sums[c] = static_cast<T>(
                  static_cast<Bits>(sums[c]) +
                  (factor * static_cast<Bits>(line[c * right.column])));
            }
          }
        }
      });
}

template void MultiplyIntegers(const CPUDeviceContext&, const Matmul&,
                               const int32_t*, const int32_t*, int32_t*);
template void MultiplyIntegers(const CPUDeviceContext&, const Matmul&,
                               const int64_t*, const int64_t*, int64_t*);

}  // namespace oarlock::kernels
