// All that liboarlock_cuda.so exports.

#include "oarlock/cuda/context.h"

namespace oarlock::cuda {
namespace {

int CountDevices() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  OARLOCK_ENFORCE(status == cudaSuccess,
                  errors::Unavailable("no usable GPU or driver was found (%s)",
                                      cudaGetErrorString(status)));
  return count;
}

Device* Open(int index) {
  static auto* const contexts = new std::map<int, Context>;
  static auto* const mutex = new std::mutex;
  const std::scoped_lock lock(*mutex);
  return &contexts->try_emplace(index, index).first->second;
}

constexpr Backend kBackend = {.count_devices = CountDevices,
                              .open = Open,
                              .check = [](int status, std::string_view call) {
                                Check(static_cast<cudaError_t>(status), call);
                              }};

}  // namespace

extern "C" const Backend* OarlockCudaBackend() { return &kBackend; }

}  // namespace oarlock::cuda
