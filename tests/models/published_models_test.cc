// OARLOCK_MODELS names a folder with one folder per model. Each holds
// input_N.npy and, from other software, expected_N.npy or crosscheck_N.npy.

#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <string>

#include "oarlock/framework/compile/bodies.h"
#include "tests/support/files.h"
#include "tests/support/gpu.h"

namespace oarlock {
namespace {

namespace fs = std::filesystem;

double LargestDifference(const Tensor& a, const Tensor& b) {
  if (a.dims() != b.dims()) return INFINITY;
  double largest = 0;
  for (int64_t i = 0; i < a.numel(); ++i) {
    const double difference =
        std::abs(a.at(i).To<double>() - b.at(i).To<double>());
    if (!(difference <= largest)) largest = difference;
    if (std::isnan(largest)) break;
  }
  return largest;
}

class PublishedModel : public testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    const char* models = std::getenv("OARLOCK_MODELS");
    if (models == nullptr) GTEST_SKIP() << "OARLOCK_MODELS is not set";
    folder = fs::path(models) / GetParam();
    program = LoadProgram(folder);
    for (size_t i = 0; i < program.inputs.size(); ++i) {
      feeds.Var(program.inputs[i]) =
          ReadNpy(folder / ("input_" + std::to_string(i) + ".npy"));
    }
  }

  void ExpectReferenceOutputs(const ExecutorOptions& options) const {
    const std::vector<Tensor> outputs = Executor(options).Run(program, feeds);
    ASSERT_FALSE(outputs.empty());
    for (size_t i = 0; i < outputs.size(); ++i) {
      const std::string suffix = "_" + std::to_string(i) + ".npy";
      const fs::path expected = folder / ("expected" + suffix);
      const Tensor reference = ReadNpy(
          fs::exists(expected) ? expected : folder / ("crosscheck" + suffix));
      EXPECT_LE(LargestDifference(outputs[i], reference), 1e-4) << i;
    }
  }

  // The program, and any twin in ONNX.
  std::vector<Program> Forms() const {
    const std::string name = GetParam();
    if (!name.starts_with("ppocr")) return {program};
    return {program, LoadProgram(folder / "../onnx-twins" / (name + ".onnx"))};
  }

  fs::path folder;
  Program program;
  Scope feeds;
};

TEST_P(PublishedModel, MatchesOnOneThread) {
  ExpectReferenceOutputs({.threads = 1});
}

TEST_P(PublishedModel, MatchesOnTwoThreads) {
  ExpectReferenceOutputs({.threads = 2});
}

TEST_P(PublishedModel, MatchesWithoutPasses) {
  ExpectReferenceOutputs({.optimize = false});
}

TEST_P(PublishedModel, MatchesAsOnnx) {
  const std::vector<Program> forms = Forms();
  if (forms.size() == 1) GTEST_SKIP() << "it has no twin";
  program = forms.back();
  ExpectReferenceOutputs({});
}

TEST_P(PublishedModel, PlansForCudaWithoutFallingBack) {
  if (OpTypesOf(program).contains("if")) GTEST_SKIP() << "bodies use the CPU";
  for (const Program& form : Forms()) {
    for (const bool optimize : {true, false}) {
      EXPECT_THAT(
          Fallbacks(form, {.place = CUDAPlace(0), .optimize = optimize}),
          testing::IsEmpty());
    }
    // Only what the caller gets comes back, so nothing waits in mid-run.
    const auto steps = Executor(kOnGpu).Explain(form);
    EXPECT_EQ(
        std::ranges::count(steps, "the caller needs cpu", &StepInfo::reason),
        std::ranges::count_if(steps, [](const StepInfo& step) {
          return step.reason.find("needs cpu") != std::string::npos;
        }));
  }
}

TEST_P(PublishedModel, MatchesWithCuda) {
  if (!HasGpu()) GTEST_SKIP() << "there is no GPU";
  ExpectReferenceOutputs({.place = CUDAPlace(0), .optimize = false});
  for (const Program& form : Forms()) {
    program = form;
    ExpectReferenceOutputs(kOnGpu);
  }
}

TEST_P(PublishedModel, GivesTheSameBitsAfterSaving) {
  const std::vector<Tensor> expected = Executor().Run(program, feeds);
  for (const char* name : {"m.oar", "m.pdmodel"}) {
    if (OpTypesOf(program).contains("if") && name != std::string("m.oar")) {
      continue;
    }
    const ScratchFolder scratch;
    Save(program, scratch / name);
    const auto outputs = Executor().Run(LoadProgram(scratch.path()), feeds);
    ASSERT_EQ(outputs.size(), expected.size());
    for (size_t i = 0; i < outputs.size(); ++i) {
      EXPECT_EQ(LargestDifference(outputs[i], expected[i]), 0) << name;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, PublishedModel,
                         testing::Values("ppocr_mobile_v2_cls", "ppocr_v3_det",
                                         "ppocr_mobile_v2_rec_en",
                                         "pplcnet_textline_ori_pir",
                                         "ifelse_pir", "facemask_ssd_fluid",
                                         "mtcnn_rnet_fluid",
                                         "fit_a_line_fluid"),
                         [](const auto& info) { return info.param; });

TEST(PublishedProgram, WithoutWeightsInfersItsDeclaredOutputs) {
  const char* models = std::getenv("OARLOCK_MODELS");
  if (models == nullptr) GTEST_SKIP() << "OARLOCK_MODELS is not set";
  const std::map<std::string, std::vector<DDim>> declared = {
      {"ppocr_v4_rec_graph", {{-1, -1, 6625}}},
      {"ppocr_v5_rec_graph_pir", {{-1, -1, 18385}}},
      {"slanet_plus_graph_pir", {{-1, -1, 8}, {-1, -1, 50}}}};
  for (const auto& [name, expected] : declared) {
    const Program typed = InferTypes(LoadProgram(fs::path(models) / name));
    std::vector<DDim> inferred;
    for (const std::string& output : typed.outputs) {
      inferred.push_back(typed.main().FindVar(output)->dims);
    }
    EXPECT_EQ(inferred, expected) << name;
    EXPECT_THAT(
        [&] {
          Executor().Run(typed,
                         {{"x", Tensor(DataType::kFloat32, {1, 3, 48, 64})}});
        },
        ThrowsError("came without its weights"));
  }
}

}  // namespace
}  // namespace oarlock
