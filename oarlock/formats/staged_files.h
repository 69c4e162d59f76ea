#ifndef OARLOCK_FORMATS_STAGED_FILES_H_
#define OARLOCK_FORMATS_STAGED_FILES_H_

#include <cstdio>
#include <filesystem>
#include <string_view>
#include <vector>

#include "oarlock/framework/tensor.h"

namespace oarlock::formats {

// Writes files under temporary names. Until Commit() succeeds, what was at
// their paths stays there, and the destructor leaves no trace.
class StagedFiles {
 public:
  StagedFiles() = default;
  StagedFiles(const StagedFiles&) = delete;
  StagedFiles& operator=(const StagedFiles&) = delete;
  ~StagedFiles();

  // Starts the file that the writes go to, and creates its folder.
  void Begin(const std::filesystem::path& path);

  void Write(std::string_view bytes);
  template <typename T>
  void WriteNumber(T value) {
    Write({reinterpret_cast<const char*>(&value), sizeof(T)});
  }
  void WriteElements(const Tensor& tensor);

  void Commit();

 private:
  struct File {
    std::filesystem::path path;
    std::filesystem::path temporary;
    // Where the old file waits, in case a later one cannot be put in place.
    std::filesystem::path backup = {};
    bool is_placed = false;
  };

  void CreateFolder(const std::filesystem::path& folder);
  void FinishFile();
  // Throws the reason in errno.
  void Check(bool succeeded) const;

  std::vector<File> files_;
  std::vector<std::filesystem::path> new_folders_;
  std::FILE* stream_ = nullptr;
};

}  // namespace oarlock::formats

#endif  // OARLOCK_FORMATS_STAGED_FILES_H_
