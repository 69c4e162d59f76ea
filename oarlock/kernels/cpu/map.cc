#include "oarlock/kernels/cpu/map.h"

#include "oarlock/kernels/cpu/copy.h"
#include "oarlock/kernels/cpu/matrix_tiles.h"

namespace oarlock::kernels {
namespace {

constexpr int64_t kTileElements = 1024;

template <typename Void>
Void* Advance(Void* data, int64_t elements, int size) {
  using Byte = std::conditional_t<std::is_const_v<Void>, const char, char>;
  return static_cast<Byte*>(data) + (elements * size);
}

// A dense copy of one tile of an operand. A broadcast operand asks for the same
// tile over and over, and it is made once.
class DenseTile {  // NOLINT(*-member-init): the elements are written first.
 public:
  const void* Of(const void* from, MatrixStrides strides, int element_size,
                 const MatrixTiles::Tile& tile) {
    if (strides.column == 1 &&
        (tile.rows == 1 || strides.row == tile.columns)) {
      return from;
    }
    if (from != from_ || tile.columns != columns_ || tile.rows > rows_) {
      CopyMatrix(element_size, tile.rows, tile.columns, from, strides,
                 elements_.data(), tile.columns);
      from_ = from;
      rows_ = tile.rows;
      columns_ = tile.columns;
    }
    return elements_.data();
  }

 private:
  alignas(64) std::array<std::byte, kTileElements * sizeof(double)> elements_;
  const void* from_ = nullptr;
  int64_t rows_ = 0;
  int64_t columns_ = 0;
};

}  // namespace

void Map(const CPUDeviceContext& cpu, const StridedSpace& space, MapLoop loop,
         const void* functor, const MapInputs& in, void* out) {
  if (space.count == 0) return;
  // Tiles span whole rows or part of one, so they are dense in the output.
  const MatrixTiles tiles(space, kTileElements, kTileElements);
  cpu.ParallelFor(tiles.count(), tiles.cost(), [&](int64_t begin, int64_t end) {
    std::array<DenseTile, kMaxOperands> dense;  // NOLINT(*-member-init)
    for (int64_t index = begin; index < end; ++index) {
      const MatrixTiles::Tile tile = tiles[index];
      const auto offsets = space.Offsets(tile.first);
      MapInputs operands{};
      for (int i = 0; i < space.operand_count; ++i) {
        operands[i] = dense[i].Of(Advance(in[i], offsets[i], loop.in_size),
                                  tiles.StridesOf(i), loop.in_size, tile);
      }
      loop.run(functor, operands, Advance(out, tile.first, loop.out_size),
               tile.rows * tile.columns);
    }
  });
}

}  // namespace oarlock::kernels
