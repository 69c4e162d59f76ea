// Helpers for CPython's type slots. Python calls a slot much faster than a
// bound method, which matters in a small eager call.

#ifndef PYTHON_BINDINGS_SLOTS_H_
#define PYTHON_BINDINGS_SLOTS_H_

#include <exception>

#include "python/bindings/bindings.h"

namespace oarlock::python {

// Returns the object from `make`, or null with its exception set in Python.
template <typename Function>
PyObject* ResultForSlot(const Function& make) {
  try {
    return make().release().ptr();
  } catch (const std::exception&) {
    // Only a bound function has its exceptions translated.
    const auto rethrow = [] { throw; };
    return PyObject_CallNoArgs(nb::cpp_function(rethrow).ptr());
  }
}

template <typename Function>
PyType_Slot SlotOf(int id, Function* function) {
  return {id, reinterpret_cast<void*>(function)};
}

}  // namespace oarlock::python

#endif  // PYTHON_BINDINGS_SLOTS_H_
