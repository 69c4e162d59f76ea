#include "oarlock/testing/crash_reporter.h"

#include <unistd.h>

#include <array>
#include <csignal>
#include <mutex>

#include "oarlock/platform/tables_mutex.h"

namespace oarlock {
namespace {

constexpr std::array kCrashSignals = {SIGABRT, SIGBUS,  SIGFPE,
                                      SIGILL,  SIGSEGV, SIGTRAP};

// TablesMutex() guards these.
int reporter_count = 0;
std::array<struct sigaction, kCrashSignals.size()> earlier_actions;

// Not on the heap, which a faulty kernel may have overwritten.
std::array<char, 1024> crash_note;
size_t crash_note_size = 0;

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
  Say({crash_note.data(), crash_note_size});
  Say("\n");
  _exit(1);
}

}  // namespace

CrashReporter::CrashReporter() {
  const std::scoped_lock lock(TablesMutex());
  if (reporter_count++ > 0) return;
  struct sigaction action = {};
  action.sa_handler = OnCrash;
  for (size_t i = 0; i < kCrashSignals.size(); ++i) {
    sigaction(kCrashSignals[i], &action, &earlier_actions[i]);
  }
}

CrashReporter::~CrashReporter() {
  const std::scoped_lock lock(TablesMutex());
  if (--reporter_count > 0) return;
  for (size_t i = 0; i < kCrashSignals.size(); ++i) {
    sigaction(kCrashSignals[i], &earlier_actions[i], nullptr);
  }
}

void CrashReporter::Note(std::string_view activity) {
  const std::scoped_lock lock(TablesMutex());
  crash_note_size = activity.copy(crash_note.data(), crash_note.size());
}

}  // namespace oarlock
