// One use of an operator, in a form that is easy to vary.

#ifndef OARLOCK_TESTING_TRIAL_H_
#define OARLOCK_TESTING_TRIAL_H_

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "oarlock/framework/registry/registry.h"
#include "oarlock/testing/single_op.h"

namespace oarlock {

inline constexpr int kValueRanges = 3;

struct Trial {
  struct Input {
    // Whether its values are more likely positions than data.
    bool IsIndex() const {
      return !follows && kEveryIntegerType.contains(dtype);
    }
    bool IsOnHost() const {
      return slot->use == InputUse::kOnHost ||
             slot->use == InputUse::kDecidesShape;
    }

    const SlotSchema* slot;
    DDim dims;
    // Repeated as often as it takes. Without any, they are random.
    std::vector<Scalar> values = {};
    DataType dtype = DataType::kUndefined;
    // Whether its dtype is the kernel's.
    bool follows = false;
  };

  // The same every time.
  SingleOp WithValues() const;
  // Such as "softmax(X=float32[4, 5], axis=1)".
  std::string ToString() const;
  // Adds this trial to the error's message. `how` is such as ", on 3 threads".
  Error Blame(const Error& error, const std::string& how = "") const;

  std::shared_ptr<const OpInfo> op;
  // The dtype of the kernel under test.
  DataType dtype = DataType::kUndefined;
  std::vector<Input> inputs = {};
  AttributeMap attrs = {};
  std::vector<std::string> output_slots = {};
  // Whether axis 0 of each data input is cut into sequences.
  bool has_lod = false;
  // 0 is any sign, 1 positive, and 2 below one. Later ones suit more operators.
  int value_range = 0;
};

// A dtype that a program can choose: a type variable's, or a lone slot's.
struct DtypeChoice {
  Trial Apply(Trial trial, DataType dtype) const;

  DataTypeSet declared;
  bool picks_kernel = false;
  std::vector<std::string> slots = {};
  std::vector<std::string> attrs = {};
};

// The first picks the kernel.
std::vector<DtypeChoice> DtypeChoicesOf(const Trial& trial);

// What the shape rule throws, if it refuses the trial.
std::optional<Error> RefusalOf(const Trial& trial);

// Is told of each trial before its kernel runs, as that may crash.
using Announce = std::function<void(const Trial&)>;

// A CheckedRun() on one thread. While the kernel refuses the values, it moves
// `trial` on to the next range.
std::vector<Tensor> RunOnSuitableValues(Trial* trial, Place place);

}  // namespace oarlock

#endif  // OARLOCK_TESTING_TRIAL_H_
