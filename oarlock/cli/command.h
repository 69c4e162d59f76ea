// What a subcommand is. Only main.cc sees the parser, which is slow to compile.

#ifndef OARLOCK_CLI_COMMAND_H_
#define OARLOCK_CLI_COMMAND_H_

#include <memory>
#include <optional>
#include <ostream>
#include <string>
#include <variant>
#include <vector>

namespace oarlock::cli {

struct Option {
  // "-i,--input", or for a positional argument, "PROGRAM".
  std::string names;
  // How the help shows its value, such as "NAME=FILE.npy".
  std::string value_name;
  std::string help;
  // A bool is a flag, a vector may repeat, and a plain string is required.
  std::variant<bool*, std::string*, std::optional<std::string>*,
               std::optional<int>*, std::optional<double>*,
               std::vector<std::string>*>
      target;
};

class Command {
 public:
  virtual ~Command() = default;

  // The targets are filled in before Run().
  virtual std::vector<Option> Options() = 0;
  // Throws to fail. What it writes is shown only if it succeeds.
  virtual void Run(std::ostream& out) = 0;
  // For a command that has run to its end with bad news: why it fails.
  virtual std::string Verdict() const { return ""; }
};

std::unique_ptr<Command> MakeBenchCommand();
std::unique_ptr<Command> MakeCheckCommand();
std::unique_ptr<Command> MakeCheckOpCommand();
std::unique_ptr<Command> MakeConvertCommand();
std::unique_ptr<Command> MakeInspectCommand();
std::unique_ptr<Command> MakeNewOpCommand();
std::unique_ptr<Command> MakeOpsCommand();
std::unique_ptr<Command> MakeRunCommand();

}  // namespace oarlock::cli

#endif  // OARLOCK_CLI_COMMAND_H_
