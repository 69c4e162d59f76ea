// The code in the manual is cut from the examples, which are built and tested.

#include <filesystem>
#include <string>
#include <vector>

#include "absl/strings/str_split.h"
#include "tests/support/files.h"
#include "tests/support/programs.h"

namespace oarlock {
namespace {

namespace fs = std::filesystem;

const fs::path kRoot = OARLOCK_SOURCE_DIR;

std::vector<std::string> Snippets(const std::string& language) {
  std::string manual = ReadFile(kRoot / "README.md");
  for (const auto& page : fs::directory_iterator(kRoot / "docs")) {
    manual += ReadFile(page.path());
  }
  std::vector<std::string> snippets;
  for (const absl::string_view part : absl::StrSplit(manual, "```")) {
    if (std::string(part).starts_with(language + "\n")) {
      snippets.emplace_back(part.substr(language.size() + 1));
    }
  }
  EXPECT_FALSE(snippets.empty());
  return snippets;
}

TEST(Manual, QuotesTheExamples) {
  std::string examples;
  for (const auto& file :
       fs::recursive_directory_iterator(kRoot / "examples")) {
    if (file.is_regular_file()) examples += ReadFile(file.path());
  }
  for (const char* language : {"cpp", "cmake"}) {
    for (const std::string& snippet : Snippets(language)) {
      EXPECT_NE(examples.find(snippet), std::string::npos) << snippet;
    }
  }
}

TEST(Manual, HasProgramsThatCompile) {
  for (const std::string& snippet : Snippets("oar")) {
    EXPECT_EQ(ErrorOf([&] { Compile(snippet); }), "no error");
  }
}

}  // namespace
}  // namespace oarlock
