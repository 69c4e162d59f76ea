#include <exception>
#include <string>
#include <string_view>

#include "oarlock/platform/errors.h"
#include "oarlock/platform/version.h"
#include "python/bindings/arrays.h"
#include "python/bindings/bindings.h"
#include "python/bindings/callbacks.h"

namespace oarlock::python {
namespace {

PyObject* ExceptionType(ErrorCode code) {
  switch (code) {
    case ErrorCode::kInvalidArgument:
    case ErrorCode::kNotFound:
    case ErrorCode::kOutOfRange:
    case ErrorCode::kAlreadyExists:
      return PyExc_ValueError;
    case ErrorCode::kResourceExhausted:
      return PyExc_MemoryError;
    case ErrorCode::kUnimplemented:
      return PyExc_NotImplementedError;
    default:
      return PyExc_RuntimeError;
  }
}

void Translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    // It may quote a file, which may hold any bytes.
    const std::string_view what = error.what();
    const nb::object message = nb::steal(PyUnicode_DecodeUTF8(
        what.data(), static_cast<Py_ssize_t>(what.size()), "backslashreplace"));
    if (RaiseAgain(error.original(), message)) return;
    if (error.cause()) {
      // OSError picks its subclass from the errno.
      PyErr_SetObject(PyExc_OSError,
                      nb::make_tuple(error.cause().value(), message).ptr());
    } else {
      PyErr_SetObject(ExceptionType(error.code()), message.ptr());
    }
  }
}

void Bind(nb::module_& module) {
  // What a daemon thread holds at exit is no leak.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(Translate);
  module.attr("version") =
      nb::str("{}.{}.{}")
          .format(OARLOCK_VERSION_MAJOR, OARLOCK_VERSION_MINOR,
                  OARLOCK_VERSION_PATCH);
  BindDeviceArray(module);
  BindPrograms(module);
  BindModels(module);
  BindOperators(module);
  BindCustomOps(module);
  BindTensors(module);
  BindEagerCalls(module);
  BindTrainers(module);
}

}  // namespace
}  // namespace oarlock::python

NB_MODULE(_core, module) { oarlock::python::Bind(module); }
