#include "oarlock/platform/device/cuda_backend.h"

#include <dlfcn.h>

#include "oarlock/platform/errors.h"

namespace oarlock::cuda {

const Backend& LoadBackend() {
  static const Backend* const backend = [] {
    // It lies beside this library, whose search path leads there.
    constexpr const char* kName = "liboarlock_cuda.so";
    void* library = dlopen(kName, RTLD_NOW | RTLD_LOCAL);
    if (library == nullptr) {
      const std::string_view cause = dlerror();
      throw cause.starts_with(kName)
          ? errors::Unavailable("this build has no CUDA (%s)", cause)
          : errors::Unavailable("a library is missing (%s)", cause);
    }
    return reinterpret_cast<const Backend* (*)()>(
        dlsym(library, Backend::kEntry))();
  }();
  return *backend;
}

}  // namespace oarlock::cuda
