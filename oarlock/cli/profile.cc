#include "oarlock/cli/profile.h"

#include <algorithm>
#include <map>
#include <ostream>

#include "absl/strings/str_format.h"
#include "nlohmann/json.hpp"
#include "oarlock/cli/table.h"
#include "oarlock/formats/files/quoting.h"

namespace oarlock::cli {
namespace {

using Json = nlohmann::ordered_json;

double Microseconds(std::chrono::steady_clock::duration time) {
  return std::chrono::duration<double, std::micro>(time).count();
}

struct Cost {
  Cost& operator+=(const Cost& other) {
    microseconds += other.microseconds;
    operations += other.operations;
    bytes += other.bytes;
    least_microseconds += other.least_microseconds;
    thread_microseconds += other.thread_microseconds;
    return *this;
  }
  double PerMicrosecond(double amount) const {
    return microseconds > 0 ? amount / microseconds : 0;
  }
  // In billions per second.
  double Rate(double amount) const { return PerMicrosecond(amount) / 1000; }
  double percent_of_limit() const {
    return 100 * PerMicrosecond(least_microseconds);
  }
  double busy_threads() const { return PerMicrosecond(thread_microseconds); }

  double microseconds = 0;
  double operations = 0;
  double bytes = 0;
  double least_microseconds = 0;
  double thread_microseconds = 0;
};

struct StepCost {
  const StepInfo* step;
  DDim dims;
  Cost cost;
};

std::vector<StepCost> CostsOf(const Profile& profile,
                              std::span<const StepInfo> steps, Limits* limits) {
  std::vector<std::vector<const StepSample*>> by_step(steps.size());
  for (const auto& run : profile) {
    for (const StepSample& sample : run) {
      by_step[sample.step].push_back(&sample);
    }
  }
  std::vector<StepCost> costs;
  for (auto& samples : by_step) {
    if (samples.empty()) continue;
    std::ranges::sort(samples, {},
                      [](const StepSample* s) { return s->end - s->start; });
    const StepSample& median = *samples[samples.size() / 2];
    const double time = Microseconds(median.end - median.start);
    const double least =
        limits == nullptr ? 0 : 1e6 * limits->LeastSeconds(median);
    costs.push_back({&steps[median.step],
                     median.dims,
                     {time, median.operations, median.bytes, least,
                      time * median.busy_threads}});
  }
  return costs;
}

std::string ResultOf(const StepInfo& step) {
  return step.outputs.empty() ? "" : step.outputs[0];
}

std::vector<std::string> Row(const Cost& cost, const Cost& total) {
  const auto rate = [&](double amount) {
    return amount > 0 ? absl::StrFormat("%.1f", cost.Rate(amount)) : "-";
  };
  return {
      absl::StrFormat("%.4f", cost.microseconds / 1000),
      absl::StrFormat("%.1f", 100 * total.PerMicrosecond(cost.microseconds)),
      rate(cost.operations),
      rate(cost.bytes),
      cost.least_microseconds > 0
          ? absl::StrFormat("%.0f", cost.percent_of_limit())
          : "-",
      absl::StrFormat("%.1f", cost.busy_threads())};
}

// A program's names need not be UTF-8.
std::string Text(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace

void PrintProfile(const Profile& profile, std::span<const StepInfo> steps,
                  Limits* limits, std::ostream& out) {
  const std::vector<StepCost> costs = CostsOf(profile, steps, limits);
  Cost total;
  std::map<std::string, Cost> by_type;
  for (const StepCost& row : costs) {
    total += row.cost;
    by_type[row.step->type] += row.cost;
  }
  Table table = {{"ms", "%", "GFLOP/s", "GB/s", "% of limit", "Threads", "Step",
                  "Shape", "Result"}};
  for (const auto& [step, dims, cost] : costs) {
    auto& row = table.emplace_back(Row(cost, total));
    row.insert(row.end(), {step->type, dims.ToString(),
                           formats::NameText(ResultOf(*step))});
  }
  PrintTable(table, "", out);

  std::vector<std::pair<std::string, Cost>> types(by_type.begin(),
                                                  by_type.end());
  std::ranges::sort(types, {},
                    [](const auto& type) { return -type.second.microseconds; });
  types.emplace_back("all", total);
  table = {{"ms", "%", "GFLOP/s", "GB/s", "% of limit", "Threads", "Steps"}};
  for (const auto& [type, cost] : types) {
    table.emplace_back(Row(cost, total)).push_back(type);
  }
  out << '\n';
  PrintTable(table, "", out);
}

std::string ProfileJson(const Profile& profile, std::span<const StepInfo> steps,
                        Limits* limits) {
  Json rows = Json::array();
  for (const auto& [step, dims, cost] : CostsOf(profile, steps, limits)) {
    rows.push_back({{"type", step->type},
                    {"result", ResultOf(*step)},
                    {"shape", dims.ToVector()},
                    {"median_ms", cost.microseconds / 1000},
                    {"gflops", cost.Rate(cost.operations)},
                    {"gb_per_s", cost.Rate(cost.bytes)},
                    {"percent_of_limit", cost.percent_of_limit()},
                    {"busy_threads", cost.busy_threads()}});
  }
  return Text(rows);
}

std::string TraceJson(const Profile& profile, std::span<const StepInfo> steps) {
  Json events = Json::array();
  for (const auto& run : profile) {
    if (run.empty()) continue;
    const auto add = [&](const std::string& name, auto start,
                         auto end) -> Json& {
      return events.emplace_back(
          Json{{"name", name},
               {"ph", "X"},
               {"pid", 1},
               {"tid", 1},
               {"ts", Microseconds(start - profile[0][0].start)},
               {"dur", Microseconds(end - start)}});
    };
    add("run", run.front().start, run.back().end);
    for (const StepSample& sample : run) {
      const StepInfo& step = steps[sample.step];
      add(step.type, sample.start, sample.end)["args"] = {
          {"inputs", step.inputs},
          {"outputs", step.outputs},
          {"shape", sample.dims.ToString()},
          {"operations", sample.operations},
          {"bytes", sample.bytes}};
    }
  }
  return Text({{"traceEvents", std::move(events)}}) + "\n";
}

}  // namespace oarlock::cli
