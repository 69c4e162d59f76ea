#ifndef TESTS_CUDA_SIMULATOR_SIMULATOR_H_
#define TESTS_CUDA_SIMULATOR_SIMULATOR_H_

// A stand-in for NVIDIA's libraries, under the real back end's host code. It
// computes on the CPU what their documentation says, and is strict where a GPU
// would be: work waits in the stream until the host does, the host cannot touch
// device memory, and a recording forbids what CUDA forbids.

#include <bit>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string_view>

#include "oarlock/platform/data_type.h"

namespace oarlock::simulator {

struct Kernel {
  size_t argument_bytes;
  void (*run)(unsigned blocks, unsigned threads, int64_t count,
              const void* argument);
};

// Adds to the stream, or to the graph that it is recording.
void Enqueue(std::function<void()> work);

// Ends the process unless `condition` holds: the back end has broken a rule.
void Require(bool condition, std::string_view rule);
void RequireOnDevice(const void* pointer, size_t alignment = 1);
void RequireNoRecording();

// What a product takes of `value`: in TF32, 10 bits of mantissa.
inline double Factor(double value, bool is_tf32) {
  if (!is_tf32) return value;
  return std::bit_cast<double>(std::bit_cast<uint64_t>(value) >> 42 << 42);
}

// Elements of a float tensor.
struct Floats {
  double operator[](int64_t index) const;
  void Set(int64_t index, double value) const;

  const void* data;
  DataType dtype;
};

}  // namespace oarlock::simulator

#endif  // TESTS_CUDA_SIMULATOR_SIMULATOR_H_
