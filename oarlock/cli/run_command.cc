#include <filesystem>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "oarlock/cli/command.h"
#include "oarlock/cli/feeds.h"
#include "oarlock/cli/program_options.h"
#include "oarlock/formats/files/paths.h"
#include "oarlock/formats/files/quoting.h"
#include "oarlock/formats/files/staged_files.h"
#include "oarlock/formats/io.h"
#include "oarlock/formats/tensor_files/npy.h"

namespace oarlock::cli {
namespace {

std::string OutputFileName(size_t index) {
  return absl::StrCat("output_", index, ".npy");
}

// Removes the files left by an earlier run that had more outputs.
void RemoveOutputsFrom(size_t first, const std::filesystem::path& folder,
                       formats::StagedFiles* files) {
  for (const std::filesystem::path& path : formats::FilesIn(folder)) {
    const std::string name = path.filename();
    // It may also be one that a killed run has set aside.
    const std::string stem = name.substr(0, name.find('.'));
    size_t index = 0;
    if (!absl::SimpleAtoi(absl::StripPrefix(stem, "output_"), &index) ||
        index < first) {
      continue;
    }
    const std::filesystem::path output = folder / OutputFileName(index);
    if (name == output.filename() ||
        name.starts_with(formats::StagedFiles::WaitingPath(output, "")
                             .filename()
                             .native())) {
      files->Remove(output);
    }
  }
}

void WriteOutputs(const std::vector<Tensor>& outputs,
                  const std::filesystem::path& folder) {
  OARLOCK_ENFORCE(!folder.empty(),
                  errors::InvalidArgument("-o needs a folder's name"));
  formats::StagedFiles files;
  for (size_t i = 0; i < outputs.size(); ++i) {
    formats::StageNpy(outputs[i], folder / OutputFileName(i), &files);
  }
  RemoveOutputsFrom(outputs.size(), folder, &files);
  files.Commit();
}

class RunCommand : public Command {
 public:
  std::vector<Option> Options() override {
    return options_.ForRunning(
        {{"-o,--output", "DIR", "Write DIR/output_0.npy and so on", &folder_}});
  }

  void Run(std::ostream& out) override {
    const Program program = options_.Load();
    const CompiledProgram compiled = options_.Compile(program);
    const std::vector<Tensor> outputs =
        compiled.Run(ReadFeeds(program, options_.inputs));
    for (size_t i = 0; i < outputs.size(); ++i) {
      out << formats::NameText(program.outputs[i]) << ": " << outputs[i]
          << '\n';
    }
    if (folder_) WriteOutputs(outputs, *folder_);
  }

 private:
  ProgramOptions options_;
  std::optional<std::string> folder_;
};

}  // namespace

std::unique_ptr<Command> MakeRunCommand() {
  return std::make_unique<RunCommand>();
}

}  // namespace oarlock::cli
