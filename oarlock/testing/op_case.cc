// How a case is run.

#include "oarlock/testing/op_case.h"

#include <algorithm>

#include "gtest/gtest.h"
#include "oarlock/framework/executor.h"
#include "oarlock/testing/checked_run.h"
#include "oarlock/testing/gradient_check.h"

namespace oarlock {
namespace {

// An odd count, so that work is split unevenly.
constexpr int kCaseThreads = 3;

ExecutorOptions OptionsFor(const OpCase& op_case, int threads = 1) {
  return {
      .place = op_case.kernel.place_, .threads = threads, .optimize = false};
}

StepInfo StepOf(const OpCase& op_case) {
  const std::vector<StepInfo> steps =
      Executor(OptionsFor(op_case))
          .Explain(op_case.use.ToProgram(InputMode::kFed));
  return *std::ranges::find(steps, op_case.op->type, &StepInfo::type);
}

bool ChoosesItsKernel(const OpCase& op_case) {
  const OpKernelType chosen = StepOf(op_case).kernel;
  return chosen.data_type_ == op_case.kernel.data_type_ &&
         chosen.place_ == op_case.kernel.place_ &&
         chosen.library_type_ == op_case.kernel.library_type_;
}

void CheckOutputs(const OpCase& op_case, const std::vector<Tensor>& outputs) {
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Expectation& expected = op_case.expectations[i];
    SCOPED_TRACE("output " + expected.slot);
    ASSERT_EQ(outputs[i].dtype(), expected.dtype);
    ASSERT_EQ(outputs[i].dims().ToString(), expected.dims.ToString());
    if (expected.lod) {
      EXPECT_EQ(outputs[i].lod(), *expected.lod);
    }
    expected.check_elements(outputs[i]);
  }
}

void CheckInference(const OpCase& op_case, const CompiledProgram& compiled) {
  for (size_t i = 0; i < op_case.expectations.size(); ++i) {
    const Expectation& expected = op_case.expectations[i];
    const VarDesc& inferred = compiled.outputs()[i];
    EXPECT_TRUE(Compatible(inferred.dims, expected.dims))
        << "output " << expected.slot << " is inferred as " << inferred.dims
        << ", but should be " << expected.dims;
  }
}

void RunChecked(const OpCase& op_case, InputMode mode, int threads,
                DataLayout layout = DataLayout::kNCHW) {
  CheckOutputs(op_case, CheckedRun(op_case.use.ToProgram(mode),
                                   OptionsFor(op_case, threads),
                                   op_case.use.Feeds(mode), layout));
}

void RunAsUsersDo(const OpCase& op_case, InputMode mode) {
  const CompiledProgram compiled = Executor(OptionsFor(op_case, kCaseThreads))
                                       .Compile(op_case.use.ToProgram(mode));
  CheckInference(op_case, compiled);
  Runner runner(compiled);
  std::vector<Tensor> outputs;
  // The second run reuses what the first prepared, on memory that has moved.
  for (int run = 0; run < 2; ++run) {
    std::vector<Tensor> feeds = op_case.use.Feeds(mode);
    for (Tensor& feed : feeds) feed = feed.CopyTo(CPUPlace());
    const std::vector<Tensor> keeps_the_old_memory = outputs;
    runner.Run(feeds, &outputs);
    CheckOutputs(op_case, outputs);
  }
}

void ExpectError(const OpCase& op_case, InputMode mode,
                 const std::string& text) {
  try {
    std::vector<Tensor> outputs;
    Runner(Executor(OptionsFor(op_case)).Compile(op_case.use.ToProgram(mode)))
        .Run(op_case.use.Feeds(mode), &outputs);
    ADD_FAILURE() << "no error, but there should be one that says: " << text;
  } catch (const Error& error) {
    EXPECT_PRED_FORMAT2(testing::IsSubstring, text, error.what());
    EXPECT_PRED_FORMAT2(testing::IsSubstring, op_case.op->type, error.what());
  }
}

}  // namespace

void RunOpCase(const OpCase& op_case) {
  if (op_case.error) {
    for (const InputMode mode :
         {InputMode::kFed, InputMode::kFedWithUnknownDims,
          InputMode::kConstant}) {
      ExpectError(op_case, mode, *op_case.error);
    }
    return;
  }
  ASSERT_FALSE(op_case.expectations.empty()) << "the case expects nothing";
  const StepInfo step = StepOf(op_case);
  if (step.is_fallback && !op_case.kernel.place_.is_cpu() &&
      step.kernel.data_type_ == op_case.kernel.data_type_) {
    GTEST_SKIP() << step.reason;
  }
  ASSERT_TRUE(ChoosesItsKernel(op_case))
      << "the case is for kernel " << op_case.kernel << ", but would run "
      << step.kernel;

  // One report of a fault is enough, and a kernel that writes out of bounds
  // must not run unguarded.
  const auto run = [](const char* how, const auto& body) {
    if (testing::Test::HasFailure()) return;
    SCOPED_TRACE(how);
    body();
  };
  run("fed, on one thread", [&] { RunChecked(op_case, InputMode::kFed, 1); });
  run("with constant, channels-last inputs", [&] {
    RunChecked(op_case, InputMode::kConstant, kCaseThreads, DataLayout::kNHWC);
  });
  // The remaining ways test the kernel, which its own dtype's case has done.
  if (op_case.is_borrowed) return;
  run("fed, on several threads",
      [&] { RunAsUsersDo(op_case, InputMode::kFed); });
  run("fed, with dims unknown when compiling",
      [&] { RunAsUsersDo(op_case, InputMode::kFedWithUnknownDims); });
  run("with constant inputs",
      [&] { RunAsUsersDo(op_case, InputMode::kConstant); });
  if (!op_case.kernel.place_.is_cpu()) return;
  run("differentiated", [&] { EXPECT_NO_THROW(CheckGradients(op_case.use)); });
}

bool ExercisesKernel(const OpCase& op_case) {
  return !op_case.error &&
         std::ranges::any_of(op_case.expectations,
                             [](const Expectation& expected) {
                               return expected.dims.numel() > 0;
                             }) &&
         ChoosesItsKernel(op_case);
}

}  // namespace oarlock
