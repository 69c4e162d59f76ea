#ifndef OARLOCK_FORMATS_FILES_STAGED_FILES_H_
#define OARLOCK_FORMATS_FILES_STAGED_FILES_H_

#include <fcntl.h>
#include <sys/file.h>

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "oarlock/framework/tensor.h"
#include "oarlock/platform/system/descriptor.h"

namespace oarlock::formats {

// Replaces several files as one, and writes through links. Until Commit()
// succeeds, what was at their paths stays, and the destructor leaves no trace.
//
// The paths never hold old and new files at once. A commit sets the old ones
// aside, except the last; replaces that; and then brings in the others. Should
// it be killed, the missing ones are at their WaitingPath(), and the next
// commit to those paths clears them away.
class StagedFiles {
 public:
  // The tag of a file that has been set aside.
  static constexpr std::string_view kOld = "old";
  static std::filesystem::path WaitingPath(const std::filesystem::path& path,
                                           std::string_view tag);

  StagedFiles() = default;
  StagedFiles(const StagedFiles&) = delete;
  StagedFiles& operator=(const StagedFiles&) = delete;
  ~StagedFiles();

  // Starts the file that the writes go to, and creates its folder. With a
  // `tag`, it is staged at WaitingPath(path, tag), where a reader can find it.
  void Begin(const std::filesystem::path& path, std::string_view tag = {});

  void Write(std::string_view bytes);
  template <typename T>
  void WriteNumber(T value) {
    Write({reinterpret_cast<const char*>(&value), sizeof(T)});
  }
  void WriteElements(const Tensor& tensor);

  // Has the commit delete a file, or a link itself.
  void Remove(const std::filesystem::path& path);

  void Commit();

 private:
  struct File {
    std::filesystem::path path;
    std::string tag;
    // Locked while it is open, so that no other commit clears it away.
    Descriptor descriptor = {};
    // Empty while it has no name, and so vanishes with the process.
    std::filesystem::path temporary = {};
  };

  void CreateFolder(const std::filesystem::path& folder);
  void FinishFile();
  static void Name(File* file);
  void Replace();
  void ClearLeftovers() const;

  std::vector<File> files_;
  std::vector<std::filesystem::path> removed_;
  std::vector<std::filesystem::path> new_folders_;
};

// While it lives, no other save renames files in that folder. It does nothing
// if the folder is missing or cannot be locked.
class FolderLock {
 public:
  explicit FolderLock(const std::filesystem::path& folder)
      : folder_(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
    TEMP_FAILURE_RETRY(flock(folder_.get(), LOCK_EX));
  }
  // Unlocks explicitly, since a forked child may hold the descriptor too.
  ~FolderLock() { flock(folder_.get(), LOCK_UN); }

  // Makes the renames so far outlast a power cut.
  void Sync() const { fsync(folder_.get()); }

 private:
  Descriptor folder_;
};

}  // namespace oarlock::formats

#endif  // OARLOCK_FORMATS_FILES_STAGED_FILES_H_
