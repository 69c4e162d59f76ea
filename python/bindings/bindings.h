// The parts of oarlock._core, which only the package itself uses.

#ifndef PYTHON_BINDINGS_BINDINGS_H_
#define PYTHON_BINDINGS_BINDINGS_H_

#include "nanobind/nanobind.h"

namespace oarlock::python {

namespace nb = ::nanobind;

void BindPrograms(nb::module_& module);
void BindModels(nb::module_& module);
void BindOperators(nb::module_& module);
void BindCustomOps(nb::module_& module);
void BindTensors(nb::module_& module);
void BindEagerCalls(nb::module_& module);
void BindTrainers(nb::module_& module);

}  // namespace oarlock::python

#endif  // PYTHON_BINDINGS_BINDINGS_H_
