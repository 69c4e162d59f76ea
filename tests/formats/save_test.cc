#include <sys/resource.h>

#include <bit>
#include <csignal>
#include <filesystem>
#include <string>

#include "tests/support/files.h"
#include "tests/support/programs.h"

namespace oarlock {
namespace {

// Every bit of the results, with their types.
std::vector<std::string> Results(const Program& program, const Scope& feeds) {
  std::vector<std::string> results;
  for (const Tensor& tensor : Executor().Run(program, feeds)) {
    results.push_back(
        testing::PrintToString(std::pair(tensor.dtype(), tensor.lod())) +
        tensor.dims().ToString() +
        std::string(static_cast<const char*>(tensor.raw_data()),
                    tensor.byte_size()));
  }
  return results;
}

Program Weights(int64_t count, float value) {
  Program program;
  program.main().vars = {
      VarDesc::Constant("w", Floats(std::vector<float>(count, value)))};
  program.outputs = {"w"};
  return program;
}

class Saving : public testing::TestWithParam<const char*> {
 protected:
  std::filesystem::path path() const { return folder / GetParam(); }

  Program ExpectSameAfterSaving(const Program& program,
                                const Scope& feeds = {}) const {
    Save(program, path());
    Program loaded = LoadProgram(path());
    EXPECT_EQ(loaded.inputs, program.inputs);
    EXPECT_EQ(loaded.outputs, program.outputs);
    EXPECT_EQ(Results(loaded, feeds), Results(program, feeds));
    return loaded;
  }

  ScratchFolder folder;
};

TEST_P(Saving, KeepsTheBitsOfEveryDtypeUnderAnyName) {
  Program program;
  for (const DataType dtype : kEveryType.ToVector()) {
    for (const DDim& dims : {DDim(), DDim{2, 0}, DDim{3}, DDim{2, 128}}) {
      Tensor tensor(dtype, dims);
      auto* bytes = static_cast<uint8_t*>(tensor.raw_data());
      for (size_t i = 0; i < tensor.byte_size(); ++i) {
        bytes[i] = dtype == DataType::kBool ? i % 2 : 255 - (i % 251);
        if (dtype == DataType::kUInt4) bytes[i] = i % 16;
        if (dtype == DataType::kInt4) bytes[i] = (i % 16) - 8;
      }
      const std::string name =
          "../\"\n\xFF " + std::string(DataTypeName(dtype)) + dims.ToString();
      program.main().vars.push_back(VarDesc::Constant(name, tensor));
      program.outputs.push_back(name);
    }
  }
  program.main().vars.back().value.set_lod({{0, 1, 2}});
  ExpectSameAfterSaving(program);
}

TEST_P(Saving, KeepsAttributesThatPaddleWouldRound) {
  ExpectSameAfterSaving(ParseProgram(R"(
      a = fill_constant(shape=[2], dtype=int64, value=9007199254740993)
      b = fill_any_like(X=a, value=9223372036854775807)
      c = fill_any_like(X=a, dtype=float64, value=0.9)
      d = assign_value(shape=[1], dtype=float16, values=[0.1])
      e = uniform_random(shape=[2], dtype=float64, seed=5000000000, max=0.1)
      f = slice(Input=e, axes=[0], starts=[1], ends=[9223372036854775807])
      output a, b, c, d, e, f)"));
}

TEST_P(Saving, KeepsNamesThatAreAssignedTwice) {
  ExpectSameAfterSaving(ParseProgram(R"(
      input x: float32[2]
      feed = scale(X=x, scale=2)
      x = scale(X=feed, bias=1)
      feed = elementwise_mul(X=feed, Y=x)
      output feed, x, feed)"),
                        {{"x", Floats({1, 2})}});
}

TEST_P(Saving, KeepsStatisticsApartFromTheirUpdates) {
  ExpectSameAfterSaving(ParseProgram(R"(
      const x: float32[2, 1] = [1, 5]
      const p: float32[1] = [2]
      y, mean = batch_norm(X=x, Scale=p, Bias=p, Mean=p, Variance=p)
      output y, mean, p)"));
}

TEST_P(Saving, KeepsNamedDimensionsAndUnsetParameters) {
  const Program loaded =
      ExpectSameAfterSaving(ParseProgram(R"(
      input x: float32[n(1..4)]
      param w: float32[n]
      y = elementwise_add(X=x, Y=w)
      output y)"),
                            {{"x", Floats({1})}, {"w", Floats({2})}});
  EXPECT_THAT(ToText(loaded), AllOf(HasSubstr("input x: float32[n(1..4)]\n"),
                                    HasSubstr("param w: float32[n]\n")));
}

TEST_P(Saving, AnInvalidProgramLeavesTheOldFiles) {
  Save(Weights(1000, 1), path());
  const auto before = folder.Contents();
  Program invalid = Weights(1000, 2);
  invalid.outputs = {"missing"};
  EXPECT_THAT([&] { Save(invalid, path()); }, ThrowsError("missing"));
  EXPECT_EQ(folder.Contents(), before);
}

TEST_P(Saving, AFailureOfTheSecondFileLeavesBothOldOnes) {
  Save(Weights(1000, 1), path());
  const auto before = folder.Contents();
  // Its weights are within the limit, but its operators are not.
  Program program = Weights(1000, 2);
  program.main().ops.assign(1000, {"relu", {{"X", {"w"}}}, {{"Out", {"y"}}}});

  rlimit limit{};
  getrlimit(RLIMIT_FSIZE, &limit);
  const rlimit lowered = {8000, limit.rlim_max};
  std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &lowered);
  const std::string error = ErrorOf([&] { Save(program, path()); });
  setrlimit(RLIMIT_FSIZE, &limit);

  EXPECT_THAT(error, HasSubstr(std::string(GetParam()) + ": File too large"));
  EXPECT_EQ(folder.Contents(), before);
}

TEST_P(Saving, LoadsButDoesNotRunWithoutItsWeightsFile) {
  Save(Weights(1000, 1), path());
  ASSERT_TRUE(std::filesystem::remove(folder / "m.safetensors") ||
              std::filesystem::remove(folder / "m.pdiparams"));
  const Program program = LoadProgram(path());
  EXPECT_EQ(program.main().FindVar("w")->dims, DDim({1000}));
  EXPECT_THAT([&] { Executor().Run(program, {}); },
              ThrowsError("came without its weights"));
}

// These files stay as they are: every release must read them.
TEST_P(Saving, ReadsWhatFormatVersion1Saved) {
  const Program program = LoadProgram(
      std::filesystem::path(OARLOCK_SOURCE_DIR "/tests/formats/saved/1") /
      GetParam());
  const auto outputs = Executor().Run(program, {{"x", Floats({1, 2})}});
  EXPECT_THAT(outputs[0].ToVector<float>(), ElementsAre(1 + 98, 2 + 99));
  EXPECT_THAT(outputs[1].ToVector<int64_t>(),
              ElementsAre(9007199254740993, 9007199254740993));
  EXPECT_EQ(program.main().FindVar("x")->dims[0].max(), 2);
}

TEST_P(Saving, ReadsWhatWasSavedWithAFingerprint) {
  const Program program = LoadProgram(
      std::filesystem::path(OARLOCK_SOURCE_DIR "/tests/formats/saved/3") /
      GetParam());
  EXPECT_THAT(
      Executor().Run(program, {{"x", Floats({1, 2})}})[0].ToVector<float>(),
      ElementsAre(1 + 98, 2 + 99));
}

INSTANTIATE_TEST_SUITE_P(, Saving, testing::Values("m.oar", "m.pdmodel"));

TEST(Save, RefusesAnUnknownExtension) {
  const ScratchFolder folder;
  EXPECT_THAT([&] { Save(Program(), folder / "m.bin"); },
              ThrowsError("must end in .oar or .pdmodel"));
}

TEST(Safetensors, RefusesWeightsThatDoNotMatch) {
  const ScratchFolder folder;
  const auto path = folder.Write(
      "m.oar",
      "weights \"w.safetensors\"\nconst w: float32[1] = ...\noutput w");
  const auto load = [&](const std::string& header, const std::string& data) {
    folder.Write("w.safetensors", Bytes({header.size()}) + header + data);
    return LoadProgram(path).main().vars[0].value.at(0);
  };
  const std::string header =
      R"({"__metadata__":{},"w":{"dtype":"F32","shape":[1],"data_offsets":[0,4]}})";
  EXPECT_EQ(load(header, Bytes({1.5F})), Scalar(1.5));
  EXPECT_THAT([&] { load(header, "ab"); }, ThrowsError("truncated"));
  EXPECT_THAT([&] { load("{}", ""); }, ThrowsError("no such tensor"));
  EXPECT_THAT([&] { load(R"({"w":3})", ""); }, ThrowsError("w.safetensors"));
  EXPECT_THAT([&] { load(std::string(1'000'000, '['), ""); },
              ThrowsError("not a safetensors file"));
  EXPECT_THAT(
      [&] {
        load(R"({"w":{"dtype":"I32","shape":[1],"data_offsets":[0,4]}})",
             "abcd");
      },
      ThrowsError("declared float32[1], but stored as I32[1]"));
}

}  // namespace
}  // namespace oarlock
