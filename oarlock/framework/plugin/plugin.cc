#include "oarlock/framework/plugin.h"

#include <cxxabi.h>
#include <dlfcn.h>
#include <link.h>
#include <sys/stat.h>

#include <cstdlib>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "oarlock/framework/plugin/plugin_file.h"
#include "oarlock/framework/registry/registry.h"
#include "oarlock/platform/error_context.h"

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

// What was last loaded from a path.
struct LoadedFile {
  // Null until a build has been accepted.
  link_map* library = nullptr;
  // The name under which the loader knows the latest attempt, and its file.
  std::filesystem::path name;
  struct stat status = {};
};

// The loader answers a name that it knows with the code that it has. So each
// new file at `path` gets another spelling of it, in the same folder, where the
// libraries that it links with may be.
void NoteFile(const std::filesystem::path& path, LoadedFile* loaded) {
  struct stat now = {};
  stat(path.c_str(), &now);
  const struct stat& before = loaded->status;
  if (loaded->name.empty()) {
    loaded->name = path;
  } else if (now.st_ino != before.st_ino || now.st_dev != before.st_dev) {
    loaded->name = loaded->name.parent_path() / "." / path.filename();
  } else {
    OARLOCK_ENFORCE(
        now.st_size == before.st_size &&
            now.st_mtim.tv_sec == before.st_mtim.tv_sec &&
            now.st_mtim.tv_nsec == before.st_mtim.tv_nsec,
        errors::PreconditionNotMet(
            "it was written over while it was loaded, which corrupts its code; "
            "restart, and remove the old file before copying in a new build"));
  }
  loaded->status = now;
}

void Load(const std::filesystem::path& path) {
  CheckPluginFile(path);

  // Recursive, since a plugin may load another as it starts.
  static auto* const mutex = new std::recursive_mutex;
  static auto* const waiting = new std::vector<Waiting>;
  static auto* const files = new std::map<std::filesystem::path, LoadedFile>;
  const std::scoped_lock lock(*mutex);

  // A bare name would be looked for in the system's folders. The file itself
  // may be a link, which a new build points elsewhere.
  const std::filesystem::path full =
      canonical(absolute(path).parent_path()) / path.filename();
  LoadedFile& loaded = (*files)[full];
  LoadedFile attempt = loaded;
  NoteFile(full, &attempt);
  void* handle = nullptr;
  const Registrations captured = CaptureRegistrations(
      [&] { handle = dlopen(attempt.name.c_str(), RTLD_NOW | RTLD_LOCAL); });
  OARLOCK_ENFORCE_NOT_NULL(handle, LoaderError(dlerror()));
  loaded = attempt;
  link_map* library = nullptr;
  dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&library));
  OARLOCK_ENFORCE(library != LibraryAt(static_cast<const void*>(&mutex)),
                  errors::InvalidArgument("it is Oarlock itself"));
  for (const Registration& registration : captured) {
    waiting->push_back({library, registration});
  }

  const auto is_due = [&](const Waiting& entry) {
    return entry.loaded_for == library ||
           LibraryAt(entry.registration.line.file) == library;
  };
  Registrations due;
  for (const Waiting& entry : *waiting) {
    if (is_due(entry)) due.push_back(entry.registration);
  }
  if (!due.empty()) {
    ApplyPlugin(library, due, loaded.library);
  } else {
    OARLOCK_ENFORCE(
        loaded.library == nullptr || loaded.library == library,
        errors::PreconditionNotMet("it is an earlier build again, which only a "
                                   "new process or a new copy can load"));
  }
  loaded.library = library;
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
