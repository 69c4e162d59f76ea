#include "oarlock/framework/plugin.h"

#include <cxxabi.h>
#include <dlfcn.h>
#include <link.h>

#include <cstdlib>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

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

link_map* LibraryAt(const void* address) {
  Dl_info info;
  void* library = nullptr;
  dladdr1(address, &info, &library, RTLD_DL_LINKMAP);
  return static_cast<link_map*>(library);
}

// Loading a library also starts those that it links with. Their initialisers
// run only once, so if it is refused, what they registered is kept for the next
// attempt on it, or on one of them.
struct Waiting {
  link_map* loaded_for;
  Registration registration;
};

void Load(const std::filesystem::path& path) {
  CheckPluginFile(path);

  // Recursive, since a plugin may load another as it starts.
  static auto* const mutex = new std::recursive_mutex;
  static auto* const waiting = new std::vector<Waiting>;
  const std::scoped_lock lock(*mutex);

  void* handle = nullptr;
  const Registrations captured = CaptureRegistrations([&] {
    // A bare name would be looked for in the system's folders.
    handle =
        dlopen(std::filesystem::absolute(path).c_str(), RTLD_NOW | RTLD_LOCAL);
  });
  OARLOCK_ENFORCE_NOT_NULL(handle, LoaderError(dlerror()));
  link_map* library = nullptr;
  dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&library));
  OARLOCK_ENFORCE(library != LibraryAt(static_cast<const void*>(&mutex)),
                  errors::InvalidArgument("it is Oarlock itself"));
  for (const Registration& registration : captured) {
    waiting->push_back({library, registration});
  }

  const auto is_due = [&](const Waiting& entry) {
    return entry.loaded_for == library ||
           LibraryAt(entry.registration.origin) == library;
  };
  Registrations due;
  for (const Waiting& entry : *waiting) {
    if (is_due(entry)) due.push_back(entry.registration);
  }
  ApplyAtomically(due);
  std::erase_if(*waiting, is_due);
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
