#include "oarlock/formats/files/paths.h"

#include <algorithm>
#include <system_error>

#include "absl/strings/ascii.h"
#include "oarlock/platform/errors.h"

namespace oarlock::formats {

namespace fs = std::filesystem;

std::string ExtensionOf(const fs::path& path) {
  return absl::AsciiStrToLower(path.extension().string());
}

fs::path FolderOf(const fs::path& path) {
  return path.has_parent_path() ? path.parent_path() : ".";
}

std::vector<fs::path> FilesIn(const fs::path& folder) {
  std::vector<fs::path> files;
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(folder, ignored)) {
    if (!entry.is_directory(ignored)) files.push_back(entry.path());
  }
  return files;
}

bool IsThere(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(fs::symlink_status(path, ignored));
}

fs::path Sibling(const fs::path& path, std::string_view extension) {
  fs::path usual = fs::path(path).replace_extension(extension);
  if (IsThere(usual)) return usual;
  for (const fs::path& file : FilesIn(FolderOf(usual))) {
    if (file.stem() == usual.stem() && ExtensionOf(file) == extension) {
      return usual.replace_filename(file.filename());
    }
  }
  return usual;
}

fs::path LinkTarget(fs::path path) {
  // Linux's own limit.
  constexpr int kMostLinks = 40;
  for (int links = 0; links <= kMostLinks; ++links) {
    std::error_code is_no_link;
    const fs::path next = fs::read_symlink(path, is_no_link);
    if (is_no_link) return path;
    path = path.parent_path() / next;
  }
  const auto cause =
      std::make_error_code(std::errc::too_many_symbolic_link_levels);
  throw errors::Unavailable("%s: %s", path.string(), cause.message())
      .CausedBy(cause);
}

bool LeadToOneFile(const fs::path& a, const fs::path& b) {
  const fs::path first = LinkTarget(a);
  const fs::path second = LinkTarget(b);
  std::error_code ignored;
  return first == second ||
         (first.filename() == second.filename() &&
          fs::equivalent(FolderOf(first), FolderOf(second), ignored));
}

fs::path BlobStoreOf(const fs::path& file) {
  const auto is_hexadecimal = [](const fs::path& name) {
    return std::ranges::all_of(name.native(), absl::ascii_isxdigit);
  };
  fs::path store = file.parent_path();
  if (store.filename().native().size() == 2 &&
      is_hexadecimal(store.filename())) {
    store = store.parent_path();
  }
  return store.filename() == "blobs" && is_hexadecimal(file.filename())
             ? store
             : fs::path();
}

fs::path PathInside(const fs::path& folder, std::string_view name) {
  const fs::path relative(name);
  OARLOCK_ENFORCE(name.find('\0') == std::string_view::npos,
                  errors::InvalidArgument("a file's name holds a null byte"));
  OARLOCK_ENFORCE(
      !name.empty() && relative.is_relative() &&
          std::find(relative.begin(), relative.end(), "..") == relative.end(),
      errors::InvalidArgument("'%s' is not a file inside the program's folder",
                              name));
  return folder / relative;
}

}  // namespace oarlock::formats
