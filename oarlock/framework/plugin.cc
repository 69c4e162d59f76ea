#include "oarlock/framework/plugin.h"

#include <cxxabi.h>
#include <dlfcn.h>

#include <cstdlib>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "oarlock/framework/node.h"
#include "oarlock/framework/plugin_file.h"
#include "oarlock/framework/registry.h"

namespace oarlock {
namespace {

// The loader's message, with a missing symbol spelled as in the source.
Error LoaderError(std::string message) {
  constexpr std::string_view kUndefined = "undefined symbol: ";
  const size_t found = message.find(kUndefined);
  if (found == std::string::npos) return errors::External("%s", message);
  message.erase(0, found + kUndefined.size());
  const std::unique_ptr<char, void (*)(void*)> name(
      abi::__cxa_demangle(message.c_str(), nullptr, nullptr, nullptr),
      std::free);
  return errors::NotFound(
      "it uses %s, which nothing defines; link it with the library that does",
      name && message.starts_with("_Z") ? name.get() : message);
}

void Load(const std::filesystem::path& path) {
  CheckPluginFile(path);

  // Recursive, since a plugin may load another as it starts.
  static auto* const mutex = new std::recursive_mutex;
  // A library's initialisers run only once, so the registrations of one that
  // was refused are kept for the next attempt.
  static auto* const unapplied = new std::map<void*, Registrations>;
  const std::scoped_lock lock(*mutex);

  void* library = nullptr;
  Registrations captured = CaptureRegistrations([&] {
    // A bare name would be looked for in the system's folders.
    library =
        dlopen(std::filesystem::absolute(path).c_str(), RTLD_NOW | RTLD_LOCAL);
  });
  OARLOCK_ENFORCE_NOT_NULL(library, LoaderError(dlerror()));
  ApplyAtomically(
      unapplied->try_emplace(library, std::move(captured)).first->second);
  unapplied->erase(library);
}

}  // namespace

void LoadOpLibrary(const std::filesystem::path& path) {
  try {
    Load(path);
  } catch (...) {
    RethrowIn("plugin " + path.string());
  }
}

}  // namespace oarlock
