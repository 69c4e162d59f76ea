// For tests of what inference makes of a few operators in a row.

#ifndef TESTS_OPERATORS_INFERENCE_HELPERS_H_
#define TESTS_OPERATORS_INFERENCE_HELPERS_H_

#include <string>
#include <utility>
#include <vector>

#include "oarlock/framework/program.h"

namespace oarlock {

// An operator whose Out is named `out`.
inline OpDesc Assign(const std::string& out, std::string type,
                     VariableNameMap inputs, AttributeMap attrs = {}) {
  return {
      std::move(type), std::move(inputs), {{"Out", {out}}}, std::move(attrs)};
}

// The shape that `ops` give "out", from a float32 input "x".
inline std::string InferredShape(const DDim& x, std::vector<OpDesc> ops) {
  Program program;
  program.main().vars = {{"x", DataType::kFloat32, x}};
  program.main().ops = std::move(ops);
  program.inputs = {"x"};
  return InferTypes(program).main().FindVar("out")->dims.ToString();
}

}  // namespace oarlock

#endif  // TESTS_OPERATORS_INFERENCE_HELPERS_H_
