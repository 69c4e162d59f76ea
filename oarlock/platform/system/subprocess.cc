#include "oarlock/platform/system/subprocess.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include <array>

#include "oarlock/platform/errors.h"
#include "oarlock/platform/system/descriptor.h"

namespace oarlock {

Finished RunSubprocess(std::vector<std::string> command) {
  const auto failure = [&](std::error_code cause) {
    return errors::Unavailable("cannot run %s: %s", command[0],
                               cause.message());
  };
  std::array<int, 2> ends = {};
  OARLOCK_ENFORCE(pipe2(ends.data(), O_CLOEXEC) == 0,
                  failure(LastSystemError()));
  const Descriptor reading(ends[0]);
  pid_t child = 0;
  {
    const Descriptor writing(ends[1]);
    std::vector<char*> arguments(command.size() + 1);
    for (size_t i = 0; i < command.size(); ++i) {
      arguments[i] = command[i].data();
    }
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, writing.get(), STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, writing.get(), STDERR_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null",
                                     O_RDONLY, 0);
    const int status = posix_spawnp(&child, arguments[0], &actions, nullptr,
                                    arguments.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    OARLOCK_ENFORCE(status == 0, failure({status, std::generic_category()}));
  }
  std::string output;
  std::string buffer(1 << 16, '\0');
  while (true) {
    const ssize_t count =
        TEMP_FAILURE_RETRY(read(reading.get(), buffer.data(), buffer.size()));
    if (count <= 0) break;
    output.append(buffer, 0, count);
  }
  // It stays 0 in a process that ignores SIGCHLD, and so learns no status.
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
  return {status == 0, std::move(output)};
}

}  // namespace oarlock
