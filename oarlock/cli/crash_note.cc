#include "oarlock/cli/crash_note.h"

#include <unistd.h>

#include <array>
#include <csignal>

namespace oarlock::cli {
namespace {

// Not on the heap, which a faulty kernel may have overwritten.
std::array<char, 1024> note;
size_t note_size = 0;

void Say(std::string_view text) {
  [[maybe_unused]] const auto written =
      write(STDERR_FILENO, text.data(), text.size());
}

void OnCrash(int signal) {
  Say("oarlock: ");
  if (signal == SIGFPE) {
    Say("a division by zero");
  } else if (signal == SIGSEGV || signal == SIGBUS) {
    Say("an invalid memory access");
  } else {
    Say("an abort");
  }
  Say(" crashed ");
  Say({note.data(), note_size});
  Say("\n");
  _exit(1);
}

}  // namespace

void NoteInCaseOfCrash(std::string_view activity) {
  note_size = activity.copy(note.data(), note.size());
  for (const int signal : {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP}) {
    std::signal(signal, OnCrash);
  }
}

}  // namespace oarlock::cli
