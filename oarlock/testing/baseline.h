#ifndef OARLOCK_TESTING_BASELINE_H_
#define OARLOCK_TESTING_BASELINE_H_

#include <vector>

#include "oarlock/testing/trial.h"

namespace oarlock {

// What a trial gives when it is fed, on one thread. Each check works that out
// in another way, and throws, naming the first difference, unless they agree.
//
// Integers agree if they are equal. Floats may be four tolerances apart,
// relative to the largest of 1, the element and its tensor's median magnitude.
class Baseline {
 public:
  // Throws as RunOnSuitableValues() does.
  Baseline(Trial trial, Place place);

  void CheckInference() const;
  void CheckAsConstants() const;
  // Compiled for any sizes, and run on those of `earlier` first.
  void CheckAfter(const Trial& earlier) const;
  // A race takes many runs to show.
  void CheckOnThreads(bool look_for_races) const;
  // On the very same values.
  void CheckAgainstWider(DataType dtype) const;
  // Of a random operator, only that it runs there.
  void CheckOn(Place device) const;

 private:
  // `may_step` excuses one element well inside a large output: at the edge of a
  // function such as floor(), a rounding error is a whole step.
  void CheckAgree(const std::vector<Tensor>& actual,
                  const std::vector<Tensor>& expected,
                  bool may_step = false) const;

  Trial trial_;
  std::vector<Tensor> outputs_;
  SingleOp use_;
};

}  // namespace oarlock

#endif  // OARLOCK_TESTING_BASELINE_H_
