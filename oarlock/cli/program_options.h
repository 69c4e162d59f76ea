// The options that the commands which compile a program share.

#ifndef OARLOCK_CLI_PROGRAM_OPTIONS_H_
#define OARLOCK_CLI_PROGRAM_OPTIONS_H_

#include <optional>
#include <string>
#include <vector>

#include "oarlock/cli/command.h"
#include "oarlock/framework/executor.h"

namespace oarlock::cli {

struct ProgramOptions {
  // --place and --no-optimize, followed by `others`.
  std::vector<Option> ForExecutor(const std::vector<Option>& others);
  Option Threads();
  // Adds PROGRAM, --weights and --fetch.
  std::vector<Option> ForCompiling(const std::vector<Option>& others);
  // Adds --input and --threads.
  std::vector<Option> ForRunning(std::vector<Option> others);

  Program Load() const;
  ExecutorOptions ToExecutorOptions() const;
  Executor MakeExecutor() const { return Executor(ToExecutorOptions()); }
  // Throws if running `program` would show nothing.
  CompiledProgram Compile(const Program& program) const;

  std::string path;
  std::optional<std::string> weights;
  std::vector<std::string> fetches;
  std::optional<std::string> place;
  bool no_optimize = false;
  bool tf32 = false;
  std::optional<std::string> cuda_graphs;
  std::vector<std::string> inputs;
  std::optional<int> threads;
};

}  // namespace oarlock::cli

#endif  // OARLOCK_CLI_PROGRAM_OPTIONS_H_
