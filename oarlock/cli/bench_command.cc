#include <algorithm>
#include <chrono>

#include "absl/strings/str_format.h"
#include "oarlock/cli/command.h"
#include "oarlock/cli/feeds.h"
#include "oarlock/cli/profile.h"
#include "oarlock/cli/program_options.h"
#include "oarlock/formats/files/quoting.h"
#include "oarlock/formats/files/staged_files.h"
#include "oarlock/formats/io.h"

namespace oarlock::cli {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kMostRuns = 10'000'000;
constexpr int kMostWarmUpRuns = 10;
constexpr size_t kMostProfiledRuns = 100;
constexpr ptrdiff_t kMostTracedRuns = 5;
constexpr double kWarmUpSeconds = 0.2;

double MillisecondsSince(Clock::time_point start) {
  return std::chrono::duration<double, std::milli>(Clock::now() - start)
      .count();
}

// Runs at least once, and on until either limit. Returns the times, sorted.
template <typename RunOnce>
std::vector<double> Time(const RunOnce& run_once, int runs,
                         std::optional<double> seconds) {
  std::vector<double> times;
  const Clock::time_point first = Clock::now();
  do {
    const Clock::time_point start = Clock::now();
    run_once();
    times.push_back(MillisecondsSince(start));
  } while (std::ssize(times) < runs &&
           (!seconds || MillisecondsSince(first) < *seconds * 1000));
  std::ranges::sort(times);
  return times;
}

class BenchCommand : public Command {
 public:
  std::vector<Option> Options() override {
    return options_.ForRunning(
        {{"--shape", "NAME=1,3,48,192", "Feed random values of this shape",
          &shapes_},
         {"--runs", "N", "Stop after this many runs", &runs_},
         {"--seconds", "S", "Stop after this long; 1 unless --runs is given",
          &seconds_},
         {"--profile", "", "Show each step's time and distance from its limit",
          &profile_},
         {"--trace", "FILE", "Write the steps of a few runs, for Perfetto",
          &trace_},
         {"--json", "", "Print JSON", &json_}});
  }

  void Run(std::ostream& out) override {
    CheckLimits();
    const Program program = options_.Load();
    const Clock::time_point start = Clock::now();
    CompiledProgram compiled = options_.Compile(program);
    const double compile_ms = MillisecondsSince(start);
    Scope scope = ReadFeeds(program, options_.inputs);
    AddRandomFeeds(program, shapes_, &scope);
    compiled = compiled.Feeding(FedOptionalInputs(compiled, scope));

    Runner runner(compiled);
    std::vector<Tensor> outputs;
    // Also finds whatever is wrong with the feeds.
    runner.Run(scope, &outputs);
    std::vector<Tensor> feeds;
    for (const VarDesc& input : compiled.inputs()) {
      feeds.push_back(*scope.FindVar(input.name));
    }
    const auto run_once = [&] { runner.Run(feeds, &outputs); };
    Time(run_once, kMostWarmUpRuns, kWarmUpSeconds);
    const std::vector<double> times = Time(run_once, runs_.value_or(kMostRuns),
                                           runs_ || seconds_ ? seconds_ : 1.0);
    const size_t runs = times.size();
    const double median = (times[(runs - 1) / 2] + times[runs / 2]) / 2;

    // In runs of their own, since timing each step takes time.
    Profile profile;
    while ((profile_ || trace_) &&
           profile.size() < std::min(runs, kMostProfiledRuns)) {
      profile.push_back(internal::Profiler::Run(&runner, feeds, &outputs));
    }
    const std::vector<StepInfo> steps =
        profile.empty() ? std::vector<StepInfo>() : compiled.steps();
    if (trace_) {
      const Profile last(
          profile.end() - std::min(std::ssize(profile), kMostTracedRuns),
          profile.end());
      formats::StagedFiles file;
      file.Begin(*trace_);
      file.Write(TraceJson(last, steps));
      file.Commit();
    }

    const ExecutorOptions options = options_.ToExecutorOptions();
    const auto limits =
        profile_ && options.place.is_cpu()
            ? std::make_unique<Limits>(options.threads, profile.back())
            : nullptr;
    if (json_) {
      out << absl::StrFormat(
          R"({"median_ms": %g, "min_ms": %g, "max_ms": %g, "runs": %d, )"
          R"("compile_ms": %g%s})"
          "\n",
          median, times.front(), times.back(), runs, compile_ms,
          profile_
              ? R"(, "steps": )" + ProfileJson(profile, steps, limits.get())
              : "");
      return;
    }
    for (size_t i = 0; i < feeds.size(); ++i) {
      out << "input " << formats::NameText(compiled.inputs()[i].name) << ": "
          << feeds[i].dtype() << feeds[i].dims() << '\n';
    }
    out << absl::StrFormat(
        "median %.4g ms, from %.4g to %.4g over %d runs; compiled in %.4g ms\n",
        median, times.front(), times.back(), runs, compile_ms);
    if (profile_) PrintProfile(profile, steps, limits.get(), out << '\n');
  }

 private:
  void CheckLimits() const {
    OARLOCK_ENFORCE(
        !runs_ || (*runs_ >= 1 && *runs_ <= kMostRuns),
        errors::InvalidArgument("--runs must be from 1 to %d", kMostRuns));
    OARLOCK_ENFORCE(!seconds_ || *seconds_ > 0,
                    errors::InvalidArgument("--seconds must be above 0"));
  }

  ProgramOptions options_;
  std::vector<std::string> shapes_;
  std::optional<int> runs_;
  std::optional<double> seconds_;
  bool profile_ = false;
  std::optional<std::string> trace_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> MakeBenchCommand() {
  return std::make_unique<BenchCommand>();
}

}  // namespace oarlock::cli
