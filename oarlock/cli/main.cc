#include <algorithm>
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
#include "absl/strings/str_cat.h"
#include "oarlock/cli/command.h"
#include "oarlock/formats/files/quoting.h"
#include "oarlock/framework/plugin.h"
#include "oarlock/platform/text.h"
#include "oarlock/platform/version.h"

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
    {"check", "Compare programs with their expected outputs", MakeCheckCommand},
    {"convert", "Save a program in another format", MakeConvertCommand},
    {"new-op", "Start a project for a new operator", MakeNewOpCommand},
    {"check-op", "Test an operator from its schema", MakeCheckOpCommand},
});

void AddOption(const Option& option, CLI::App* app) {
  std::visit(
      [&]<typename T>(T* target) {
        if constexpr (std::is_same_v<T, bool>) {
          app->add_flag(option.names, *target, option.help);
        } else {
          const bool is_positional = !option.names.starts_with('-');
          const bool is_list = std::is_same_v<T, std::vector<std::string>>;
          app->add_option(option.names, *target, option.help)
              ->type_name(option.value_name)
              ->required(std::is_same_v<T, std::string> ||
                         (is_positional && is_list))
              // Without this, a repeated option would take positional
              // arguments.
              ->allow_extra_args(is_positional && is_list);
        }
      },
      option.target);
}

Option PluginOption(std::vector<std::string>* paths) {
  return {"--plugin", "FILE",
          "Load a library of operators, or a C++ file of them, first", paths};
}

int Fail(std::string_view message, int status) {
  std::cerr << "oarlock: " << formats::Printable(message) << '\n';
  return status;
}

int Main(int argc, char** argv) {
  CLI::App app("Runs tensor programs, and helps to write their operators.",
               "oarlock");
  app.set_version_flag(
      "--version",
      absl::StrCat("oarlock ", OARLOCK_VERSION_MAJOR, ".",
                   OARLOCK_VERSION_MINOR, ".", OARLOCK_VERSION_PATCH));
  app.require_subcommand(0, 1);
  std::map<const CLI::App*, std::unique_ptr<Command>> commands;
  // Those before the command's name, and those after it.
  std::array<std::vector<std::string>, 2> plugins;
  AddOption(PluginOption(&plugins[0]), &app);
  for (const CommandEntry& entry : kCommands) {
    CLI::App* parser = app.add_subcommand(entry.name, entry.summary);
    commands[parser] = entry.make();
    for (const Option& option : commands[parser]->Options()) {
      AddOption(option, parser);
    }
    AddOption(PluginOption(&plugins[1]), parser);
  }
  std::vector<std::string> names;
  for (const CommandEntry& entry : kCommands) names.emplace_back(entry.name);
  if (argc > 1 && argv[1][0] != '-' &&
      std::ranges::count(names, argv[1]) == 0) {
    return Fail(absl::StrCat("unknown command '", argv[1], "'",
                             DidYouMean(argv[1], names)),
                kUsageError);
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

  for (const std::vector<std::string>& paths : plugins) {
    for (const std::string& path : paths) {
      try {
        LoadOpLibrary(path);
      } catch (const CompilerError& error) {
        std::cerr << error.output();
        return Fail("plugin " + path + " does not compile", kFailure);
      }
    }
  }
  Command& command = *commands.at(app.get_subcommands().front());
  std::ostringstream out;
  command.Run(out);
  std::cout << out.view() << std::flush;
  if (!std::cout) return Fail("cannot write to standard output", kFailure);
  return command.Verdict().empty() ? 0 : Fail(command.Verdict(), kFailure);
}

}  // namespace
}  // namespace oarlock::cli

int main(int argc, char** argv) {
  namespace cli = oarlock::cli;
  // Past a limit on file size, a write then fails and can be undone.
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    return cli::Main(argc, argv);
  } catch (const std::bad_alloc&) {
    return cli::Fail("out of memory", cli::kFailure);
  } catch (const std::exception& error) {
    return cli::Fail(error.what(), cli::kFailure);
  }
}
