#ifndef OARLOCK_FORMATS_FILES_FOLDER_LOCK_H_
#define OARLOCK_FORMATS_FILES_FOLDER_LOCK_H_

#include <fcntl.h>
#include <sys/file.h>

#include <filesystem>

#include "oarlock/platform/system/descriptor.h"

namespace oarlock::formats {

// While it lives, no other save renames files in that folder. A folder that is
// missing, or cannot be locked, is not.
class FolderLock {
 public:
  explicit FolderLock(const std::filesystem::path& folder)
      : folder_(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
    TEMP_FAILURE_RETRY(flock(folder_.get(), LOCK_EX));
  }
  // Closing would not do, if another thread has forked meanwhile.
  ~FolderLock() { flock(folder_.get(), LOCK_UN); }

  // Makes the renames so far outlast a power cut.
  void Sync() const { fsync(folder_.get()); }

 private:
  Descriptor folder_;
};

}  // namespace oarlock::formats

#endif  // OARLOCK_FORMATS_FILES_FOLDER_LOCK_H_
