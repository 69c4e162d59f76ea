#include "python/bindings/callbacks.h"

#include <unistd.h>

#include <memory>

#include "oarlock/autodiff/expr_state.h"
#include "oarlock/platform/errors.h"
#include "python/bindings/without_gil.h"

namespace oarlock::python {
namespace {

struct Raised {
  std::shared_ptr<PyObject> exception;
};

[[noreturn]] void WaitForExit() {
  while (true) pause();
}

// While Python exits, it ends a daemon thread that takes the GIL by unwinding
// its stack. Through the library's own handlers, that would abort the process.
template <typename Call>
auto UnlessExiting(const Call& call) {
  try {
    return call();
  } catch (...) {
    WaitForExit();
  }
}

ErrorCode CodeOfRaised() {
  if (PyErr_ExceptionMatches(PyExc_Exception) == 0) {
    return ErrorCode::kCancelled;
  }
  // These are how a function refuses its arguments.
  for (PyObject* type :
       {PyExc_ValueError, PyExc_IndexError, PyExc_AssertionError}) {
    if (PyErr_ExceptionMatches(type) != 0) return ErrorCode::kInvalidArgument;
  }
  return ErrorCode::kExternal;
}

Error TakeRaised() {
  const ErrorCode code = CodeOfRaised();
  PyObject* type = nullptr;
  PyObject* value = nullptr;
  PyObject* traceback = nullptr;
  PyErr_Fetch(&type, &value, &traceback);
  PyErr_NormalizeException(&type, &value, &traceback);
  if (traceback != nullptr) PyException_SetTraceback(value, traceback);
  Py_XDECREF(type);
  Py_XDECREF(traceback);
  const Raised raised = {{value, [](PyObject* exception) {
                            const WithGil held;
                            Py_DECREF(exception);
                          }}};
  return Error(code, nb::repr(value).c_str())
      .Wrapping(std::make_exception_ptr(raised));
}

}  // namespace

WithGil::WithGil() {
  if (Py_IsInitialized() == 0 && !IsMainThread()) WaitForExit();
  state_ = UnlessExiting(PyGILState_Ensure);
}

nb::object Callback::operator()(const nb::tuple& arguments) const {
  // The function's calls on Tensors are eager, whoever has called it.
  const internal::TracerScope untraced(nullptr);
  PyObject* result = UnlessExiting(
      [&] { return PyObject_CallObject(function_.ptr(), arguments.ptr()); });
  if (result == nullptr) throw TakeRaised();
  return nb::steal(result);
}

bool RaiseAgain(const std::exception_ptr& original, nb::handle note) {
  if (!original) return false;
  try {
    std::rethrow_exception(original);
  } catch (const Raised& raised) {
    const nb::handle exception(raised.exception.get());
    // The note ends with the exception's own text, which need not be said
    // twice.
    exception.attr("add_note")(
        nb::str("in ") +
        note.attr("removesuffix")(nb::str(": ") + nb::repr(exception)));
    PyErr_SetObject(exception.type().ptr(), exception.ptr());
    return true;
  } catch (...) {
    return false;
  }
}

}  // namespace oarlock::python
