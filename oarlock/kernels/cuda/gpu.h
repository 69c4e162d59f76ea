#ifndef OARLOCK_KERNELS_CUDA_GPU_H_
#define OARLOCK_KERNELS_CUDA_GPU_H_

// What the CUDA back end does for the built-in kernels. They work out their
// geometry on the host, in this library, and so can be planned without it.

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <typeinfo>

#include "oarlock/kernels/cuda/fault_reporter.h"
#include "oarlock/kernels/window.h"
#include "oarlock/platform/cuda_device_context.h"
#include "oarlock/platform/data_type.h"
#include "oarlock/platform/ddim.h"
#include "oarlock/platform/device/cuda_backend.h"

namespace oarlock::cuda {

inline constexpr DataTypeSet kGpuFloatTypes = kTypes<float, float16, bfloat16>;

// Every kernel takes a count, and then one struct.
using Kernel = const void*;

// A functor's two kernels: with a thread for each index, and with a block.
struct BodyKernels {
  Kernel by_threads = nullptr;
  Kernel by_blocks = nullptr;
};

// A batched row-major GEMM: alpha * a * b + bias + addend.
struct Gemm {
  struct Operands {
    const void* a;
    const void* b;
    // One bias for each column.
    const void* bias;
    // It has the layout of `out`, and may be `out` itself.
    const void* addend;
    void* out;
  };

  DataType dtype;
  int64_t rows;
  int64_t depth;
  int64_t columns;
  bool is_a_transposed = false;
  bool is_b_transposed = false;
  int64_t batch = 1;
  // From one matrix to the next, in elements.
  int64_t a_step = 0;
  int64_t b_step = 0;
  // The alignment in bytes that all operands have.
  uint32_t alignment = DeviceContext::kAlignment;
  float alpha = 1;
  bool has_bias = false;
  bool has_addend = false;
  bool allows_tf32 = false;
};

// A convolution of channels-last images. The filter's axis 1 is innermost too.
struct Convolution {
  struct Operands {
    const void* input;
    const void* filter;
    void* out;
    // Whether the result is added to what `out` holds.
    bool accumulates;
  };

  DataType dtype;
  int64_t images;
  int64_t in_channels;
  int64_t out_channels;
  int64_t groups;
  bool is_transposed;
  kernels::Windows windows;
  bool allows_tf32 = false;
};

// A stack of float32 layers over whole sequences, as operator `rnn` has them.
struct Recurrent {
  enum class Cell : uint8_t { kRelu, kTanh, kLstm, kGru };

  // The hidden state comes first, then the cell. Any of them may be null.
  struct Operands {
    const void* input;
    std::array<const void*, 2> first_states;
    void* out;
    std::array<void*, 2> last_states;
  };
  struct Plan {
    // Takes the weights in the order of input WeightList.
    std::function<void(std::span<const void* const>)> set_weights;
    std::function<void(const Operands&)> run;
  };

  Cell cell;
  int64_t steps;
  int64_t batch;
  int64_t features;
  int64_t hidden;
  int64_t layers;
  int64_t directions;
  bool has_biases;
  bool allows_tf32 = false;
};

class Gpu : public Device {
 public:
  static Gpu& Of(const CUDADeviceContext& context) {
    return static_cast<Gpu&>(*context.Queue());
  }

  // Returns the kernels of a functor that oarlock/cuda/precompiled.h lists.
  virtual BodyKernels Find(const std::type_info& body) const = 0;
  // Compiles the text of a MapSource, or loads it from the disk cache.
  virtual Kernel Compile(const std::string& source) = 0;
  virtual void Launch(Kernel kernel, unsigned blocks, int64_t count,
                      const void* argument) = 0;

  // Each returns an empty function if NVIDIA's library does not support the
  // case. Running a plan allocates nothing.
  virtual std::function<void(const Gemm::Operands&)> Plan(const Gemm& gemm) = 0;
  virtual std::function<void(const Convolution::Operands&)> Plan(
      const Convolution& convolution) = 0;
  // Unlike the others, this throws if cuDNN does not support the case.
  virtual Recurrent::Plan Plan(const Recurrent& recurrent) = 0;

  // While the result lives, `explain` gives the error for what it reports.
  virtual std::shared_ptr<const FaultReporter> Watch(
      std::function<Error(int64_t value)> explain) = 0;

 protected:
  ~Gpu() = default;
};

}  // namespace oarlock::cuda

#endif  // OARLOCK_KERNELS_CUDA_GPU_H_
