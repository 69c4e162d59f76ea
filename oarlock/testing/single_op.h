// Programs of one operator, for testing it.

#ifndef OARLOCK_TESTING_SINGLE_OP_H_
#define OARLOCK_TESTING_SINGLE_OP_H_

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "oarlock/framework/program.h"

namespace oarlock {

enum class InputMode : uint8_t {
  kFed,
  // Declared with only their ranks known.
  kFedWithUnknownDims,
  kConstant,
};

struct SingleOp {
  // Its feeds are Feeds(mode), and its outputs follow `output_slots`.
  Program ToProgram(InputMode mode) const;
  std::vector<Tensor> Feeds(InputMode mode) const;

  std::string type = {};
  std::vector<std::pair<std::string, Tensor>> inputs = {};
  AttributeMap attrs = {};
  // Once for each tensor. The operator's other required outputs go unread.
  std::vector<std::string> output_slots = {};
};

// The largest difference that a kernel in `dtype` may be from the true result,
// relative to the larger of 1 and that result's magnitude.
double Tolerance(DataType dtype);

inline constexpr DataTypeSet kUnsignedTypes =
    kWideUnsignedTypes | kTypes<uint4, uint8_t>;

// Whether `actual`, of `dtype`, is within `tolerance` of `expected`. NaN is
// near only NaN, and an infinity only what rounds to it.
bool IsNear(const Scalar& actual, const Scalar& expected, DataType dtype,
            double tolerance);

}  // namespace oarlock

#endif  // OARLOCK_TESTING_SINGLE_OP_H_
