#ifndef OARLOCK_AUTODIFF_BACKWARD_H_
#define OARLOCK_AUTODIFF_BACKWARD_H_

#include <string>
#include <vector>

#include "oarlock/framework/program.h"

namespace oarlock {

// Names of variables.
struct ParamGrad {
  std::string param;
  std::string grad;
};

// Adds the operators that compute the gradient of `loss`, or of its sum if it
// has several elements. The gradient of "w" is "w@GRAD". Nothing passes back
// through a variable with `stop_gradient`.
//
// `parameters` are any float variables. By default they are the persistable
// ones that the loss depends on, except those with `stop_gradient`, batch
// norms' running statistics, and those that only decide shapes.
//
// The program is left as InferTypes() returns it or, if this throws, unchanged.
std::vector<ParamGrad> AppendBackward(
    Program* program, const std::string& loss,
    const std::vector<std::string>& parameters = {});

}  // namespace oarlock

#endif  // OARLOCK_AUTODIFF_BACKWARD_H_
