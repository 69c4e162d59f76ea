#ifndef OARLOCK_PASSES_MERGE_EQUAL_H_
#define OARLOCK_PASSES_MERGE_EQUAL_H_

#include "oarlock/framework/program.h"

namespace oarlock {

// Merges equal constants and operators. Returns whether it changed the program.
bool MergeEqual(Program* program, Place place);

}  // namespace oarlock

#endif  // OARLOCK_PASSES_MERGE_EQUAL_H_
