#ifndef OARLOCK_OPERATORS_LINALG_PACKED_MATMUL_H_
#define OARLOCK_OPERATORS_LINALG_PACKED_MATMUL_H_

#include <optional>
#include <string_view>

#include "oarlock/kernels/cpu/gemm/compressed_matrix.h"
#include "oarlock/kernels/matmul.h"
#include "oarlock/operators/elementwise/epilogue.h"

namespace oarlock {

// For each result of the batch, which matrix of X and of Y it takes.
kernels::StridedSpace BatchSpace(const DDim& x, const DDim& y);

// The CPU's float32 matmul, under all of its names. It packs the right factor
// and the bias for the micro-kernels: once if they are constants, and otherwise
// in every run. A large constant that 16 bits hold exactly, as they do the
// weights of a float16 model, is kept in those.
class PackedMatmulKernel : public PreparedKernel<float> {
 public:
  bool HasPacked(std::string_view slot) const final;
  double CountOperations(const ExecutionContext& ctx) const final;

 protected:
  struct Slots {
    const char* x;
    const char* y;
    // Null if the operator has no such input.
    const char* bias = nullptr;
  };

  explicit PackedMatmulKernel(Slots slots) : slots_(slots) {}

  // A subclass calls this from its constructor.
  void PackConstants(const ExecutionContext& ctx);
  // The call does not apply `alpha`; the epilogue that it is given must.
  GemmCall PrepareGemm(const ExecutionContext& ctx) const;

  // These describe the right operand, and the whole matmul, to the kernel.
  virtual kernels::MatrixStack RightFactor(
      const ExecutionContext& ctx) const = 0;
  virtual kernels::Matmul Shapes(const ExecutionContext& ctx) const = 0;

 private:
  const Tensor* Bias(const ExecutionContext& ctx) const;

  Slots slots_;
  // At most one of these holds the constants.
  Tensor packed_;
  std::optional<kernels::CompressedMatrix> halves_;
};

}  // namespace oarlock

#endif  // OARLOCK_OPERATORS_LINALG_PACKED_MATMUL_H_
