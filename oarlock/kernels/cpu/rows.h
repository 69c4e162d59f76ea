// Kernels that work a row at a time:
//
//   kernels::ForEachRow(
//       cpu, rows,
//       [n](const auto* x, const auto* bias, auto* out) {
//         for (int64_t i = 0; i < n; ++i) out[i] = math::Tanh(x[i] + bias[i]);
//       },
//       kernels::EachRow(x, n), kernels::SameRow(bias, n),
//       kernels::EachRow(out, n));

#ifndef OARLOCK_KERNELS_CPU_ROWS_H_
#define OARLOCK_KERNELS_CPU_ROWS_H_

#include <cstdint>
#include <memory>
#include <type_traits>

#include "oarlock/kernels/cpu/vectorized.h"  // IWYU pragma: export
#include "oarlock/platform/device_context.h"
#include "oarlock/platform/small_float.h"

namespace oarlock::kernels {

// In these four, `x` and `out` must not overlap. On every processor they give
// the same bits as a cast.
void WidenHalves(const float16* x, float* out, int64_t count);
void WidenHalves(const bfloat16* x, float* out, int64_t count);
void NarrowToHalves(const float* x, float16* out, int64_t count);
void NarrowToHalves(const float* x, bfloat16* out, int64_t count);

// Rows of `width` elements, `step` apart. It is an input if T is const, and
// otherwise an output, of which the body must write every element.
template <typename T>
struct RowOperand {
  T* data;
  int64_t width;
  int64_t step;
};

template <typename T>
RowOperand<T> EachRow(T* data, int64_t width) {
  return {data, width, width};
}
// An input that all rows share, such as a bias. It may be null.
template <typename T>
RowOperand<const T> SameRow(const T* data, int64_t width) {
  return {data, width, 0};
}

namespace internal {

template <typename T>
inline constexpr bool kIsHalf =
    kIsSmallFloat<std::remove_const_t<T>> && sizeof(T) == 2;

// One thread's access to the rows of an operand.
template <typename T>
class RowCursor {
 public:
  explicit RowCursor(RowOperand<T> rows) : rows_(rows) {}
  T* Open(int64_t row) const { return rows_.data + (row * rows_.step); }
  void Close(int64_t /*row*/) const {}

 private:
  RowOperand<T> rows_;
};

template <typename T>
  requires kIsHalf<T>
class RowCursor<T> {
 public:
  using Wide = std::conditional_t<std::is_const_v<T>, const float, float>;

  explicit RowCursor(RowOperand<T> rows) : rows_(rows) {
    if (rows.data != nullptr) {
      wide_ = std::make_unique_for_overwrite<float[]>(rows.width);
    }
  }

  Wide* Open(int64_t row) {
    if constexpr (std::is_const_v<T>) {
      const T* next = rows_.data + (row * rows_.step);
      if (next != widened_) WidenHalves(next, wide_.get(), rows_.width);
      widened_ = next;
    }
    return wide_.get();
  }

  void Close([[maybe_unused]] int64_t row) const {
    if constexpr (!std::is_const_v<T>) {
      NarrowToHalves(wide_.get(), rows_.data + (row * rows_.step), rows_.width);
    }
  }

 private:
  RowOperand<T> rows_;
  std::unique_ptr<float[]> wide_;
  const T* widened_ = nullptr;
};

// Rows of halves and of floats reach the same instance of this.
template <typename Body, typename... Pointers>
void RunRow(const Body& body, [[maybe_unused]] int64_t row,
            Pointers... pointers) {
  Vectorized([=] {
    if constexpr (std::is_invocable_v<Body, Pointers...>) {
      body(pointers...);
    } else {
      body(row, pointers...);
    }
  });
}

}  // namespace internal

// Calls `body` for each of `count` rows, with a pointer to that row of each
// operand, and first the row's index if it takes that. It runs on all threads,
// and Vectorized(). Rows of float16 and bfloat16 arrive as floats, and an
// output's are rounded once the body returns.
template <typename Body, typename... T>
void ForEachRow(const CPUDeviceContext& cpu, int64_t count, const Body& body,
                RowOperand<T>... operands) {
  cpu.ParallelFor(count, (operands.width + ...),
                  [&](int64_t begin, int64_t end) {
                    [&](internal::RowCursor<T>... cursors) {
                      for (int64_t row = begin; row < end; ++row) {
                        internal::RunRow(body, row, cursors.Open(row)...);
                        (cursors.Close(row), ...);
                      }
                    }(internal::RowCursor<T>(operands)...);
                  });
}

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_CPU_ROWS_H_
