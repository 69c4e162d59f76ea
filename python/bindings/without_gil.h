#ifndef PYTHON_BINDINGS_WITHOUT_GIL_H_
#define PYTHON_BINDINGS_WITHOUT_GIL_H_

#include <unistd.h>

#include "nanobind/nanobind.h"

namespace oarlock::python {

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

}  // namespace oarlock::python

#endif  // PYTHON_BINDINGS_WITHOUT_GIL_H_
