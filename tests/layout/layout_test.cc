// Holds the tree to what docs/architecture.md says of it.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <map>
#include <set>
#include <string>
#include <vector>

namespace {

namespace fs = std::filesystem;

struct Folder {
  // A source and its header are one unit.
  std::set<std::string> units;
  // The other folders whose headers it includes.
  std::set<std::string> includes;
};

// By their paths below oarlock/.
std::map<std::string, Folder> ReadFolders() {
  const fs::path root = fs::path(OARLOCK_SOURCE_DIR) / "oarlock";
  const std::string prefix = "#include \"oarlock/";
  std::map<std::string, Folder> folders;
  for (const fs::path& file : fs::recursive_directory_iterator(root)) {
    const fs::path extension = file.extension();
    if (extension != ".h" && extension != ".cc" && extension != ".cu") continue;
    const std::string name = file.parent_path().lexically_relative(root);
    Folder& folder = folders[name];
    folder.units.insert(file.stem());
    std::ifstream source(file);
    for (std::string line; std::getline(source, line);) {
      if (!line.starts_with(prefix)) continue;
      line = line.substr(0, line.rfind('"'));
      folder.includes.insert(
          fs::path(line.substr(prefix.size())).parent_path());
    }
    folder.includes.erase(name);
  }
  return folders;
}

std::string LayerOf(const std::string& folder) {
  return folder.substr(0, folder.find('/'));
}

TEST(Layout, LayersIncludeOnlyThoseBelowThem) {
  const std::map<std::string, std::set<std::string>> below = {
      {"platform", {}},
      {"kernels", {"platform"}},
      {"cuda", {"platform", "kernels"}},
      {"framework", {"platform"}},
      {"autodiff", {"platform", "framework"}},
      {"formats", {"platform", "framework", "autodiff"}},
      {"operators", {"platform", "kernels", "framework", "autodiff"}},
      {"extension", {"platform", "framework", "autodiff", "operators"}},
      {"passes", {"platform", "kernels", "framework", "operators"}},
      {"testing", {"platform", "framework", "autodiff"}},
      {"cli", {"platform", "framework", "autodiff", "formats", "testing"}},
  };
  const auto folders = ReadFolders();
  ASSERT_GT(folders.size(), below.size());
  for (const auto& [name, folder] : folders) {
    const std::string layer = LayerOf(name);
    for (const std::string& included : folder.includes) {
      EXPECT_TRUE(LayerOf(included) == layer ||
                  below.at(layer).contains(LayerOf(included)))
          << name << " includes " << included;
    }
  }
}

TEST(Layout, NoFoldersIncludeEachOther) {
  // Peels off folders that include none of the rest. A cycle stays behind.
  auto rest = ReadFolders();
  const auto is_at_bottom = [&](const auto& entry) {
    return std::ranges::none_of(
        entry.second.includes,
        [&](const std::string& included) { return rest.contains(included); });
  };
  while (std::erase_if(rest, is_at_bottom) > 0) {
  }
  std::vector<std::string> names;
  names.reserve(rest.size());
  for (const auto& [name, folder] : rest) names.push_back(name);
  EXPECT_THAT(names, testing::IsEmpty());
}

TEST(Layout, AFolderCanBeTakenInAtAGlance) {
  constexpr size_t kMostUnits = 22;
  for (const auto& [name, folder] : ReadFolders()) {
    EXPECT_LE(folder.units.size(), kMostUnits) << "split " << name;
  }
}

}  // namespace
