#ifndef OARLOCK_FRAMEWORK_COMPILE_KERNEL_CHOICE_H_
#define OARLOCK_FRAMEWORK_COMPILE_KERNEL_CHOICE_H_

#include <string>

#include "oarlock/framework/ir/node.h"

namespace oarlock {

struct KernelChoice {
  // With the layout that the kernel gets, which is never kAnyLayout.
  OpKernelType key;
  const KernelInfo* kernel;
  std::string reason;
  bool is_fallback;
};

// Asks the operator for its expected kernel type on `call.place`, and finds the
// nearest kernel: the dtype must match; the place falls back to the CPU, the
// library to the plain one, and the layout to whichever there is. A call that
// the device's kernel does not support falls back to the CPU too.
KernelChoice ChooseKernel(const OpCall& call);

}  // namespace oarlock

#endif  // OARLOCK_FRAMEWORK_COMPILE_KERNEL_CHOICE_H_
