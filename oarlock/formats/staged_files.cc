#include "oarlock/formats/staged_files.h"

#include <unistd.h>

#include <cerrno>
#include <random>
#include <system_error>
#include <utility>

#include "absl/strings/str_cat.h"

namespace oarlock::formats {
namespace {

namespace fs = std::filesystem;

// In the same folder, since a rename cannot cross file systems.
fs::path TemporaryBeside(const fs::path& path) {
  std::random_device random;
  return path.parent_path() /
         absl::StrCat(".oarlock-", absl::Hex(random()), absl::Hex(random()));
}

void CheckWritten(const fs::path& path, std::error_code error) {
  OARLOCK_ENFORCE(!error, errors::Unavailable("cannot write %s: %s",
                                              path.string(), error.message())
                              .CausedBy(error));
}

}  // namespace

StagedFiles::~StagedFiles() {
  if (stream_ != nullptr) std::fclose(stream_);
  std::error_code ignored;
  for (const File& file : files_) {
    fs::remove(file.is_placed ? file.path : file.temporary, ignored);
    if (!file.backup.empty()) fs::rename(file.backup, file.path, ignored);
  }
  for (; !new_folders_.empty(); new_folders_.pop_back()) {
    fs::remove(new_folders_.back(), ignored);
  }
}

void StagedFiles::Begin(const fs::path& path) {
  FinishFile();
  std::error_code ignored;
  const fs::file_status status = fs::status(path, ignored);
  OARLOCK_ENFORCE(
      !fs::exists(status) || fs::is_regular_file(status),
      errors::InvalidArgument("cannot write %s: it exists, and is not a file",
                              path.string()));
  CreateFolder(path.parent_path());
  files_.push_back({.path = path, .temporary = TemporaryBeside(path)});
  stream_ = std::fopen(files_.back().temporary.c_str(), "wbx");
  Check(stream_ != nullptr);
  if (fs::exists(status)) {
    fs::permissions(files_.back().temporary, status.permissions(), ignored);
  }
}

void StagedFiles::Write(std::string_view bytes) {
  Check(std::fwrite(bytes.data(), 1, bytes.size(), stream_) == bytes.size());
}

void StagedFiles::WriteElements(const Tensor& tensor) {
  const Tensor host =
      tensor.place().is_cpu() ? tensor : tensor.CopyTo(CPUPlace());
  Write({static_cast<const char*>(host.raw_data()), host.byte_size()});
}

void StagedFiles::Commit() {
  FinishFile();
  std::error_code error;
  for (File& file : files_) {
    if (&file != &files_.back() && fs::exists(file.path, error)) {
      file.backup = TemporaryBeside(file.path);
      fs::rename(file.path, file.backup, error);
      CheckWritten(file.path, error);
    }
    fs::rename(file.temporary, file.path, error);
    CheckWritten(file.path, error);
    file.is_placed = true;
  }
  for (const File& file : files_) fs::remove(file.backup, error);
  files_.clear();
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
  if (stream_ == nullptr) return;
  Check(std::fflush(stream_) == 0 && fsync(fileno(stream_)) == 0);
  Check(std::fclose(std::exchange(stream_, nullptr)) == 0);
}

void StagedFiles::Check(bool succeeded) const {
  if (succeeded) return;
  CheckWritten(files_.back().path, {errno, std::generic_category()});
}

}  // namespace oarlock::formats
