// Runs the `oarlock` command as a user's shell does.

#ifndef TESTS_SUPPORT_COMMAND_H_
#define TESTS_SUPPORT_COMMAND_H_

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/wait.h>

#include <cstdlib>
#include <string>

#include "tests/support/files.h"

namespace oarlock {

// The library that tests/plugins/NAME_plugin.cc is built into.
inline std::string PluginPath(const std::string& name) {
  return OARLOCK_PLUGIN_DIR "/lib" + name + "_plugin.so";
}

inline std::string WithPlugin(const std::string& name) {
  return " --plugin '" + PluginPath(name) + "'";
}

struct Outcome {
  int status;
  std::string out;
  std::string err;
};

class CommandTest : public testing::Test {
 protected:
  // In `folder`. `setup` is a shell command to run first.
  Outcome Run(const std::string& arguments,
              const std::string& setup = "true") const {
    const ScratchFolder streams;
    const std::string line = "cd '" + folder.path().string() + "' && " + setup +
                             " && '" OARLOCK_BIN "' " + arguments + " >'" +
                             (streams / "out").string() + "' 2>'" +
                             (streams / "err").string() + "'";
    // NOLINTNEXTLINE(bugprone-command-processor): the shell is the point.
    const int status = std::system(line.c_str());
    return {WEXITSTATUS(status), ReadFile(streams / "out"),
            ReadFile(streams / "err")};
  }

  // What a command that must succeed prints.
  std::string Output(const std::string& arguments) const {
    const Outcome outcome = Run(arguments);
    EXPECT_EQ(outcome.status, 0) << arguments << '\n' << outcome.err;
    return outcome.out;
  }

  // The message of a command that must fail, printing and changing nothing.
  std::string Refusal(const std::string& arguments,
                      const std::string& setup = "true") const {
    const auto before = folder.Contents();
    const Outcome outcome = Run(arguments, setup);
    EXPECT_THAT(outcome.status, testing::AnyOf(1, 2)) << arguments;
    EXPECT_EQ(outcome.out, "");
    EXPECT_TRUE(folder.Contents() == before) << arguments << " changed files";
    return outcome.err;
  }

  ScratchFolder folder;
};

}  // namespace oarlock

#endif  // TESTS_SUPPORT_COMMAND_H_
