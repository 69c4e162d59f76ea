#include "oarlock/cuda/compiler.h"

#include <dlfcn.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <functional>
#include <iterator>
#include <mutex>
#include <optional>
#include <vector>

#include "oarlock/cuda/status.h"
#include "oarlock/platform/errors.h"
#include "oarlock/platform/system/cache_folder.h"

namespace oarlock::cuda {
namespace {

namespace fs = std::filesystem;

std::string HashOf(std::string_view text) {
  return std::to_string(std::hash<std::string_view>()(text));
}

// NVRTC asks the loader for its builtins by name, and has no search path of its
// own. They lie beside it, and are found if they are loaded already.
void LoadBuiltins() {
  Dl_info nvrtc{};
  if (dladdr(reinterpret_cast<void*>(nvrtcCompileProgram), &nvrtc) == 0) return;
  std::error_code ignored;
  for (const auto& file : fs::directory_iterator(
           fs::path(nvrtc.dli_fname).parent_path(), ignored)) {
    if (file.path().filename().string().starts_with("libnvrtc-builtins.so.")) {
      dlopen(file.path().c_str(), RTLD_LAZY);
    }
  }
}

// For a card that NVRTC does not know, this names PTX, which the driver
// compiles.
std::string ArchitectureFor(int capability) {
  int count = 0;
  OARLOCK_CALL(nvrtcGetNumSupportedArchs, &count);
  std::vector<int> known(count);
  OARLOCK_CALL(nvrtcGetSupportedArchs, known.data());
  std::erase_if(known, [&](int other) { return other > capability; });
  OARLOCK_ENFORCE(
      !known.empty(),
      errors::Unavailable(
          "this CUDA Toolkit is too new for compute capability %d.%d",
          capability / 10, capability % 10));
  const int nearest = std::ranges::max(known);
  return (nearest == capability ? "sm_" : "compute_") + std::to_string(nearest);
}

std::string Compile(const std::string& source,
                    std::span<const char* const> options, bool wants_ptx) {
  static std::once_flag has_builtins;
  std::call_once(has_builtins, LoadBuiltins);
  std::vector<const char*> names;
  std::vector<const char*> texts;
  for (const EmbeddedHeader& header : EmbeddedHeaders()) {
    names.push_back(header.name);
    texts.push_back(header.text);
  }
  nvrtcProgram program = nullptr;
  OARLOCK_CALL(nvrtcCreateProgram, &program, source.c_str(), "generated.cu",
               static_cast<int>(names.size()), texts.data(), names.data());
  const std::unique_ptr<nvrtcProgram, nvrtcResult (*)(nvrtcProgram*)> owner(
      &program, nvrtcDestroyProgram);

  size_t size = 0;
  const nvrtcResult status = nvrtcCompileProgram(
      program, static_cast<int>(options.size()), options.data());
  if (status != NVRTC_SUCCESS) {
    OARLOCK_CALL(nvrtcGetProgramLogSize, program, &size);
    std::string log(size, '\0');
    OARLOCK_CALL(nvrtcGetProgramLog, program, log.data());
    throw errors::External("its generated kernel does not compile (%s):\n%s",
                           nvrtcGetErrorString(status), log.c_str());
  }
  OARLOCK_CALL((wants_ptx ? nvrtcGetPTXSize : nvrtcGetCUBINSize), program,
               &size);
  std::string code(size, '\0');
  OARLOCK_CALL((wants_ptx ? nvrtcGetPTX : nvrtcGetCUBIN), program, code.data());
  return code;
}

// The cache key holds everything that the machine code depends on.
std::string KeyOf(const std::string& source,
                  std::span<const char* const> options) {
  static const auto* const common = [] {
    int major = 0;
    int minor = 0;
    OARLOCK_CALL(nvrtcVersion, &major, &minor);
    std::string headers;
    for (const EmbeddedHeader& header : EmbeddedHeaders()) {
      headers += header.text;
    }
    return new std::string("NVRTC " + std::to_string(major) + "." +
                           std::to_string(minor) + " " + HashOf(headers));
  }();
  std::string key = *common;
  for (const char* option : options) key.append(" ").append(option);
  return key + "\n" + source;
}

// A file has the key, a line with the code's hash, and the code.
std::optional<std::string> ReadCached(const fs::path& path,
                                      const std::string& key) {
  std::ifstream file(path, std::ios::binary);
  const std::string contents(std::istreambuf_iterator<char>(file), {});
  const size_t line_end = contents.find('\n', key.size());
  if (line_end == std::string::npos) return std::nullopt;
  std::string code = contents.substr(line_end + 1);
  if (!contents.starts_with(key + HashOf(code) + '\n')) return std::nullopt;
  return code;
}

// A cache that cannot be written only costs time.
void WriteCached(const fs::path& path, const std::string& key,
                 const std::string& code) {
  std::error_code ignored;
  fs::create_directories(path.parent_path(), ignored);
  const fs::path draft =
      path.string() + "." + std::to_string(syscall(SYS_gettid));
  std::ofstream(draft, std::ios::binary) << key << HashOf(code) << '\n' << code;
  fs::rename(draft, path, ignored);
}

}  // namespace

std::string CompileForGpu(const std::string& source, int capability) {
  const std::string architecture = ArchitectureFor(capability);
  const bool wants_ptx = architecture.starts_with("compute_");
  const std::string target = "--gpu-architecture=" + architecture;
  // Without FMA, so that arithmetic rounds as the CPU's does.
  const std::array options = {target.c_str(), "--std=c++20", "--fmad=false",
                              "--device-as-default-execution-space",
                              "--disable-warnings"};
  const fs::path folder = CacheFolder();
  if (folder.empty()) return Compile(source, options, wants_ptx);
  const std::string key = KeyOf(source, options);
  const fs::path path = folder / (HashOf(key) + ".kernel");
  if (auto cached = ReadCached(path, key)) return *std::move(cached);
  std::string code = Compile(source, options, wants_ptx);
  WriteCached(path, key, code);
  return code;
}

}  // namespace oarlock::cuda
