#include "oarlock/framework/plugin/source_build.h"

#include <dlfcn.h>
#include <unistd.h>

#include <cstdlib>
#include <iostream>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "oarlock/framework/plugin.h"
#include "oarlock/platform/system/cache_folder.h"
#include "oarlock/platform/system/descriptor.h"
#include "oarlock/platform/system/subprocess.h"

#define XXH_INLINE_ALL
#include "xxhash.h"

namespace oarlock {
namespace {

namespace fs = std::filesystem;
using Arguments = std::vector<std::string>;

Arguments operator+(Arguments first, const Arguments& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

fs::path OwnLibrary() {
  static const char kWithin = 0;
  Dl_info info = {};
  dladdr(&kWithin, &info);
  return fs::absolute(info.dli_fname);
}

// The library is in PREFIX/lib, or in a folder for its architecture below that.
fs::path IncludeFolder() {
  const fs::path lib = fs::canonical(OwnLibrary()).parent_path();
  for (const fs::path& prefix :
       {lib.parent_path(), lib.parent_path().parent_path()}) {
    if (fs::exists(prefix / "include/oarlock/platform/version.h")) {
      return prefix / "include";
    }
  }
  throw errors::NotFound("Oarlock's headers are not installed beside %s",
                         lib.string());
}

Arguments Compiler() {
  const char* named = std::getenv("CXX");
  const Arguments words =
      absl::StrSplit(named == nullptr ? "" : named, ' ', absl::SkipEmpty());
  return words.empty() ? Arguments{"c++"} : words;
}

std::string OutputOf(const Arguments& command) {
  Finished finished = RunSubprocess(command);
  if (!finished.has_succeeded) throw CompilerError(finished.output);
  return std::move(finished.output);
}

// All that the machine code depends on: the compiler, its arguments, and the
// sources with every header that they include. Empty if they do not preprocess.
std::string ContentKey(const Arguments& command) {
  const Finished preprocessed = RunSubprocess(command + Arguments{"-E", "-w"});
  if (!preprocessed.has_succeeded) return "";
  const std::string all =
      absl::StrCat(OutputOf(Compiler() + Arguments{"--version"}),
                   absl::StrJoin(command, "\n"), preprocessed.output);
  const XXH128_hash_t hash = XXH3_128bits(all.data(), all.size());
  return absl::StrCat(absl::Hex(hash.high64, absl::kZeroPad16),
                      absl::Hex(hash.low64, absl::kZeroPad16));
}

// A new folder that only this user can enter, or else an empty path.
fs::path MakeFolderIn(const fs::path& parent) {
  std::string name = parent / "oarlock-XXXXXX";
  return mkdtemp(name.data()) == nullptr ? "" : name;
}

// Without a cache that can be written, the builds last as long as the system's
// temporary files do.
fs::path PluginFolder() {
  std::error_code ignored;
  if (const fs::path cache = CacheFolder(); !cache.empty()) {
    const fs::path folder = fs::absolute(cache / "plugins");
    if (fs::create_directories(folder, ignored)) {
      fs::permissions(folder, fs::perms::owner_all, ignored);
    }
    if (access(folder.c_str(), W_OK) == 0) return folder;
  }
  static const auto* const temporary =
      new fs::path(MakeFolderIn(fs::temp_directory_path(ignored)));
  OARLOCK_ENFORCE(!temporary->empty(),
                  errors::Unavailable(
                      "there is no folder to build in; set XDG_CACHE_HOME"));
  return *temporary;
}

}  // namespace

fs::path BuildPlugin(const std::vector<fs::path>& sources,
                     const Arguments& flags) {
  // Hidden, its classes cannot be mixed up with those of an earlier build.
  const Arguments command = Compiler() +
                            Arguments{"-std=c++20",
                                      "-O2",
                                      "-DNDEBUG",
                                      "-fPIC",
                                      "-fvisibility=hidden",
                                      "-fno-math-errno",
                                      "-fno-trapping-math",
                                      "-I" + IncludeFolder().string()} +
                            Arguments(sources.begin(), sources.end()) + flags;
  const fs::path folder = PluginFolder();
  const std::string key = ContentKey(command);
  fs::path library = folder / (key + ".so");
  if (!key.empty() && fs::exists(library)) return library;
  const fs::path draft = MakeFolderIn(folder);
  OARLOCK_ENFORCE(!draft.empty(),
                  errors::Unavailable("cannot write to %s", folder.string())
                      .CausedBy(LastSystemError()));
  std::error_code ignored;
  const absl::Cleanup tidy = [&] { fs::remove_all(draft, ignored); };
  std::cerr << OutputOf(
      command + Arguments{"-shared", OwnLibrary(), "-o", draft / "plugin.so"});
  // If an editor has saved a file meanwhile, no key stands for this build.
  if (key.empty() || ContentKey(command) != key) {
    library = draft.string() + ".so";
  }
  // Another process may have built and loaded the same by now.
  if (!fs::exists(library)) fs::rename(draft / "plugin.so", library);
  return library;
}

}  // namespace oarlock
