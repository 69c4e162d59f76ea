// Each file in tests/fuzz/findings/READER once crashed or hung that reader.

#include "tests/fuzz/readers.h"
#include "tests/support/programs.h"

namespace oarlock {
namespace {

TEST(Findings, AreReadOrRefused) {
  int count = 0;
  for (const auto& file : std::filesystem::recursive_directory_iterator(
           OARLOCK_SOURCE_DIR "/tests/fuzz/findings")) {
    if (!file.is_regular_file()) continue;
    ++count;
    const std::string reader = file.path().parent_path().filename();
    EXPECT_NO_THROW(FeedToReader(reader, ReadFile(file.path()))) << file.path();
  }
  EXPECT_GT(count, 0);
}

}  // namespace
}  // namespace oarlock
