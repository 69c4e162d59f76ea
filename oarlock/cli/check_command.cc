#include <algorithm>
#include <cmath>
#include <filesystem>
#include <limits>
#include <map>
#include <ostream>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "oarlock/cli/command.h"
#include "oarlock/cli/feeds.h"
#include "oarlock/cli/program_options.h"
#include "oarlock/cli/table.h"
#include "oarlock/formats/files/paths.h"
#include "oarlock/formats/files/quoting.h"
#include "oarlock/formats/io.h"
#include "oarlock/formats/tensor_files/npy.h"

namespace oarlock::cli {

namespace {

namespace fs = std::filesystem;

constexpr double kDefaultTolerance = 1e-4;

// The tensor files of a folder, with extensions in any letter case.
class TensorFiles {
 public:
  explicit TensorFiles(const fs::path& folder) {
    for (const fs::path& path : formats::FilesIn(folder)) {
      by_name_[path.stem().string() + formats::ExtensionOf(path)] = path;
    }
  }

  // These return an empty path if there is no such file.
  fs::path Input(size_t index) const { return Find({"input"}, index); }
  fs::path Expected(size_t index) const {
    return Find({"expected", "crosscheck", "output"}, index);
  }

 private:
  fs::path Find(std::initializer_list<const char*> stems, size_t index) const {
    for (const char* stem : stems) {
      for (const char* extension : {".npy", ".pb"}) {
        const auto file =
            by_name_.find(absl::StrCat(stem, "_", index, extension));
        if (file != by_name_.end()) return file->second;
      }
    }
    return {};
  }

  std::map<std::string, fs::path> by_name_;
};

// The folders that hold expected outputs.
std::set<fs::path> DataSets(const fs::path& folder) {
  std::set<fs::path> sets;
  if (!TensorFiles(folder).Expected(0).empty()) sets.insert(folder);
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (entry.path().filename().string().starts_with("test_data_set_")) {
      sets.insert(entry.path());
    }
  }
  return sets;
}

// Relative to the larger of 1 and the expected magnitude. Integers, NaN and the
// infinities are either equal or infinitely far.
double Difference(const Scalar& actual, const Scalar& expected) {
  if (actual == expected) return 0;
  const auto wanted = expected.To<double>();
  const double difference =
      std::abs(actual.To<double>() - wanted) / std::max(1.0, std::abs(wanted));
  return expected.dtype() == DataType::kFloat64 && !std::isnan(difference)
             ? difference
             : std::numeric_limits<double>::infinity();
}

struct Worst {
  void Compare(const Tensor& actual, const Tensor& expected,
               const std::string& output) {
    const bool is_narrowed = expected.dtype() == DataType::kFloat32 &&
                             formats::kTypesNumPyLacks.contains(actual.dtype());
    OARLOCK_ENFORCE(
        actual.dims() == expected.dims() &&
            (actual.dtype() == expected.dtype() || is_narrowed),
        errors::InvalidArgument("%s is %s%s, but should be %s%s", output,
                                actual.dtype(), actual.dims(), expected.dtype(),
                                expected.dims()));
    for (int64_t i = 0; i < actual.numel(); ++i) {
      const double next = Difference(actual.at(i), expected.at(i));
      if (next <= difference) continue;
      difference = next;
      where = absl::StrCat(", in element ", i, " of ", output, ": ",
                           actual.at(i).ToString(), " against ",
                           expected.at(i).ToString());
    }
  }

  double difference = 0;
  std::string where;
};

class CheckCommand : public Command {
 public:
  std::vector<Option> Options() override {
    return options_.ForExecutor(
        {{"DIR", "",
          "A folder with a program, its inputs and its expected outputs",
          &folders_},
         options_.Threads(),
         {"--tolerance", "X",
          "The largest difference that passes; 1e-4 by default", &tolerance_}});
  }

  void Run(std::ostream& out) override {
    OARLOCK_ENFORCE_GE(
        tolerance_.value_or(0), 0.0,
        errors::InvalidArgument("--tolerance cannot be %s", *tolerance_));
    Table table;
    for (const std::string& folder : folders_) {
      std::pair<std::string, std::string> outcome;
      try {
        outcome = Check(folder);
      } catch (const std::exception& error) {
        outcome = {"FAIL", error.what()};
      }
      failures_ += outcome.first == "FAIL" ? 1 : 0;
      skips_ += outcome.first == "skip" ? 1 : 0;
      table.push_back({outcome.first, formats::Printable(folder),
                       formats::Printable(outcome.second)});
    }
    PrintTable(table, "", out);
  }

  std::string Verdict() const override {
    if (skips_ == std::ssize(folders_)) return "there was nothing to compare";
    return failures_ == 0
               ? ""
               : absl::StrCat(failures_, " of ", folders_.size(), " failed");
  }

 private:
  // The verdict and the reason.
  std::pair<std::string, std::string> Check(const fs::path& folder) const {
    const Program program = LoadProgram(folder);
    const CompiledProgram compiled = options_.MakeExecutor().Compile(program);
    const std::set<fs::path> sets = DataSets(
        fs::is_directory(folder) ? folder : fs::absolute(folder).parent_path());
    if (sets.empty()) {
      return {"skip",
              "it compiles, but there is no expected_0.npy or test_data_set_0"};
    }

    Worst worst;
    for (const fs::path& set : sets) {
      const TensorFiles files(set);
      Scope feeds;
      for (size_t i = 0; i < program.inputs.size(); ++i) {
        const fs::path path = files.Input(i);
        OARLOCK_ENFORCE(
            !path.empty(),
            errors::NotFound("there is no input_%d in %s", i, set.string()));
        ReadFeed(compiled.inputs()[i], path, &feeds);
      }
      size_t next = program.inputs.size();
      for (const VarDesc& input : compiled.optional_inputs()) {
        const fs::path path = files.Input(next++);
        if (!path.empty()) ReadFeed(input, path, &feeds);
      }
      const std::vector<Tensor> outputs = compiled.Run(feeds);
      OARLOCK_ENFORCE(
          files.Expected(outputs.size()).empty(),
          errors::InvalidArgument("more than its %d outputs are expected",
                                  outputs.size()));
      for (size_t i = 0; i < outputs.size(); ++i) {
        const fs::path path = files.Expected(i);
        OARLOCK_ENFORCE(
            !path.empty(),
            errors::NotFound("nothing is expected of output %d in %s", i,
                             set.string()));
        worst.Compare(outputs[i], ReadTensor(path), absl::StrCat("output ", i));
      }
    }
    const bool passes =
        worst.difference <= tolerance_.value_or(kDefaultTolerance);
    return {passes ? "ok" : "FAIL",
            absl::StrFormat("worst difference %.2g%s", worst.difference,
                            passes ? "" : worst.where)};
  }

  ProgramOptions options_;
  std::vector<std::string> folders_;
  std::optional<double> tolerance_;
  int failures_ = 0;
  int skips_ = 0;
};

}  // namespace

std::unique_ptr<Command> MakeCheckCommand() {
  return std::make_unique<CheckCommand>();
}

}  // namespace oarlock::cli
