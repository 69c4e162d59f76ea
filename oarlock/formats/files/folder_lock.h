#ifndef OARLOCK_FORMATS_FILES_FOLDER_LOCK_H_
#define OARLOCK_FORMATS_FILES_FOLDER_LOCK_H_

#include <fcntl.h>
#include <sys/file.h>

#include <filesystem>

#include "oarlock/platform/system/descriptor.h"

namespace oarlock::formats {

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

#endif  // OARLOCK_FORMATS_FILES_FOLDER_LOCK_H_
