#ifndef OARLOCK_CLI_CRASH_NOTE_H_
#define OARLOCK_CLI_CRASH_NOTE_H_

#include <string_view>

namespace oarlock::cli {

// From now on, a crash prints its cause and `activity` to stderr, and exits
// with status 1. For commands that run a user's code on inputs of their own.
void NoteInCaseOfCrash(std::string_view activity);

}  // namespace oarlock::cli

#endif  // OARLOCK_CLI_CRASH_NOTE_H_
