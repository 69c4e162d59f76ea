// One use of an operator, as a test describes it.

#ifndef OARLOCK_TESTING_OP_CASE_H_
#define OARLOCK_TESTING_OP_CASE_H_

#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "oarlock/framework/registry/registry.h"
#include "oarlock/testing/single_op.h"

namespace oarlock {

struct Expectation {
  std::string slot;
  DataType dtype;
  DDim dims;
  std::function<void(const Tensor&)> check_elements;
  std::optional<LoD> lod = {};
};

struct OpCase {
  std::shared_ptr<const OpInfo> op;
  OpKernelType kernel;
  // Its outputs are the slots of `expectations`.
  SingleOp use = {};
  std::vector<Expectation> expectations = {};
  std::optional<std::string> error = {};
  std::mt19937 random{1};
  // Whether the case was written for another dtype than the kernel's.
  bool is_borrowed = false;
};

// Thrown while describing a borrowed case whose values the dtype cannot hold.
struct ValuesDoNotFit : std::exception {};

// Runs the case in every way that op_test.h lists, reporting to GoogleTest.
void RunOpCase(const OpCase& op_case);

// Whether a run of the case computes something on its kernel. Needs no device.
bool ExercisesKernel(const OpCase& op_case);

// "op_type place/dtype" for each kernel of these operators that no case runs.
std::vector<std::string> KernelsWithoutCases(
    const std::vector<std::shared_ptr<const OpInfo>>& ops);

}  // namespace oarlock

#endif  // OARLOCK_TESTING_OP_CASE_H_
