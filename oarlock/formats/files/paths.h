// Finds the files that belong together, through links and in any letter case.

#ifndef OARLOCK_FORMATS_FILES_PATHS_H_
#define OARLOCK_FORMATS_FILES_PATHS_H_

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace oarlock::formats {

// Returns the extension in lower case.
std::string ExtensionOf(const std::filesystem::path& path);

// Returns "." for a path without a folder.
std::filesystem::path FolderOf(const std::filesystem::path& path);

// The order is arbitrary. The list is empty if the folder cannot be read.
std::vector<std::filesystem::path> FilesIn(const std::filesystem::path& folder);

// A broken link counts, so that it is reported rather than passed over.
bool IsThere(const std::filesystem::path& path);

// `path` with a lower-case `extension` in place of its own, or the file that is
// there with that extension in another case.
std::filesystem::path Sibling(const std::filesystem::path& path,
                              std::string_view extension);

// The file that a link leads to, which need not exist, or else `path`.
std::filesystem::path LinkTarget(std::filesystem::path path);

// Whether writing to one would write to the other.
bool LeadToOneFile(const std::filesystem::path& a,
                   const std::filesystem::path& b);

// The folder `blobs` of a file that is blobs/HASH or blobs/XX/HASH, as in
// Hugging Face's cache. Empty for any other.
std::filesystem::path BlobStoreOf(const std::filesystem::path& file);

// The path of a file that a program names. Throws if it leaves `folder`.
std::filesystem::path PathInside(const std::filesystem::path& folder,
                                 std::string_view name);

}  // namespace oarlock::formats

#endif  // OARLOCK_FORMATS_FILES_PATHS_H_
