// The real NVRTC compiles each generated kernel. In place of its
// machine code, the back end then gets the same source as a host library.

#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <nvrtc.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <string>

#include "oarlock/kernels/cuda/map_prelude.h"
#include "tests/cuda/simulator/simulator.h"

namespace oarlock::simulator {
namespace {

thread_local std::string last_source;
// The library's size, and then its bytes.
thread_local std::string last_code;

// A file that is removed again.
struct Scratch {
  explicit Scratch(const std::string& suffix) {
    static std::atomic<int> count = 0;
    path = std::filesystem::temp_directory_path() /
           ("oarlock-" + std::to_string(getpid()) + "-" +
            std::to_string(count++) + suffix);
  }
  ~Scratch() { std::filesystem::remove(path); }

  std::string path;
};

std::string CompileForHost(const std::string& source) {
  const Scratch text(".cc");
  const Scratch library(".so");
  std::ofstream(text.path) << source;
  const std::string command = OARLOCK_HOST_COMPILER " -shared '" + text.path +
                              "' -o '" + library.path + "'";
  // NOLINTNEXTLINE(bugprone-command-processor): every word of it is ours.
  Require(std::system(command.c_str()) == 0, command);
  std::ifstream file(library.path, std::ios::binary);
  const std::string bytes(std::istreambuf_iterator<char>(file), {});
  const size_t size = bytes.size();
  return std::string(reinterpret_cast<const char*>(&size), sizeof(size)) +
         bytes;
}

}  // namespace

// NOLINTBEGIN(readability-*,bugprone-reserved-identifier): names for --wrap.
extern "C" {

decltype(nvrtcCreateProgram) __real_nvrtcCreateProgram;

nvrtcResult __wrap_nvrtcCreateProgram(nvrtcProgram* program, const char* source,
                                      const char* name, int count,
                                      const char* const* headers,
                                      const char* const* names) {
  RequireNoRecording();
  last_source = source;
  return __real_nvrtcCreateProgram(program, source, name, count, headers,
                                   names);
}

nvrtcResult __wrap_nvrtcGetCUBINSize(nvrtcProgram, size_t* size) {
  last_code = CompileForHost(last_source);
  *size = last_code.size();
  return NVRTC_SUCCESS;
}

nvrtcResult __wrap_nvrtcGetCUBIN(nvrtcProgram, char* code) {
  last_code.copy(code, last_code.size());
  return NVRTC_SUCCESS;
}

nvrtcResult __wrap_nvrtcGetPTXSize(nvrtcProgram program, size_t* size) {
  return __wrap_nvrtcGetCUBINSize(program, size);
}

nvrtcResult __wrap_nvrtcGetPTX(nvrtcProgram program, char* code) {
  return __wrap_nvrtcGetCUBIN(program, code);
}

// Keeps these apart from real ones in the cache.
nvrtcResult __wrap_nvrtcVersion(int* major, int* minor) {
  *major = *minor = 0;
  return NVRTC_SUCCESS;
}

cudaError_t cudaLibraryLoadData(cudaLibrary_t* library, const void* code,
                                cudaJitOption*, void**, unsigned,
                                cudaLibraryOption*, void**, unsigned) {
  RequireNoRecording();
  size_t size = 0;
  std::memcpy(&size, code, sizeof(size));
  const Scratch file(".so");
  std::ofstream(file.path, std::ios::binary)
      << std::string_view(static_cast<const char*>(code) + sizeof(size), size);
  *library = static_cast<cudaLibrary_t>(dlopen(file.path.c_str(), RTLD_NOW));
  return *library == nullptr ? cudaErrorInvalidKernelImage : cudaSuccess;
}

cudaError_t cudaLibraryGetKernel(cudaKernel_t* kernel, cudaLibrary_t library,
                                 const char* name) {
  if (dlsym(library, name) == nullptr) return cudaErrorSymbolNotFound;
  *kernel = reinterpret_cast<cudaKernel_t>(new Kernel{
      sizeof(cuda::MapArguments),
      reinterpret_cast<decltype(Kernel::run)>(dlsym(library, "RunGrid"))});
  return cudaSuccess;
}

}  // extern "C"
// NOLINTEND(readability-*,bugprone-reserved-identifier)

}  // namespace oarlock::simulator
