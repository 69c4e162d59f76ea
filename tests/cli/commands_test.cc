#include <filesystem>
#include <fstream>
#include <set>
#include <string>

#include "nlohmann/json.hpp"
#include "tests/support/command.h"
#include "tests/support/programs.h"

namespace oarlock {
namespace {

using Json = nlohmann::json;

class Commands : public CommandTest {
 protected:
  Commands() {
    folder.Write("p.oar", R"(
        input x: float32[batch, 2]
        y = scale(X=x, scale=2)
        n = fill_any_like(X=x, value=1.5, dtype=bfloat16)
        output y, n)");
    WriteNpy(Floats({1, 2}).Resize({1, 2}), folder / "x.npy");
  }
};

TEST_F(Commands, TheFirstExampleShowsKernelsBeingChosen) {
  folder.Write("edges.oar", ReadFile(OARLOCK_SOURCE_DIR "/examples/edges.oar"));
  EXPECT_THAT(Output("inspect --kernels edges.oar"),
              AllOf(HasSubstr("cpu/float32/NHWC"),
                    HasSubstr("uint8 from input X (dtype is -1)"),
                    HasSubstr("int64 from attribute 'dtype'")));
}

TEST_F(Commands, RunPrintsAndWritesTheOutputs) {
  EXPECT_THAT(Output("run p.oar -i x=x.npy -o out/a --threads 2 --place cpu"),
              AllOf(HasSubstr("y: float32[1, 2]"), HasSubstr("[[2.0, 4.0]]"),
                    HasSubstr("n: bfloat16[1, 2]")));
  EXPECT_THAT(ReadNpy(folder / "out/a/output_0.npy").ToVector<float>(),
              ElementsAre(2, 4));
  EXPECT_THAT(ReadNpy(folder / "out/a/output_1.npy").ToVector<float>(),
              ElementsAre(1.5, 1.5));
}

TEST_F(Commands, RunLeavesNoOutputOfAnEarlierRun) {
  std::string many = "const a: int32[] = 1\n";
  for (int i = 0; i < 100; ++i) many += "output a\n";
  folder.Write("many.oar", many);
  EXPECT_EQ(Run("run many.oar -o out", "ulimit -n 50").status, 0);
  std::set<std::string> expected = {"output_07.npy", "output_7.npy.bak",
                                    "output_7.txt", "7.npy", "output_x.npy"};
  for (const std::string& name : expected) folder.Write("out/" + name, "mine");
  Output("run p.oar -i x=x.npy -o out");
  expected.insert({"output_0.npy", "output_1.npy"});
  std::set<std::string> names;
  for (const auto& file : std::filesystem::directory_iterator(folder / "out")) {
    names.insert(file.path().filename());
  }
  EXPECT_EQ(names, expected);
}

TEST_F(Commands, RunSaysWhatItPassesOverInAFolder) {
  folder.Write("newer.onnx", "an export");
  EXPECT_THAT(Run("run . -i x=x.npy").err,
              AllOf(HasSubstr("reading ./p.oar"), HasSubstr("newer.onnx")));
}

TEST_F(Commands, TensorFilesHaveExtensionsInAnyLetterCase) {
  folder.Write("a/echo.oar", "input x: float32[1]\noutput x");
  folder.Write("a/input_0.PB", "\x08\x01\x10\x01\x4a\x04" + Bytes({2.5F}));
  WriteNpy(Floats({2.5}), folder / "a/expected_0.NPY");
  EXPECT_THAT(Output("check a"), HasSubstr("ok"));
}

TEST_F(Commands, RunTakesAFolderAndOptionsFirst) {
  EXPECT_EQ(Output("run -i x=x.npy ."), Output("run p.oar -i x=x.npy"));
}

TEST_F(Commands, RunNamesWhatIsWrongWithAFeed) {
  WriteNpy(Ints({1, 2}).Resize({1, 2}), folder / "int.npy");
  WriteNpy(Floats({1, 2, 3}), folder / "flat.npy");
  EXPECT_THAT(Refusal("run p.oar -o out"), HasSubstr("'x'"));
  EXPECT_THAT(Refusal("run p.oar -i z=x.npy"), HasSubstr("no input 'z'"));
  EXPECT_THAT(Refusal("run p.oar -i x.npy"), HasSubstr("NAME=FILE.npy"));
  EXPECT_THAT(Refusal("run p.oar -i x=no.npy"), HasSubstr("no.npy: No such"));
  EXPECT_THAT(Refusal("run p.oar -i x=int.npy"), HasSubstr("int64"));
  EXPECT_THAT(Refusal("run p.oar -i x=flat.npy"), HasSubstr("[batch, 2]"));
  EXPECT_THAT(Refusal("run p.oar -i x=x.npy -i x=x.npy"), HasSubstr("twice"));
}

TEST_F(Commands, RunNamesWhatAForeignFileIs) {
  folder.Write("empty.oar", "");
  folder.Write("lfs.pdmodel", "version https://git-lfs.github.com/spec/v1\n");
  folder.Write("image.png", std::string("\x89PNG\0\0", 6));
  EXPECT_THAT(Refusal("run x.npy"), HasSubstr("NumPy tensor, not a program"));
  EXPECT_THAT(Refusal("run empty.oar"), HasSubstr("empty"));
  EXPECT_THAT(Refusal("run lfs.pdmodel"), HasSubstr("Git LFS"));
  EXPECT_THAT(Refusal("run image.png"), HasSubstr("format is unknown"));
  EXPECT_THAT(Refusal("run ."), HasSubstr("several programs"));
}

TEST_F(Commands, RunRefusesSizesPastMemory) {
  folder.Write("huge.oar",
               "y = fill_constant(shape=[1000000, 1000000, 1000])\noutput y");
  folder.Write("over.oar", "y = eye(num_rows=9223372036854775807)\noutput y");
  EXPECT_THAT(Refusal("run huge.oar -o out"), HasSubstr("memory"));
  EXPECT_THAT(Refusal("run over.oar -o out"), HasSubstr("overflows"));
}

TEST_F(Commands, RunWritesAllOutputsOrNone) {
  folder.Write("two.oar",
               "a = eye(num_rows=1)\nb = eye(num_rows=99)\noutput a, b");
  folder.Write("out/output_0.npy", "old");
  EXPECT_THAT(Refusal("run two.oar -o out", "ulimit -f 8"),
              HasSubstr("output_1.npy"));
}

TEST_F(Commands, RefuseBadOptions) {
  EXPECT_THAT(Refusal("run p.oar --place tpu"), HasSubstr("'tpu"));
  EXPECT_THAT(Refusal("run p.oar --place cuda:99"), HasSubstr("cuda:99"));
  EXPECT_THAT(Refusal("run p.oar --threads -1"), HasSubstr("--threads"));
  EXPECT_THAT(Refusal("run p.oar --fast"), HasSubstr("--fast"));
  EXPECT_THAT(Refusal("inspekt p.oar"), HasSubstr("did you mean 'inspect'"));
  EXPECT_THAT(Refusal("run"), HasSubstr("PROGRAM"));
  EXPECT_THAT(Refusal(""), HasSubstr("inspect"));
}

TEST_F(Commands, KeepControlCharactersOffTheTerminal) {
  folder.Write("escape.oar", R"(output "\x1b[2J")");
  EXPECT_THAT(Refusal("run escape.oar"), HasSubstr(R"(\x1b[2J)"));
}

TEST_F(Commands, InspectPrintsAProgramWithItsTypesAndKernels) {
  const std::string text = Output("inspect p.oar --kernels");
  EXPECT_THAT(text,
              AllOf(HasSubstr("n: bfloat16[batch, 2] = fill_any_like("),
                    HasSubstr("cpu/bfloat16"), HasSubstr("attribute 'dtype'")));
  EXPECT_THAT(ParseProgram(text).outputs, ElementsAre("y", "n"));
}

TEST_F(Commands, OpsListsKernelsAsJson) {
  const Json ops = Json::parse(Output("ops softmax --json"));
  ASSERT_EQ(ops.size(), 1);
  EXPECT_EQ(ops[0]["name"], "softmax");
  EXPECT_EQ(ops[0]["kernels"][0]["place"], "cpu");
  EXPECT_EQ(ops[0]["kernels"][0]["dtype"], "float32");
  EXPECT_THAT(Json::parse(Output("ops --json")), testing::Contains(ops[0]));
}

TEST_F(Commands, OpsDescribesAnOperator) {
  EXPECT_THAT(Output("ops"), HasSubstr("\nfill_any_like "));
  EXPECT_THAT(Output("ops linspace"),
              AllOf(HasSubstr("version 1"), HasSubstr("dtype T = float32")));
  EXPECT_THAT(Refusal("ops linespace"), HasSubstr("did you mean 'linspace'"));
}

TEST_F(Commands, BenchReportsAMedian) {
  const Json result =
      Json::parse(Output("bench p.oar --shape x=5,2 --runs 3 --json"));
  EXPECT_EQ(result["runs"], 3);
  EXPECT_LE(result["min_ms"], result["median_ms"]);
  EXPECT_LE(result["median_ms"], result["max_ms"]);
  EXPECT_THAT(Output("bench p.oar --runs 1"), HasSubstr("x: float32[1, 2]"));
  EXPECT_THAT(Refusal("bench p.oar --shape x=5x2"), HasSubstr("'5x2'"));
  EXPECT_THAT(Refusal("bench p.oar --shape x=5,3"), HasSubstr("[5, 3]"));
}

TEST_F(Commands, BenchMakesUpIndicesThatFitATableOfTokenTypes) {
  folder.Write("types.oar", R"(
      input types: int64[128]
      const table: float32[2] = [0, 1]
      y = gather(X=table, Index=types)
      output y)");
  EXPECT_THAT(Output("bench types.oar --runs 1"), HasSubstr("median"));
}

TEST_F(Commands, BenchProfilesAndTracesEachStep) {
  folder.Write("two.oar", R"(
      input x: float32[8, 16]
      "a \"quoted\" name" = matmul_v2(X=x, Y=x, trans_y=true)
      y = softmax(X="a \"quoted\" name")
      output y)");
  EXPECT_THAT(
      Output("bench two.oar --runs 3 --profile"),
      AllOf(HasSubstr("GFLOP/s"), HasSubstr("GB/s"), HasSubstr("softmax")));
  const Json steps =
      Json::parse(Output("bench two.oar --runs 3 --profile --json"))["steps"];
  ASSERT_EQ(steps.size(), 2);
  EXPECT_EQ(steps[0]["result"], "a \"quoted\" name");
  EXPECT_GT(steps[0]["percent_of_limit"], 0);
  EXPECT_EQ(steps[0]["busy_threads"], 1);

  Output("bench two.oar --runs 2 --trace t.json");
  const Json events =
      Json::parse(std::ifstream(folder / "t.json"))["traceEvents"];
  ASSERT_EQ(events.size(), 6);
  EXPECT_EQ(events[1]["name"], "matmul_v2");
  EXPECT_EQ(events[1]["ph"], "X");
  EXPECT_EQ(events[1]["args"]["operations"], 2 * 8 * 8 * 16);
  EXPECT_EQ(events[2]["args"]["bytes"], 2 * 8 * 8 * 4);
  EXPECT_LE(events[1]["ts"], events[2]["ts"]);
}

TEST_F(Commands, ConvertKeepsTheResults) {
  Output("convert p.oar a/m.pdmodel");
  Output("convert a b/m.oar");
  EXPECT_EQ(Output("run b -i x=x.npy"), Output("run p.oar -i x=x.npy"));
  EXPECT_THAT(Refusal("convert p.oar c/m.onnx"), HasSubstr(".oar or .pdmodel"));
}

TEST_F(Commands, ConvertSparesWeightsWhenItHasNone) {
  folder.Write("w.oar", "const w: float32[] = 1\noutput w");
  Output("convert w.oar whole/m.pdmodel");
  const std::string weights = ReadFile(folder / "whole/m.pdiparams");
  folder.Write("bare/m.pdmodel", ReadFile(folder / "whole/m.pdmodel"));
  EXPECT_THAT(Run("convert bare whole/m.pdmodel").err,
              HasSubstr("there is no bare/m.pdiparams"));
  EXPECT_EQ(ReadFile(folder / "whole/m.pdiparams"), weights);
}

// tests/package builds what it writes.
TEST_F(Commands, NewOpRefusesBadNamesAndOverwritesNothing) {
  folder.Write("d/CMakeLists.txt", "mine");
  EXPECT_THAT(Refusal("new-op twice d"), HasSubstr("CMakeLists.txt exists"));
  EXPECT_THAT(Refusal("new-op relu e"), HasSubstr("'relu' already"));
  for (const std::string name : {"my-op", "2x", "../up", "a b", "a)", ""}) {
    EXPECT_THAT(Refusal("new-op '" + name + "' e"), HasSubstr("cannot name"));
  }
}

TEST_F(Commands, OpsPrintsTheReferenceInTheDocs) {
  const std::string current = Output("ops --markdown");
  std::ifstream page(OARLOCK_SOURCE_DIR "/docs/operators.md");
  const std::string committed(std::istreambuf_iterator<char>(page), {});
  EXPECT_TRUE(committed == current) << "docs/operators.md is stale: ./dev docs";
}

TEST_F(Commands, RunEveryExample) {
  int examples = 0;
  for (const auto& entry :
       std::filesystem::directory_iterator(OARLOCK_SOURCE_DIR "/examples")) {
    if (entry.path().extension() != ".oar") continue;
    EXPECT_NE(Output("run '" + entry.path().string() + "'"), "");
    ++examples;
  }
  EXPECT_GT(examples, 0);
}

}  // namespace
}  // namespace oarlock
