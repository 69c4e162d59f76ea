#ifndef OARLOCK_PASSES_FOLD_CONSTANTS_H_
#define OARLOCK_PASSES_FOLD_CONSTANTS_H_

#include "oarlock/framework/program.h"

namespace oarlock {

// Computes the operators whose results are known already. Returns whether it
// changed the program. Quantised weights can be left as they are, for the
// passes that look for them.
bool FoldConstants(Program* program, bool keeps_quantized_weights);

}  // namespace oarlock

#endif  // OARLOCK_PASSES_FOLD_CONSTANTS_H_
