// Saving over what is there: other models, links, and saves that are cut short.

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <functional>
#include <set>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "oarlock/autodiff/trainer.h"
#include "tests/support/files.h"
#include "tests/support/programs.h"

namespace {
// Runs before each rename, which fails unless it returns true.
std::function<bool()> before_rename;
}  // namespace

// Takes the place of the C library's, for Oarlock too.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int rename(const char* from, const char* to) noexcept {
  if (before_rename && !before_rename()) {
    errno = EIO;
    return -1;
  }
  return renameat(AT_FDCWD, from, AT_FDCWD, to);
}

namespace oarlock {
namespace {

namespace fs = std::filesystem;
using testing::AnyOf;
using testing::Key;

// It gives weight * factor, so a mixture of two shows.
Program Product(float weight, int factor, int count = 100) {
  Program program =
      ParseProgram("const w: float32[1] = [0]\ny = scale(X=w, scale=" +
                   std::to_string(factor) + ")\noutput y");
  program.main().vars = {
      VarDesc::Constant("w", Floats(std::vector<float>(count, weight)))};
  return program;
}

float ProductAt(const fs::path& path) {
  return Executor({.threads = 1}).Run(LoadProgram(path))[0].at(0).To<float>();
}

class Replacing : public testing::TestWithParam<const char*> {
 protected:
  ~Replacing() override { before_rename = nullptr; }

  bool is_text() const { return GetParam() == std::string(".oar"); }
  fs::path Model(const std::string& stem = "m") const {
    return folder / (stem + GetParam());
  }
  fs::path WeightsOf(const std::string& stem = "m") const {
    return folder / (stem + (is_text() ? ".safetensors" : ".pdiparams"));
  }

  // As release 0.2 saved it, without fingerprints. Its last weight is 99.
  void CopyOldModel() const {
    for (const fs::path& path : {Model(), WeightsOf()}) {
      fs::copy_file(
          OARLOCK_SOURCE_DIR "/tests/formats/saved/1" / path.filename(), path,
          fs::copy_options::overwrite_existing);
    }
  }

  // What a killed process would leave at each of its renames.
  std::vector<std::map<std::string, std::string>> StagesOf(
      const Program& program) const {
    std::vector<std::map<std::string, std::string>> stages;
    before_rename = [&] {
      stages.push_back(folder.Contents());
      return true;
    };
    Save(program, Model());
    before_rename = nullptr;
    return stages;
  }

  void Restore(const std::map<std::string, std::string>& stage) const {
    for (const auto& [name, bytes] : folder.Contents()) {
      fs::remove(folder / name);
    }
    for (const auto& [name, bytes] : stage) folder.Write(name, bytes);
  }

  void ExpectRefused(const fs::path& path, const std::string& reason) const {
    const auto before = folder.Contents();
    EXPECT_THAT([&] { Save(Product(7, 7), path); }, ThrowsError(reason));
    EXPECT_EQ(folder.Contents(), before);
  }

  ScratchFolder folder;
};

TEST_P(Replacing, LeavesAWholeModelWhereverItIsKilled) {
  Save(Product(1, 10), Model());
  std::set<float> seen;
  for (const auto& stage : StagesOf(Product(2, 1000))) {
    Restore(stage);
    const float first = ProductAt(folder.path());
    seen.insert(first);
    // So does the next save, which also clears up.
    const auto later_stages = StagesOf(Product(3, 7));
    EXPECT_EQ(folder.Contents().size(), 2);
    for (const auto& later : later_stages) {
      Restore(later);
      EXPECT_THAT(ProductAt(Model()), AnyOf(first, 21));
    }
  }
  EXPECT_THAT(seen, ElementsAre(10, 2000));
}

TEST_P(Replacing, NeverMixesWithAModelThatHasNoFingerprint) {
  CopyOldModel();
  const auto old = folder.Contents();
  const std::string program = Model().filename();
  const std::string weights = WeightsOf().filename();
  for (const auto& stage : StagesOf(Product(2, 1000))) {
    Restore(stage);
    const Program loaded = LoadProgram(Model());
    const bool is_old = !loaded.inputs.empty();
    EXPECT_EQ(loaded.main().FindVar("w")->value.at(99).To<int>(),
              is_old ? 99 : 2);
    // Paddle knows only these two names.
    if (stage.contains(weights)) {
      EXPECT_EQ(stage.at(weights) == old.at(weights),
                stage.at(program) == old.at(program));
    }
  }
}

TEST_P(Replacing, DroppingTheWeightsIsAsSafe) {
  Save(Product(1, 10), Model());
  const Program weightless =
      ParseProgram("y = fill_constant(shape=[1], value=5)\noutput y");
  for (const auto& stage : StagesOf(weightless)) {
    Restore(stage);
    EXPECT_THAT(ProductAt(Model()), AnyOf(10, 5));
  }
  CopyOldModel();
  Save(weightless, Model());
  Save(Product(2, 3), Model());
  EXPECT_EQ(ProductAt(Model()), 6);
}

TEST_P(Replacing, AFailedRenameChangesNothing) {
  Save(Product(1, 10), Model());
  const auto before = folder.Contents();
  const size_t renames = StagesOf(Product(2, 1000)).size();
  ASSERT_GT(renames, 1);
  Restore(before);
  for (size_t failing = 0; failing < renames; ++failing) {
    before_rename = [failing, count = size_t{0}]() mutable {
      return count++ != failing;
    };
    EXPECT_THAT([&] { Save(Product(2, 1000), Model()); },
                ThrowsError("Input/output error"));
    EXPECT_EQ(folder.Contents(), before);
  }
}

TEST_P(Replacing, AReaderBesideTwoWritersSeesOnlyWholeModels) {
  Save(Product(1, 10), Model());
  std::atomic<int> writers = 2;
  const auto write = [&](float weight, int factor) {
    for (int i = 0; i < 30; ++i) Save(Product(weight, factor), Model());
    --writers;
  };
  const std::jthread first(write, 1, 10);
  const std::jthread second(write, 2, 1000);
  do {
    EXPECT_THAT(ProductAt(Model()), AnyOf(10, 2000));
  } while (writers > 0);
  EXPECT_EQ(folder.Contents().size(), 2);
}

TEST_P(Replacing, AProgramRefusesOtherWeights) {
  CopyOldModel();
  const std::string unmarked = ReadFile(WeightsOf());
  Save(Product(1, 10), Model());
  Save(Product(2, 10), Model("other"));
  for (const std::string& bytes : {ReadFile(WeightsOf("other")), unmarked}) {
    folder.Write(WeightsOf().filename(), bytes);
    EXPECT_THAT([&] { LoadProgram(Model()); },
                ThrowsError("does not hold the weights"));
  }
}

TEST_P(Replacing, SparesAFileOfNoModel) {
  folder.Write(WeightsOf().filename(), "someone's");
  ExpectRefused(Model(), "no part of that model");
}

TEST_P(Replacing, SparesWeightsThatAnotherModelUses) {
  Save(Product(1, 10), Model());
  fs::copy_file(Model(), Model("twin"));
  // A text program names its weights, and Paddle's needs a link to them.
  if (!is_text()) fs::create_symlink(WeightsOf(), WeightsOf("twin"));
  ExpectRefused(Model(), "belongs to " + Model("twin").string());
  if (!is_text()) ExpectRefused(Model("twin"), Model().string());
}

TEST_P(Replacing, WritesThroughLinks) {
  Save(Product(1, 10), Model("store/v1"));
  fs::create_symlink(fs::path("store") / Model("v1").filename(), Model());
  EXPECT_EQ(ProductAt(Model()), 10);
  Save(Product(2, 1000), Model());
  EXPECT_EQ(ProductAt(Model()), 2000);
  EXPECT_EQ(ProductAt(Model("store/v1")), 2000);

  fs::create_symlink(WeightsOf("store/v1"), WeightsOf());
  Save(Product(3, 7), Model());
  EXPECT_EQ(ProductAt(Model()), 21);
  EXPECT_EQ(ProductAt(Model("store/v1")), 21);
  EXPECT_TRUE(fs::is_symlink(Model()) && fs::is_symlink(WeightsOf()));
  EXPECT_EQ(folder.Contents().size(), 5);
}

TEST_P(Replacing, SparesTheBlobsOfACache) {
  Save(Product(1, 10), Model("snapshots/a/m"));
  fs::create_directories(folder / "blobs/c0");
  const auto move_to_blob = [&](const fs::path& file, const char* blob) {
    fs::rename(file, folder / "blobs" / blob);
    fs::create_symlink(fs::path("../../blobs") / blob, file);
  };
  move_to_blob(WeightsOf("snapshots/a/m"), "c0/ffee");
  ExpectRefused(Model("snapshots/a/m"), "a cache's blobs");

  move_to_blob(Model("snapshots/a/m"), "ab12");
  EXPECT_EQ(ProductAt(Model("snapshots/a/m")), 10);
  fs::remove(WeightsOf("snapshots/a/m"));
  ExpectRefused(Model("snapshots/a/m"), "a cache's blobs");
}

TEST_P(Replacing, SparesSavedWeightsThatATextProgramDoesNotName) {
  Save(Product(1, 10, /*count=*/1), folder / "m.oar");
  Save(Product(2, 3), folder / "other.oar");
  fs::rename(folder / "other.safetensors", folder / "m.safetensors");
  ExpectRefused(folder / "m.oar", "no part of that model");
}

TEST_P(Replacing, WritesThroughALinkToNothingYet) {
  fs::create_symlink(Model("new"), Model());
  Save(Product(2, 3), Model());
  EXPECT_EQ(ProductAt(Model("new")), 6);
  fs::create_symlink(Model("loop"), Model("loop"));
  EXPECT_THAT([&] { Save(Product(2, 3), Model("loop")); },
              ThrowsError("symbolic links"));
}

TEST_P(Replacing, TakesTheLongestNames) {
  const fs::path path = Model(std::string(240, 'n'));
  Save(Product(1, 10), path);
  Save(Product(2, 3), path);
  EXPECT_EQ(ProductAt(path), 6);
}

TEST_P(Replacing, KeepsCheckpointsAndModelsApart) {
  const Trainer trainer(Product(1, 10), "y", {});
  Save(Product(1, 10), Model());
  const auto before = folder.Contents();
  EXPECT_THAT([&] { trainer.SaveCheckpoint(WeightsOf()); },
              ThrowsError("belongs to " + Model().string()));
  EXPECT_THAT([&] { trainer.SaveCheckpoint(Model()); },
              ThrowsError("no checkpoint"));
  EXPECT_EQ(folder.Contents(), before);

  trainer.SaveCheckpoint(WeightsOf("state"));
  trainer.SaveCheckpoint(WeightsOf("state"));
  ExpectRefused(Model("state"), "is a checkpoint");
}

INSTANTIATE_TEST_SUITE_P(, Replacing, testing::Values(".oar", ".pdmodel"));

TEST(ReplacingPaddle, SparesTheWeightsOfItsOtherFormats) {
  const ScratchFolder folder;
  Save(Product(1, 10), folder / "m.pdmodel");
  folder.Write("m.json", R"({"learning_rate": 1})");
  Save(Product(2, 10), folder / "m.pdmodel");
  EXPECT_EQ(ProductAt(folder.path()), 20);

  folder.Write("m.json", R"({"base_code": {"magic": "pir"}})");
  EXPECT_THAT([&] { Save(Product(3, 10), folder / "m.pdmodel"); },
              ThrowsError("belongs to", "m.json"));
  EXPECT_THAT([&] { LoadProgram(folder.path()); },
              ThrowsError("several programs", "m.json, m.pdmodel"));

  // model.pdiparams would come before its `params`.
  fs::rename(folder / "m.pdmodel", folder / "model");
  fs::rename(folder / "m.pdiparams", folder / "params");
  EXPECT_THAT([&] { Save(Product(3, 10), folder / "model.pdmodel"); },
              ThrowsError("belongs to"));
  EXPECT_EQ(ProductAt(folder / "model"), 20);
}

TEST(ReplacingPaddle, FindsWeightsInAnyLetterCase) {
  const ScratchFolder folder;
  Save(Product(1, 10), folder / "m.pdmodel");
  fs::rename(folder / "m.pdmodel", folder / "M.PDMODEL");
  fs::rename(folder / "m.pdiparams", folder / "M.PdiParams");
  EXPECT_EQ(ProductAt(folder.path()), 10);
  Save(Product(2, 10), folder / "M.PDMODEL");
  EXPECT_EQ(ProductAt(folder.path()), 20);
  EXPECT_THAT(folder.Contents(),
              ElementsAre(Key("M.PDMODEL"), Key("M.PdiParams")));
}

}  // namespace
}  // namespace oarlock
