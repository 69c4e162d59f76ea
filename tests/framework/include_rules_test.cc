#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <map>
#include <set>
#include <string>

namespace {

namespace fs = std::filesystem;

TEST(Includes, OnlyPointDownward) {
  const std::map<std::string, std::set<std::string>> allowed = {
      {"platform", {}},
      {"kernels", {"platform"}},
      {"cuda", {"platform", "kernels"}},
      {"framework", {"platform"}},
      {"operators", {"platform", "kernels", "framework", "autodiff"}},
      {"autodiff", {"platform", "framework", "formats"}},
      {"formats", {"platform", "framework"}},
      {"testing", {"platform", "framework", "autodiff"}},
      {"cli", {"platform", "framework", "autodiff", "formats", "testing"}},
  };
  const std::string prefix = "#include \"oarlock/";
  int includes = 0;
  for (const auto& [folder, below] : allowed) {
    for (const auto& file : fs::recursive_directory_iterator(
             fs::path(OARLOCK_SOURCE_DIR) / "oarlock" / folder)) {
      if (!file.is_regular_file()) continue;
      std::ifstream source(file.path());
      for (std::string line; std::getline(source, line);) {
        if (!line.starts_with(prefix)) continue;
        ++includes;
        const std::string target = line.substr(
            prefix.size(), line.find('/', prefix.size()) - prefix.size());
        EXPECT_TRUE(target == folder || below.contains(target))
            << file.path() << ": " << line;
      }
    }
  }
  EXPECT_GT(includes, 0);
}

}  // namespace
