#ifndef OARLOCK_KERNELS_CUDA_MAP_PRELUDE_H_
#define OARLOCK_KERNELS_CUDA_MAP_PRELUDE_H_

// What every generated kernel starts with. NVRTC gets the text of this header
// and of those that it includes, and oarlock/cuda/freestanding.h in place of
// the standard library.

#include <bit>
#include <cstdint>

#include "oarlock/kernels/activation.h"
#include "oarlock/kernels/arithmetic.h"
#include "oarlock/kernels/cuda/fault_reporter.h"
#include "oarlock/kernels/cuda/pack.h"

namespace oarlock::cuda {

// Shapes and constants are arguments, so that one kernel serves them all.
struct MapArguments {
  static constexpr int kMostAxes = 9;
  static constexpr int kMostOperands = 17;
  static constexpr int kMostConstants = 160;

  struct Operand {
    void* data;
    int64_t strides[kMostAxes];
  };

  template <typename T>
  OARLOCK_HOST_DEVICE T Constant(int index) const {
    if constexpr (std::is_same_v<T, float>) {
      return std::bit_cast<float>(static_cast<uint32_t>(constants[index]));
    } else if constexpr (std::is_same_v<T, double>) {
      return std::bit_cast<double>(constants[index]);
    } else {
      return static_cast<T>(constants[index]);
    }
  }

  // These pass a value on. A bad one becomes an error when the run ends.
  enum Fault : uint8_t { kZeroDivisor, kNoProbability };
  template <typename T>
  OARLOCK_HOST_DEVICE T CheckedDivisor(T y) const {
    if (std::is_integral_v<T> && y == 0) faults.Report(kZeroDivisor);
    return y;
  }
  template <typename T>
  OARLOCK_HOST_DEVICE T CheckedProbability(T x) const {
    if (!(x >= 0 && x <= 1)) faults.Report(kNoProbability);
    return x;
  }

  FaultReporter faults;
  int rank;
  int64_t sizes[kMostAxes];
  int64_t packs_per_row;
  // The inputs, then the output.
  Operand operands[kMostOperands];
  int64_t constants[kMostConstants];
};

// Where pack `index` is in each operand. A pack is `kWidth` elements along the
// last axis, or what is left of a row.
template <int kWidth, int kOperands>
class Cursor {
 public:
  OARLOCK_HOST_DEVICE Cursor(const MapArguments& args, int64_t index)
      : args_(&args) {
    for (int axis = args.rank - 1; axis >= 0; --axis) {
      const bool is_last = axis == args.rank - 1;
      int64_t position = index;
      if (axis > 0) {
        const int64_t size = is_last ? args.packs_per_row : args.sizes[axis];
        index /= size;
        position -= index * size;
      }
      if (is_last) {
        position *= kWidth;
        count_ = static_cast<int>(
            kernels::Least<int64_t>(kWidth, args.sizes[axis] - position));
      }
      for (int i = 0; i < kOperands; ++i) {
        offsets_[i] += position * args.operands[i].strides[axis];
      }
    }
  }

  template <typename T>
  OARLOCK_HOST_DEVICE Pack<T, kWidth> Load(int operand) const {
    const T* from = Start<T>(operand);
    if (IsWhole(operand, from)) return Pack<T, kWidth>::Load(from);
    Pack<T, kWidth> pack{};
    for (int i = 0; i < kWidth; ++i) {
      pack.at[i] = from[i < count_ ? i * Step(operand) : 0];
    }
    return pack;
  }

  template <typename T>
  OARLOCK_HOST_DEVICE void Store(const Pack<T, kWidth>& pack) const {
    T* to = Start<T>(kOperands - 1);
    if (IsWhole(kOperands - 1, to)) return pack.Store(to);
    for (int i = 0; i < kWidth; ++i) {
      if (i < count_) to[i * Step(kOperands - 1)] = pack.at[i];
    }
  }

 private:
  template <typename T>
  OARLOCK_HOST_DEVICE T* Start(int operand) const {
    return static_cast<T*>(args_->operands[operand].data) + offsets_[operand];
  }
  OARLOCK_HOST_DEVICE int64_t Step(int operand) const {
    return args_->operands[operand].strides[args_->rank - 1];
  }
  template <typename T>
  OARLOCK_HOST_DEVICE bool IsWhole(int operand, const T* start) const {
    return count_ == kWidth && Step(operand) == 1 &&
           reinterpret_cast<uint64_t>(start) % sizeof(Pack<T, kWidth>) == 0;
  }

  const MapArguments* args_;
  int count_ = 0;
  int64_t offsets_[kOperands] = {};
};

}  // namespace oarlock::cuda

#endif  // OARLOCK_KERNELS_CUDA_MAP_PRELUDE_H_
