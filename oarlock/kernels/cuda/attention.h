#ifndef OARLOCK_KERNELS_CUDA_ATTENTION_H_
#define OARLOCK_KERNELS_CUDA_ATTENTION_H_

// softmax(scale * Q K' + mask) V in one launch. A block takes some queries of
// one head through the keys, a chunk at a time. It keeps each row's greatest
// score so far, and rescales its sums when that grows, so no score is stored.

#include <cmath>
#include <cstdint>
#include <limits>

#include "oarlock/kernels/arithmetic.h"
#include "oarlock/kernels/attention_shape.h"
#include "oarlock/kernels/cuda/launch.h"

namespace oarlock::cuda {

// The largest supported size of a key or a value.
inline constexpr int kMostHeadSize = 128;

inline bool FitsHead(Dim size) {
  return size.is_known() && size <= kMostHeadSize;
}

// Serves heads of up to kSize. The threads form a square. Each row of it takes
// two queries, and splits first their keys and then their results.
template <int kSize>
struct AttendTile {
  static constexpr int kSide = 16;
  static constexpr int kRows = 2;
  static constexpr int kQueries = kSide * kRows;
  // Each thread takes as many keys as shared memory has room for.
  static constexpr int kOwnKeys = kSize > 64 ? 2 : 4;
  static constexpr int kKeys = kSide * kOwnKeys;
  static constexpr int kOwnColumns = kSize / kSide;
  using Quad = Pack<float, 4>;

  // With one more Quad in each line, neighbouring threads read different banks.
  struct Shared {
    Quad queries[kQueries][(kSize / 4) + 1];
    // A chunk's keys, and then its values.
    Quad chunk[kKeys][(kSize / 4) + 1];
    Quad weights[kQueries][(kKeys / 4) + 1];
    // From each thread of a line: its greatest score, and at the end its total.
    float shares[kQueries][kSide];
  };
  struct Registers {
    float scores[kRows][kOwnKeys];
    float greatest[kRows];
    float totals[kRows];
    float sums[kRows][kOwnColumns];
  };

  template <typename Block>
  OARLOCK_HOST_DEVICE void operator()(Block& block, Shared& shared,
                                      int index) const {
    const auto tiles = static_cast<int>(((shape.queries - 1) / kQueries) + 1);
    const int head = index / tiles;
    const int64_t query = int64_t{index % tiles} * kQueries;
    const auto start = [&](const kernels::AttentionShape::Matrices& matrices) {
      return matrices.heads.Offsets(head)[0];
    };
    kernels::AttentionOperands at = operands;
    at.q += start(shape.q);
    at.k += start(shape.k);
    at.v += start(shape.v);
    at.out += start(shape.out);
    if (at.mask != nullptr) at.mask += start(shape.mask);
    if (at.condition != nullptr) at.condition += start(shape.condition);

    const kernels::MatrixStrides by_key = {shape.k.strides.column,
                                           shape.k.strides.row};
    block.InStep([&](int thread, Registers& own) {
      own = {};
      for (float& greatest : own.greatest) greatest = -kInfinity;
      Load(at.q, shape.q.strides, query, shape.queries, shape.key_size, thread,
           shared.queries);
    });
    for (int64_t key = 0; key < shape.keys; key += kKeys) {
      block.InStep([&](int thread, Registers& /*own*/) {
        Load(at.k, by_key, key, shape.keys, shape.key_size, thread,
             shared.chunk);
      });
      block.InStep([&](int thread, Registers& own) {
        Score(at, query, key, thread, own, shared);
      });
      block.InStep([&](int thread, Registers& own) {
        Load(at.v, shape.v.strides, key, shape.keys, shape.value_size, thread,
             shared.chunk);
        Weigh(thread, own, shared);
      });
      block.InStep(
          [&](int thread, Registers& own) { Mix(thread, own, shared); });
    }
    block.InStep([&](int thread, Registers& own) {
      for (int i = 0; i < kRows; ++i) {
        shared.shares[RowOf(thread, i)][thread % kSide] = own.totals[i];
      }
    });
    block.InStep([&](int thread, Registers& own) {
      Write(at.out, query, thread, own, shared);
    });
  }

  kernels::AttentionShape shape;
  kernels::AttentionOperands operands;

 private:
  static constexpr float kInfinity = std::numeric_limits<float>::infinity();

  OARLOCK_HOST_DEVICE static int RowOf(int thread, int i) {
    return (i * kSide) + (thread / kSide);
  }
  // The `j`th column of a key or of a result that `thread` works on.
  OARLOCK_HOST_DEVICE static int ColumnOf(int thread, int j) {
    return (j * kSide) + (thread % kSide);
  }

  // Copies the rows from `first` on, with zeros past the matrix's edges.
  template <int kLines>
  OARLOCK_HOST_DEVICE static void Load(const float* matrix,
                                       kernels::MatrixStrides strides,
                                       int64_t first, int64_t rows,
                                       int64_t columns, int thread,
                                       Quad (&to)[kLines][(kSize / 4) + 1]) {
    constexpr int kThreads = kSide * kSide;
    OARLOCK_GPU_UNROLLED for (int i = 0; i < kLines * kSize; i += kThreads) {
      const int line = (i + thread) / kSize;
      const int column = (i + thread) % kSize;
      to[line][column / 4].at[column % 4] =
          first + line < rows && column < columns
              ? matrix[((first + line) * strides.row) +
                       (column * strides.column)]
              : 0;
    }
  }

  OARLOCK_HOST_DEVICE float Masked(const kernels::AttentionOperands& at,
                                   int64_t query, int64_t key,
                                   float dot) const {
    if (query >= shape.queries || key >= shape.keys) return -kInfinity;
    const auto offset = [&](const kernels::AttentionShape::Matrices& of) {
      return (query * of.strides.row) + (key * of.strides.column);
    };
    if (at.condition != nullptr &&
        at.condition[offset(shape.condition)] != shape.keeps_where) {
      return shape.otherwise;
    }
    return (shape.scale * dot) +
           (at.mask == nullptr ? 0 : at.mask[offset(shape.mask)]);
  }

  OARLOCK_HOST_DEVICE void Score(const kernels::AttentionOperands& at,
                                 int64_t query, int64_t key, int thread,
                                 Registers& own, Shared& shared) const {
    float dots[kRows][kOwnKeys] = {};
    OARLOCK_GPU_UNROLLED for (int quad = 0; quad < kSize / 4; ++quad) {
      for (int i = 0; i < kRows; ++i) {
        const Quad q = shared.queries[RowOf(thread, i)][quad];
        for (int j = 0; j < kOwnKeys; ++j) {
          const Quad k = shared.chunk[ColumnOf(thread, j)][quad];
          for (int lane = 0; lane < 4; ++lane) {
            dots[i][j] = std::fma(q.at[lane], k.at[lane], dots[i][j]);
          }
        }
      }
    }
    OARLOCK_GPU_UNROLLED for (int i = 0; i < kRows; ++i) {
      float greatest = -kInfinity;
      OARLOCK_GPU_UNROLLED for (int j = 0; j < kOwnKeys; ++j) {
        own.scores[i][j] = Masked(at, query + RowOf(thread, i),
                                  key + ColumnOf(thread, j), dots[i][j]);
        greatest = kernels::Greatest(greatest, own.scores[i][j]);
      }
      shared.shares[RowOf(thread, i)][thread % kSide] = greatest;
    }
  }

  OARLOCK_HOST_DEVICE static void Weigh(int thread, Registers& own,
                                        Shared& shared) {
    OARLOCK_GPU_UNROLLED for (int i = 0; i < kRows; ++i) {
      float greatest = own.greatest[i];
      for (const float share : shared.shares[RowOf(thread, i)]) {
        greatest = kernels::Greatest(greatest, share);
      }
      // A later chunk may yet have a score that is not masked.
      const float base = greatest == -kInfinity ? 0 : greatest;
      const float rescale = std::exp(own.greatest[i] - base);
      own.greatest[i] = greatest;
      own.totals[i] *= rescale;
      for (float& sum : own.sums[i]) sum *= rescale;
      OARLOCK_GPU_UNROLLED for (int j = 0; j < kOwnKeys; ++j) {
        const int key = ColumnOf(thread, j);
        const float weight = std::exp(own.scores[i][j] - base);
        shared.weights[RowOf(thread, i)][key / 4].at[key % 4] = weight;
        own.totals[i] += weight;
      }
    }
  }

  OARLOCK_HOST_DEVICE static void Mix(int thread, Registers& own,
                                      const Shared& shared) {
    OARLOCK_GPU_UNROLLED for (int key = 0; key < kKeys; ++key) {
      for (int j = 0; j < kOwnColumns; ++j) {
        const int column = ColumnOf(thread, j);
        const float value = shared.chunk[key][column / 4].at[column % 4];
        for (int i = 0; i < kRows; ++i) {
          const float weight =
              shared.weights[RowOf(thread, i)][key / 4].at[key % 4];
          own.sums[i][j] = std::fma(weight, value, own.sums[i][j]);
        }
      }
    }
  }

  OARLOCK_HOST_DEVICE void Write(float* out, int64_t first, int thread,
                                 const Registers& own,
                                 const Shared& shared) const {
    OARLOCK_GPU_UNROLLED for (int i = 0; i < kRows; ++i) {
      float total = 0;
      for (const float share : shared.shares[RowOf(thread, i)]) total += share;
      // The total is 0 or NaN just where the probabilities are NaN.
      const bool is_zero = shape.keys == 0 || (shape.drops_nan && !(total > 0));
      const int64_t query = first + RowOf(thread, i);
      OARLOCK_GPU_UNROLLED for (int j = 0; j < kOwnColumns; ++j) {
        const int column = ColumnOf(thread, j);
        if (query >= shape.queries || column >= shape.value_size) continue;
        out[(query * shape.out.strides.row) + column] =
            is_zero ? 0 : own.sums[i][j] / total;
      }
    }
  }
};

}  // namespace oarlock::cuda

#endif  // OARLOCK_KERNELS_CUDA_ATTENTION_H_
