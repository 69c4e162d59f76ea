#ifndef PYTHON_BINDINGS_WITHOUT_GIL_H_
#define PYTHON_BINDINGS_WITHOUT_GIL_H_

#include <sys/syscall.h>
#include <unistd.h>

#include <optional>
#include <utility>

#include "nanobind/nanobind.h"
#include "oarlock/platform/cancellation.h"

namespace oarlock::python {

// glibc has gettid() only from 2.30 on.
inline bool IsMainThread() { return syscall(SYS_gettid) == getpid(); }

// Lets other Python threads run while it lives.
class WithoutGil {
 public:
  WithoutGil() = default;
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;

  ~WithoutGil() {
    try {
      PyEval_RestoreThread(state_);
    } catch (...) {
      // Python is exiting, and ends a daemon thread by unwinding its stack,
      // which from here would abort the process.
      while (true) pause();
    }
  }

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

// Calls `work` without the GIL, while Python's signal handlers still run. If
// one raises, as Ctrl-C's does, the work is cancelled and that is thrown.
template <typename Work>
void RunInterruptibly(const Work& work) {
  std::optional<nanobind::python_error> raised;
  try {
    const WithoutGil released;
    const CancellationScope scope([&raised] {
      // Handlers run only on the main thread.
      if (!IsMainThread()) return false;
      const nanobind::gil_scoped_acquire acquired;
      if (PyErr_CheckSignals() != 0) raised.emplace();
      return raised.has_value();
    });
    work();
  } catch (...) {
    if (!raised) throw;
  }
  if (raised) throw nanobind::python_error(*std::move(raised));
}

}  // namespace oarlock::python

#endif  // PYTHON_BINDINGS_WITHOUT_GIL_H_
