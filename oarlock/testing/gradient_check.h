#ifndef OARLOCK_TESTING_GRADIENT_CHECK_H_
#define OARLOCK_TESTING_GRADIENT_CHECK_H_

#include "oarlock/testing/single_op.h"

namespace oarlock {

// Throws unless the gradient of a weighted sum of the results agrees with
// finite differences, and is the same with sizes unknown and in eager mode. In
// float64 it checks second derivatives too, if there are grad makers for them.
//
// Returns false if it cannot tell: for a use that the kernel refuses, or the
// grad maker as Unimplemented, and for inputs or results that are not float32
// or float64, are not finite, are very large or many, or differ from run to
// run.
bool CheckGradients(const SingleOp& use);

}  // namespace oarlock

#endif  // OARLOCK_TESTING_GRADIENT_CHECK_H_
