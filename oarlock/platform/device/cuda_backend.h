#ifndef OARLOCK_PLATFORM_DEVICE_CUDA_BACKEND_H_
#define OARLOCK_PLATFORM_DEVICE_CUDA_BACKEND_H_

// The way to liboarlock_cuda.so, which alone links with NVIDIA's libraries.

#include <cstddef>
#include <memory>
#include <string_view>

#include "oarlock/platform/device/device_queue.h"

struct CUstream_st;

namespace oarlock::cuda {

// The memory and stream of one GPU, as DeviceContext describes them.
class Device : public internal::DeviceQueue {
 public:
  virtual CUstream_st* stream() const = 0;
  virtual void Activate() = 0;
  virtual std::shared_ptr<void> Allocate(size_t bytes) = 0;
  virtual void Copy(const void* from, void* to, size_t bytes) = 0;
  virtual void CopyFromHost(const void* from, void* to, size_t bytes) = 0;
  virtual void CopyToHost(const void* from, void* to, size_t bytes) = 0;

 protected:
  ~Device() = default;
};

// What the library's one exported function gives.
struct Backend {
  static constexpr const char* kEntry = "OarlockCudaBackend";

  // Both throw, saying why, when there is no driver.
  int (*count_devices)();
  // Each GPU has one, for good.
  Device* (*open)(int index);
  // Throws unless `status` is cudaSuccess.
  void (*check)(int status, std::string_view call);
};

// Loads it on first use. Throws, saying why, if it cannot.
const Backend& LoadBackend();

}  // namespace oarlock::cuda

#endif  // OARLOCK_PLATFORM_DEVICE_CUDA_BACKEND_H_
