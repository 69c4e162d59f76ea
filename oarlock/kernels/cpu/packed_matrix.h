#ifndef OARLOCK_KERNELS_CPU_PACKED_MATRIX_H_
#define OARLOCK_KERNELS_CPU_PACKED_MATRIX_H_

#include <cstdint>
#include <memory>

#include "oarlock/platform/device_context.h"

namespace oarlock::kernels {

// The right factor of a float32 matmul, packed for the micro-kernels that the
// built-in operators use. Pack constant weights once, in a kernel's
// constructor. Copies share the packed weights, and threads may multiply by
// them at once.
class PackedMatrix {
 public:
  // `weights` is row-major [depth, columns] or, if transposed, [columns,
  // depth]. `biases` has one value for each column, or is null. Both are
  // copied.
  PackedMatrix(const float* weights, int64_t depth, int64_t columns,
               bool is_transposed = false, const float* biases = nullptr);

  int64_t depth() const { return depth_; }
  int64_t columns() const { return columns_; }

  // out[rows, columns] = x[rows, depth] * weights + biases, on all threads.
  void Multiply(const CPUDeviceContext& cpu, const float* x, int64_t rows,
                float* out) const;
  // The same on the calling thread, as for a block that is to stay in the
  // cache.
  void Multiply(const float* x, int64_t rows, float* out) const;

 private:
  int64_t depth_;
  int64_t columns_;
  std::shared_ptr<void> packed_;
};

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_CPU_PACKED_MATRIX_H_
