#ifndef PYTHON_BINDINGS_ARITHMETIC_H_
#define PYTHON_BINDINGS_ARITHMETIC_H_

#include "python/bindings/bindings.h"

namespace oarlock::python {

// Python's operators on a Tensor.
const PyType_Slot* ArithmeticSlots();

}  // namespace oarlock::python

#endif  // PYTHON_BINDINGS_ARITHMETIC_H_
