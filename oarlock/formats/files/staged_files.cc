#include "oarlock/formats/files/staged_files.h"

#include <sys/stat.h>
#include <unistd.h>

#include <map>
#include <set>
#include <system_error>
#include <utility>

#include "absl/strings/str_cat.h"
#include "oarlock/formats/files/fingerprint.h"
#include "oarlock/formats/files/paths.h"
#include "oarlock/platform/random_stream.h"

namespace oarlock::formats {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kWaitingMark = ".oarlock-";

// It is in the same folder, since a rename cannot cross file systems.
fs::path TemporaryFor(const fs::path& path) {
  return StagedFiles::WaitingPath(path,
                                  absl::StrCat("new", absl::Hex(FreshKey())));
}

void CheckWritten(const fs::path& path, std::error_code error) {
  OARLOCK_ENFORCE(!error, errors::Unavailable("cannot write %s: %s",
                                              path.string(), error.message())
                              .CausedBy(error));
}

void CheckWritten(const fs::path& path, bool succeeded) {
  if (!succeeded) CheckWritten(path, LastSystemError());
}

Descriptor OpenToRead(const fs::path& path) {
  return Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
}

// Renames files, and undoes all the renames unless Keep() is called.
class Renames {
 public:
  Renames() = default;
  Renames(const Renames&) = delete;
  Renames& operator=(const Renames&) = delete;
  ~Renames() {
    std::error_code error;
    // Going on after a failure could bring old and new files together.
    for (; !undoing_.empty() && !error; undoing_.pop_back()) {
      fs::rename(undoing_.back().first, undoing_.back().second, error);
    }
  }

  // `file` is for the message.
  void Move(const fs::path& from, const fs::path& to, const fs::path& file) {
    CheckWritten(file, rename(from.c_str(), to.c_str()) == 0);
    undoing_.emplace_back(to, from);
  }

  // `path` is never absent meanwhile.
  void Overwrite(const fs::path& from, const fs::path& path) {
    if (!IsThere(path)) return Move(from, path, path);
    const fs::path old = StagedFiles::WaitingPath(path, StagedFiles::kOld);
    std::error_code error;
    fs::remove(old, error);
    fs::create_hard_link(path, old, error);
    if (error) fs::copy_file(path, old, error);
    CheckWritten(path, error);
    if (rename(from.c_str(), path.c_str()) != 0) {
      const std::error_code cause = LastSystemError();
      fs::remove(old, error);
      CheckWritten(path, cause);
    }
    undoing_.emplace_back(old, path);
  }

  void Keep() { undoing_.clear(); }

 private:
  std::vector<std::pair<fs::path, fs::path>> undoing_;
};

}  // namespace

fs::path StagedFiles::WaitingPath(const fs::path& path, std::string_view tag) {
  // A name has at most 255 bytes.
  constexpr size_t kLongestName = 200;
  std::string name = path.filename();
  if (name.size() > kLongestName) name = FingerprintOf(name);
  return path.parent_path() / name.append(kWaitingMark).append(tag);
}

StagedFiles::~StagedFiles() {
  std::error_code ignored;
  for (const File& file : files_) fs::remove(file.temporary, ignored);
  for (; !new_folders_.empty(); new_folders_.pop_back()) {
    fs::remove(new_folders_.back(), ignored);
  }
}

void StagedFiles::Begin(const fs::path& path, std::string_view tag) {
  FinishFile();
  std::error_code ignored;
  const fs::file_status status = fs::status(path, ignored);
  OARLOCK_ENFORCE(
      !fs::exists(status) || fs::is_regular_file(status),
      errors::InvalidArgument("cannot write %s: it exists, and is not a file",
                              path.string()));
  CreateFolder(path.parent_path());
  files_.push_back({LinkTarget(path), std::string(tag)});
  File& file = files_.back();
  constexpr int kWriting = O_WRONLY | O_CLOEXEC;
  // Linking an O_TMPFILE file needs /proc, and NFS does not support them.
  if (IsThere("/proc/self/fd")) {
    file.descriptor = Descriptor(
        open(FolderOf(file.path).c_str(), O_TMPFILE | kWriting, DEFFILEMODE));
  }
  if (!file.descriptor.is_open()) {
    file.temporary = TemporaryFor(file.path);
    file.descriptor = Descriptor(
        open(file.temporary.c_str(), O_CREAT | O_EXCL | kWriting, DEFFILEMODE));
    CheckWritten(path, file.descriptor.is_open());
  }
  flock(file.descriptor.get(), LOCK_EX | LOCK_NB);
  if (fs::exists(status)) {
    fchmod(file.descriptor.get(), static_cast<mode_t>(status.permissions()));
  }
}

void StagedFiles::Write(std::string_view bytes) {
  CheckWritten(files_.back().path, files_.back().descriptor.Write(bytes));
}

void StagedFiles::WriteElements(const Tensor& tensor) {
  const Tensor host =
      tensor.place().is_cpu() ? tensor : tensor.CopyTo(CPUPlace());
  Write({static_cast<const char*>(host.raw_data()), host.byte_size()});
}

void StagedFiles::Remove(const fs::path& path) { removed_.push_back(path); }

void StagedFiles::Commit() {
  FinishFile();
  if (files_.empty() && removed_.empty()) return;
  Replace();
  files_.clear();
  removed_.clear();
  new_folders_.clear();
}

void StagedFiles::CreateFolder(const fs::path& folder) {
  fs::path partial;
  for (const fs::path& part : folder) {
    std::error_code error;
    partial /= part;
    if (fs::exists(partial, error)) continue;
    if (fs::create_directory(partial, error)) new_folders_.push_back(partial);
    CheckWritten(partial, error);
  }
}

void StagedFiles::FinishFile() {
  if (files_.empty()) return;
  File& file = files_.back();
  CheckWritten(file.path, fsync(file.descriptor.get()) == 0);
  // A run may have more outputs than a process can have open files.
  constexpr size_t kMostOpen = 16;
  if (files_.size() <= kMostOpen) return;
  Name(&file);
  file.descriptor = {};
}

void StagedFiles::Name(File* file) {
  if (!file->temporary.empty()) return;
  file->temporary = TemporaryFor(file->path);
  const std::string self =
      absl::StrCat("/proc/self/fd/", file->descriptor.get());
  CheckWritten(file->path,
               linkat(AT_FDCWD, self.c_str(), AT_FDCWD, file->temporary.c_str(),
                      AT_SYMLINK_FOLLOW) == 0);
}

void StagedFiles::Replace() {
  // The lock keeps two commits from each placing half of their files.
  const FolderLock folder(
      FolderOf(files_.empty() ? removed_.front() : files_.back().path));
  Renames renames;
  std::vector<fs::path> waiting;
  std::vector<fs::path> set_aside = removed_;
  for (File& file : files_) {
    Name(&file);
    waiting.push_back(file.tag.empty() ? file.temporary
                                       : WaitingPath(file.path, file.tag));
    // One that is there already has the same contents, and may be in use.
    if (!IsThere(waiting.back())) {
      renames.Move(file.temporary, waiting.back(), file.path);
    }
    if (&file != &files_.back()) set_aside.push_back(file.path);
  }
  for (const fs::path& path : set_aside) {
    if (IsThere(path)) renames.Move(path, WaitingPath(path, kOld), path);
  }
  if (!set_aside.empty()) folder.Sync();
  if (files_.size() > 1) {
    renames.Overwrite(waiting.back(), files_.back().path);
  } else if (!files_.empty()) {
    // Nothing can fail after this, so the old file need not be kept.
    renames.Move(waiting.back(), files_.back().path, files_.back().path);
  }
  folder.Sync();
  for (size_t i = 0; i + 1 < files_.size(); ++i) {
    renames.Move(waiting[i], files_[i].path, files_[i].path);
  }
  renames.Keep();
  for (File& file : files_) file.descriptor = {};
  ClearLeftovers();
}

void StagedFiles::ClearLeftovers() const {
  std::map<fs::path, std::set<std::string>> prefixes_by_folder;
  const auto add = [&](const fs::path& path) {
    prefixes_by_folder[FolderOf(path)].insert(WaitingPath(path, "").filename());
  };
  for (const File& file : files_) add(file.path);
  for (const fs::path& path : removed_) add(path);
  for (const auto& [folder, prefixes] : prefixes_by_folder) {
    for (const fs::path& path : FilesIn(folder)) {
      const std::string name = path.filename();
      const size_t mark = name.rfind(kWaitingMark);
      if (mark == std::string::npos ||
          !prefixes.contains(name.substr(0, mark + kWaitingMark.size()))) {
        continue;
      }
      const bool is_being_written =
          !name.ends_with(kOld) &&
          flock(OpenToRead(path).get(), LOCK_SH | LOCK_NB) != 0 &&
          errno == EWOULDBLOCK;
      if (!is_being_written) unlink(path.c_str());
    }
  }
}

}  // namespace oarlock::formats
