#ifndef OARLOCK_TESTING_BASELINE_H_
#define OARLOCK_TESTING_BASELINE_H_

#include <vector>

#include "oarlock/testing/trial.h"

namespace oarlock {

// The results of a trial with its inputs fed, on one thread. Each check
// computes them in another way, and throws at the first difference.
//
// Integers must be equal. Floats may be four tolerances apart, relative to the
// largest of 1, the element and its tensor's median magnitude.
class Baseline {
 public:
  // Throws as RunOnSuitableValues() does.
  Baseline(Trial trial, Place place);

  void CheckInference() const;
  void CheckAsConstants() const;
  // Compiles for unknown sizes, and runs on the sizes of `earlier` first.
  void CheckAfter(const Trial& earlier) const;
  // `look_for_races` repeats the run, since a race seldom shows at once.
  void CheckOnThreads(bool look_for_races) const;
  // Runs the same input values in a wider dtype.
  void CheckAgainstWider(DataType dtype) const;
  // For a composite: its kernel, or its replacement, against its definition.
  void CheckAgainstDefinition() const;
  // Optimises its definition, which must be matched and give the same results.
  void CheckIsMatched() const;
  // For a random operator, it checks only that it runs on the device.
  void CheckOn(Place device) const;

 private:
  // `may_step` excuses one element well inside a large output: at the edge of a
  // function such as floor(), a rounding error is a whole step. The tolerance
  // is no less than that of `at_best`.
  void CheckAgree(const std::vector<Tensor>& actual,
                  const std::vector<Tensor>& expected, bool may_step = false,
                  DataType at_best = DataType::kInt64) const;

  Trial trial_;
  std::vector<Tensor> outputs_;
  SingleOp use_;
};

}  // namespace oarlock

#endif  // OARLOCK_TESTING_BASELINE_H_
