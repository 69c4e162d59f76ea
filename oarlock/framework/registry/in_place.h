// In Paddle, an output of a custom operator may be one of its inputs, updated
// in place. Here it is a new value, and its slot's comment names that input,
// for people and for the readers of Paddle's programs.

#ifndef OARLOCK_FRAMEWORK_REGISTRY_IN_PLACE_H_
#define OARLOCK_FRAMEWORK_REGISTRY_IN_PLACE_H_

#include <string>

#include "oarlock/framework/registry/op_schema.h"

namespace oarlock {

inline std::string InPlaceComment(const std::string& input) {
  return "Input " + input + ", updated.";
}

// The index of the input that `output` updates, or -1.
inline int UpdatedInput(const OpSchema& schema, const SlotSchema& output) {
  for (int i = 0; i < std::ssize(schema.inputs); ++i) {
    if (output.comment == InPlaceComment(schema.inputs[i].name)) return i;
  }
  return -1;
}

}  // namespace oarlock

#endif  // OARLOCK_FRAMEWORK_REGISTRY_IN_PLACE_H_
