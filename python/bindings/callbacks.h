// Calls from the library back into Python.

#ifndef PYTHON_BINDINGS_CALLBACKS_H_
#define PYTHON_BINDINGS_CALLBACKS_H_

#include <exception>

#include "python/bindings/bindings.h"

namespace oarlock::python {

// Holds the GIL, on any thread. A daemon thread that asks for it while Python
// exits waits here for the process to end.
class WithGil {
 public:
  WithGil();
  WithGil(const WithGil&) = delete;
  WithGil& operator=(const WithGil&) = delete;
  ~WithGil() { PyGILState_Release(state_); }

 private:
  PyGILState_STATE state_ = PyGILState_LOCKED;
};

// A Python function that the registry keeps. Like a plugin's code, it is never
// released, so its copies can come and go without the GIL.
class Callback {
 public:
  // None gives an empty one.
  explicit Callback(nb::handle function)
      : function_(function.is_none() ? nb::handle() : function.inc_ref()) {}

  explicit operator bool() const { return function_.is_valid(); }

  // Needs the GIL. What the function raises is thrown as an Error that wraps
  // it.
  nb::object operator()(const nb::tuple& arguments) const;

 private:
  nb::handle function_;
};

// If `original` came from a Callback, raises it again in Python, with `note`
// added, and returns true.
bool RaiseAgain(const std::exception_ptr& original, nb::handle note);

}  // namespace oarlock::python

#endif  // PYTHON_BINDINGS_CALLBACKS_H_
