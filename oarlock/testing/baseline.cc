#include "oarlock/testing/baseline.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "oarlock/framework/compile/composites.h"
#include "oarlock/framework/compile/optimization.h"
#include "oarlock/testing/checked_run.h"

namespace oarlock {
namespace {

// Neither side is the true result, and either may round more than once.
constexpr double kTolerances = 4;
// An odd count, so that work is split unevenly.
constexpr int kSeveralThreads = 3;
// The runs are back to back, so that the pool's threads are awake.
constexpr int kRacingRuns = 20;

ExecutorOptions On(Place place, int threads = 1) {
  return {.place = place, .threads = threads, .optimize = false};
}

std::vector<Tensor> RunFed(const SingleOp& use,
                           const ExecutorOptions& options) {
  return CheckedRun(use.ToProgram(InputMode::kFed), options,
                    use.Feeds(InputMode::kFed));
}

Program Inlined(const SingleOp& use, const InliningRule& rule) {
  const Program program = use.ToProgram(InputMode::kFed);
  return InlineComposites(Graph(program), rule).value_or(program);
}

std::vector<Tensor> RunPlainly(const Program& program, const SingleOp& use,
                               bool optimize = false) {
  std::vector<Tensor> outputs;
  Runner(Executor({.threads = 1, .optimize = optimize}).Compile(program))
      .Run(use.Feeds(InputMode::kFed), &outputs);
  return outputs;
}

// Most operators hold their attributes as float32, so two ways to write one
// thing agree no better than that.
DataType PrecisionOfAttributes(const Trial& trial) {
  return trial.dtype == DataType::kFloat64 ? DataType::kFloat32 : trial.dtype;
}

Tensor Wrapped(const Tensor& integers, DataType dtype) {
  Tensor wrapped(dtype, integers.dims());
  VisitDataType(dtype, [&]<typename T>() {
    for (int64_t i = 0, count = integers.numel(); i < count; ++i) {
      wrapped.data<T>()[i] = Cast<T>(integers.at(i).To<int64_t>());
    }
  });
  return wrapped;
}

double MedianMagnitude(const Tensor& tensor) {
  constexpr int64_t kMostSampled = 255;
  const int64_t count = tensor.numel();
  std::vector<double> magnitudes;
  for (int64_t i = 0; i < count; i += (count / kMostSampled) + 1) {
    const auto value = tensor.at(i).To<double>();
    if (std::isfinite(value)) magnitudes.push_back(std::abs(value));
  }
  std::ranges::sort(magnitudes);
  return magnitudes.empty() ? 0 : magnitudes[magnitudes.size() / 2];
}

void CheckElements(const std::string& slot, const Tensor& actual,
                   const Tensor& expected, double tolerance, bool may_step) {
  constexpr int64_t kMargin = 256;
  const double median = MedianMagnitude(expected);
  const int64_t count = actual.numel();
  for (int64_t i = 0; i < count; ++i) {
    const Scalar want = expected.at(i);
    const double scale = median / std::max(1.0, std::abs(want.To<double>()));
    if (IsNear(actual.at(i), want, actual.dtype(),
               tolerance * std::max(1.0, scale))) {
      continue;
    }
    OARLOCK_ENFORCE(
        std::exchange(may_step, false) && i >= kMargin && i < count - kMargin,
        errors::InvalidArgument("element %d of output %s is %s, against %s", i,
                                slot, actual.at(i), want));
  }
}

}  // namespace

Baseline::Baseline(Trial trial, Place place)
    : trial_(std::move(trial)),
      outputs_(RunOnSuitableValues(&trial_, place)),
      use_(trial_.WithValues()) {}

void Baseline::CheckInference() const {
  for (const InputMode mode : {InputMode::kFed, InputMode::kFedWithUnknownDims,
                               InputMode::kConstant}) {
    try {
      const Program typed = InferTypes(use_.ToProgram(mode));
      for (size_t i = 0; i < outputs_.size(); ++i) {
        const VarDesc& var = *typed.main().FindVar(typed.outputs[i]);
        OARLOCK_ENFORCE(var.dtype == outputs_[i].dtype() &&
                            Compatible(var.dims, outputs_[i].dims()),
                        errors::InvalidArgument(
                            "output %s is inferred as %s%s, but is %s%s",
                            use_.output_slots[i], var.dtype, var.dims,
                            outputs_[i].dtype(), outputs_[i].dims()));
      }
    } catch (const Error& error) {
      if (mode != InputMode::kFedWithUnknownDims) throw;
      throw error.In("while the inputs' sizes are unknown (-1)");
    }
  }
}

void Baseline::CheckAsConstants() const {
  CheckAgree(CheckedRun(use_.ToProgram(InputMode::kConstant), On(CPUPlace()),
                        {}, DataLayout::kNHWC),
             outputs_);
}

void Baseline::CheckAfter(const Trial& earlier) const {
  constexpr InputMode kMode = InputMode::kFedWithUnknownDims;
  Trial first = earlier;
  RunOnSuitableValues(&first, CPUPlace());
  Runner runner(Executor(On(CPUPlace())).Compile(use_.ToProgram(kMode)));
  std::vector<Tensor> outputs;
  runner.Run(first.WithValues().Feeds(kMode), &outputs);
  // Fresh memory might still hold the right results, from an earlier check.
  outputs.clear();
  for (const Tensor& expected : outputs_) {
    Tensor& output = outputs.emplace_back(expected.dtype(), expected.dims());
    std::memset(output.raw_data(), 1, output.byte_size());
  }
  runner.Run(use_.Feeds(kMode), &outputs);
  CheckAgree(outputs, outputs_);
}

void Baseline::CheckOnThreads(bool look_for_races) const {
  const ExecutorOptions options = On(CPUPlace(), kSeveralThreads);
  CheckAgree(RunFed(use_, options), outputs_);
  if (!look_for_races) return;
  Runner runner(Executor(options).Compile(use_.ToProgram(InputMode::kFed)));
  const std::vector<Tensor> feeds = use_.Feeds(InputMode::kFed);
  std::vector<Tensor> outputs;
  for (int run = 0; run < kRacingRuns; ++run) {
    runner.Run(feeds, &outputs);
    CheckAgree(outputs, outputs_);
  }
}

void Baseline::CheckAgainstWider(DataType dtype) const {
  SingleOp wide = use_;
  wide.attrs = DtypeChoicesOf(trial_)[0].Apply(trial_, dtype).attrs;
  for (size_t i = 0; i < wide.inputs.size(); ++i) {
    if (!trial_.inputs[i].follows) continue;
    const Tensor& narrow = use_.inputs[i].second;
    std::vector<Scalar> values(narrow.numel());
    for (int64_t j = 0; j < std::ssize(values); ++j) values[j] = narrow.at(j);
    wide.inputs[i].second = Tensor::FromValues(dtype, narrow.dims(), values);
    wide.inputs[i].second.set_lod(narrow.lod());
  }
  std::vector<Tensor> expected = RunFed(wide, On(CPUPlace()));
  for (size_t i = 0; i < expected.size(); ++i) {
    if (kIndexTypes.contains(expected[i].dtype())) {
      expected[i] = Wrapped(expected[i], outputs_[i].dtype());
    }
  }
  CheckAgree(outputs_, expected, /*may_step=*/true);
}

void Baseline::CheckAgainstDefinition() const {
  Program own;
  try {
    own = Inlined(use_, InliningToRun(CPUPlace(), /*optimize=*/true));
  } catch (const Error&) {
    // A replacement may refuse these inputs, and then leaves the pattern alone.
    return;
  }
  CheckAgree(RunPlainly(own, use_),
             RunPlainly(Inlined(use_, InliningAll()), use_), /*may_step=*/true,
             PrecisionOfAttributes(trial_));
}

void Baseline::CheckIsMatched() const {
  Program spelt_out = Inlined(use_, InliningAll());
  // Matching skips what it can tell came from the operator itself.
  for (OpDesc& op : spelt_out.main().ops) op.origin.clear();
  std::vector<PassReport> reports;
  Optimize(spelt_out, {}, &reports);
  OARLOCK_ENFORCE(
      ReportsText(reports).find(kMatchNote) != std::string::npos,
      errors::InvalidArgument(
          "it is not matched there. A pattern must read every input, compute "
          "its outputs on the way to one "
          "of them, and take its maker's first sample or else square inputs"));
  CheckAgree(RunPlainly(spelt_out, use_, /*optimize=*/true),
             RunPlainly(spelt_out, use_), /*may_step=*/true,
             PrecisionOfAttributes(trial_));
}

void Baseline::CheckOn(Place device) const {
  const std::vector<Tensor> outputs = RunFed(use_, On(device));
  if (trial_.op->schema->is_random) return;
  CheckAgree(outputs, outputs_, /*may_step=*/Tolerance(trial_.dtype) > 0);
}

void Baseline::CheckAgree(const std::vector<Tensor>& actual,
                          const std::vector<Tensor>& expected, bool may_step,
                          DataType at_best) const {
  for (size_t i = 0; i < actual.size(); ++i) {
    const std::string& slot = use_.output_slots[i];
    const Tensor& a = actual[i];
    const Tensor& b = expected[i];
    OARLOCK_ENFORCE(
        a.dims() == b.dims(),
        errors::InvalidArgument("output %s has shape %s, against %s", slot,
                                a.dims(), b.dims()));
    if (a.dtype() == b.dtype() &&
        std::memcmp(a.raw_data(), b.raw_data(), a.byte_size()) == 0) {
      continue;
    }
    const double tolerance = std::max(
        {Tolerance(trial_.dtype), Tolerance(a.dtype()), Tolerance(at_best)});
    CheckElements(slot, a, b, kTolerances * tolerance, may_step);
  }
}

}  // namespace oarlock
