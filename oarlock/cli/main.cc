#include <array>
#include <csignal>
#include <exception>
#include <iostream>
#include <map>
#include <new>
#include <sstream>

#include "CLI/App.hpp"
#include "CLI/Config.hpp"
#include "CLI/Formatter.hpp"
#include "glog/logging.h"
#include "oarlock/cli/command.h"
#include "oarlock/formats/quoting.h"

namespace oarlock::cli {
namespace {

constexpr int kFailure = 1;
constexpr int kUsageError = 2;

struct CommandEntry {
  const char* name;
  const char* summary;
  std::unique_ptr<Command> (*make)();
};

constexpr auto kCommands = std::to_array<CommandEntry>({
    {"run", "Run a program and print its outputs", MakeRunCommand},
    {"inspect", "Print a program with its inferred types", MakeInspectCommand},
    {"ops", "List the operators, or describe one", MakeOpsCommand},
    {"bench", "Time a program from feed to fetch", MakeBenchCommand},
    {"convert", "Save a program in another format", MakeConvertCommand},
});

void AddOption(const Option& option, CLI::App* app) {
  std::visit(
      [&]<typename T>(T* target) {
        if constexpr (std::is_same_v<T, bool>) {
          app->add_flag(option.names, *target, option.help);
        } else {
          app->add_option(option.names, *target, option.help)
              ->type_name(option.value_name)
              ->required(std::is_same_v<T, std::string>)
              // Or a repeated option would swallow the positional arguments.
              ->allow_extra_args(false);
        }
      },
      option.target);
}

// Warnings go to stderr as plain lines, and no log files are written.
void SetUpLogging() {
  FLAGS_logtostderr = true;
  FLAGS_log_prefix = false;
  google::InitGoogleLogging("oarlock");
}

int Fail(std::string_view message, int status) {
  std::cerr << "oarlock: " << formats::Printable(message) << '\n';
  return status;
}

int Main(int argc, char** argv) {
  CLI::App app("Runs, inspects and converts tensor programs.", "oarlock");
  app.set_version_flag("--version", "oarlock " OARLOCK_VERSION);
  app.require_subcommand(0, 1);
  std::map<const CLI::App*, std::unique_ptr<Command>> commands;
  for (const CommandEntry& entry : kCommands) {
    CLI::App* parser = app.add_subcommand(entry.name, entry.summary);
    commands[parser] = entry.make();
    for (const Option& option : commands[parser]->Options()) {
      AddOption(option, parser);
    }
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    return Fail(std::string(error.what()) + "; see --help", kUsageError);
  }
  if (app.get_subcommands().empty()) {
    std::cerr << app.help();
    return kUsageError;
  }

  std::ostringstream out;
  commands.at(app.get_subcommands().front())->Run(out);
  std::cout << out.view() << std::flush;
  return std::cout ? 0 : Fail("cannot write to standard output", kFailure);
}

}  // namespace
}  // namespace oarlock::cli

int main(int argc, char** argv) {
  namespace cli = oarlock::cli;
  // Past a limit on file size, a write then fails and can be undone.
  std::signal(SIGXFSZ, SIG_IGN);
  cli::SetUpLogging();
  try {
    return cli::Main(argc, argv);
  } catch (const std::bad_alloc&) {
    return cli::Fail("out of memory", cli::kFailure);
  } catch (const std::exception& error) {
    return cli::Fail(error.what(), cli::kFailure);
  }
}
