#include "oarlock/framework/plugin.h"

#include <cxxabi.h>
#include <dlfcn.h>
#include <link.h>
#include <sys/stat.h>

#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "oarlock/framework/op_registry.h"
#include "oarlock/framework/plugin/source_build.h"
#include "oarlock/framework/registry/registry.h"
#include "oarlock/platform/error_context.h"
#include "oarlock/platform/system/file_reader.h"

namespace oarlock {
namespace {

// Such as "<built for Oarlock 0.1>".
constexpr std::string_view kOurMark = OARLOCK_INTERNAL_ABI;
constexpr std::string_view kMarkStart =
    kOurMark.substr(0, kOurMark.find("Oarlock") + sizeof("Oarlock"));

// Every one counts, since objects of several builds can be linked together.
int CountMarks(std::string_view bytes) {
  int count = 0;
  for (size_t at = bytes.find(kMarkStart); at != std::string_view::npos;
       at = bytes.find(kMarkStart, at + 1)) {
    constexpr size_t kLongestMark = 100;
    std::string_view mark = bytes.substr(at, kLongestMark);
    mark = mark.substr(0, mark.find('\0'));
    if (!mark.ends_with('>')) continue;
    OARLOCK_ENFORCE(
        mark == kOurMark,
        errors::PreconditionNotMet("it was %s, but must be %s; rebuild it",
                                   mark.substr(1, mark.size() - 2),
                                   kOurMark.substr(1, kOurMark.size() - 2)));
    ++count;
  }
  return count;
}

// Throws unless the file is a whole shared library, with registrations built
// against a compatible Oarlock. It only reads the file: loading would run its
// code, and with the wrong headers that can crash before anything is checked.
void CheckPluginFile(const std::filesystem::path& path) {
  FileReader file(path);
  const auto not_a_library = [] {
    return errors::InvalidArgument("it is not a shared library");
  };
  OARLOCK_ENFORCE(file.size() >= SELFMAG && file.ReadBytes(SELFMAG) == ELFMAG,
                  not_a_library());
  file.Seek(0);
  const auto header = file.Read<ElfW(Ehdr)>();
  OARLOCK_ENFORCE(header.e_type == ET_DYN, not_a_library());
  int marks = 0;
  for (int i = 0; i < header.e_phnum; ++i) {
    file.Seek(header.e_phoff + (i * sizeof(ElfW(Phdr))));
    const auto segment = file.Read<ElfW(Phdr)>();
    if (segment.p_type != PT_LOAD) continue;
    file.Seek(segment.p_offset);
    marks += CountMarks(file.ReadBytes(segment.p_filesz));
  }
  OARLOCK_ENFORCE_GT(marks, 0,
                     errors::InvalidArgument(
                         "it is not an Oarlock plugin: it registers nothing"));
}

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

// A bare name would be looked for in the system's folders. The file itself may
// be a link, which a new build points elsewhere.
std::filesystem::path FullPath(const std::filesystem::path& path) {
  return canonical(absolute(path).parent_path()) / path.filename();
}

// It takes the place of what was last loaded as `identity`.
void Load(const std::filesystem::path& path,
          const std::filesystem::path& identity) {
  CheckPluginFile(path);

  // Recursive, since a plugin may load another as it starts.
  static auto* const mutex = new std::recursive_mutex;
  static auto* const waiting = new std::vector<Waiting>;
  static auto* const files = new std::map<std::filesystem::path, LoadedFile>;
  static auto* const current = new std::map<std::filesystem::path, link_map*>;
  // An edit that is undone brings back a build whose initialisers have run.
  static auto* const replaced = new std::map<link_map*, Registrations>;
  static auto* const applied = new std::map<link_map*, Registrations>;
  const std::scoped_lock lock(*mutex);

  const std::filesystem::path full = FullPath(path);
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
  link_map*& earlier = (*current)[FullPath(identity)];
  if (replaced->contains(library)) due = replaced->at(library);
  if (!due.empty()) {
    ApplyPlugin(library, due, earlier);
    replaced->erase(library);
    if (earlier != library) replaced->insert(applied->extract(earlier));
    (*applied)[library] = std::move(due);
  } else {
    OARLOCK_ENFORCE(
        earlier == nullptr || earlier == library,
        errors::PreconditionNotMet(
            "it is now a library that was loaded from another path"));
  }
  earlier = library;
  std::erase_if(*waiting, is_due);
}

}  // namespace

void LoadOpLibrary(const std::filesystem::path& path) {
  const std::filesystem::path extension = path.extension();
  if (extension == ".cc" || extension == ".cpp" || extension == ".cxx" ||
      extension == ".cu") {
    LoadOpSource({path});
    return;
  }
  Within("plugin " + path.string(), [&] { Load(path, path); });
}

std::filesystem::path LoadOpSource(
    const std::vector<std::filesystem::path>& sources,
    const std::vector<std::string>& flags) {
  OARLOCK_ENFORCE(!sources.empty(), errors::InvalidArgument(
                                        "there is no source file to compile"));
  std::vector<std::filesystem::path> full;
  for (const std::filesystem::path& source : sources) {
    Within("plugin " + source.string(), [&] {
      // Opening it tells best why it cannot be read.
      const FileReader file(source);
      OARLOCK_ENFORCE(
          source.extension() != ".cu",
          errors::Unimplemented(
              "build a CUDA file with CMake, as `oarlock new-op` sets up"));
      full.push_back(FullPath(source));
    });
  }
  try {
    std::filesystem::path library = BuildPlugin(full, flags);
    Load(library, full[0]);
    return library;
  } catch (const CompilerError&) {
    throw;
  } catch (...) {
    RethrowIn("plugin " + sources[0].string());
  }
}

}  // namespace oarlock
