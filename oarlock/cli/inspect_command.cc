#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "oarlock/cli/command.h"
#include "oarlock/cli/program_options.h"
#include "oarlock/cli/table.h"
#include "oarlock/formats/files/quoting.h"
#include "oarlock/formats/io.h"
#include "oarlock/formats/text/text_program.h"
#include "oarlock/framework/compile/optimization.h"

namespace oarlock::cli {
namespace {

std::string NamesText(const std::vector<std::string>& names) {
  return absl::StrJoin(names, ", ",
                       [](std::string* out, const std::string& name) {
                         *out += formats::NameText(name);
                       });
}

// As comments, so that the whole output is still a program.
void PrintSteps(const std::vector<StepInfo>& steps, std::ostream& out) {
  Table table = {{"Step", "Kernel", "Why"}};
  for (const StepInfo& step : steps) {
    table.push_back({absl::StrFormat("%s = %s(%s)", NamesText(step.outputs),
                                     step.type, NamesText(step.inputs)),
                     absl::StrFormat("%s", absl::FormatStreamed(step.kernel)),
                     step.reason});
  }
  PrintTable(table, "# ", out << '\n');
}

class InspectCommand : public Command {
 public:
  std::vector<Option> Options() override {
    return options_.ForCompiling(
        {{"--kernels", "", "Also show each step's kernel, and why", &kernels_},
         {"--optimized", "",
          "Print it after the passes, and say which changed it", &optimized_}});
  }

  void Run(std::ostream& out) override {
    const Program program = options_.Load();
    if (optimized_) {
      std::vector<PassReport> reports;
      out << formats::PrintShortText(OptimizedProgram(
                 program, options_.ToExecutorOptions(), &reports))
          << '\n'
          << ReportsText(reports);
    } else {
      out << formats::PrintShortText(InferTypes(program));
    }
    // Otherwise --place and --no-optimize would show no effect.
    if (kernels_ || (!optimized_ && (options_.place || options_.no_optimize))) {
      PrintSteps(options_.MakeExecutor().Explain(program), out);
    }
  }

 private:
  ProgramOptions options_;
  bool kernels_ = false;
  bool optimized_ = false;
};

}  // namespace

std::unique_ptr<Command> MakeInspectCommand() {
  return std::make_unique<InspectCommand>();
}

}  // namespace oarlock::cli
