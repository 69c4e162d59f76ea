#ifndef OARLOCK_AUTODIFF_EAGER_H_
#define OARLOCK_AUTODIFF_EAGER_H_

// Runs operators one call at a time, and differentiates what has run:
//
//   const Expr x = eager::ToTensor(values, /*stop_gradient=*/false);
//   eager::Backward(Apply("mean", Apply("tanh", x) * 2));
//   const Tensor slopes = eager::Value(eager::Grad(x));
//
// A call runs where its inputs are, and goes on a tape if a gradient could pass
// through it. Its entry lasts as long as any result that depends on it. Threads
// may share an Expr that none of them changes.

#include <vector>

#include "oarlock/autodiff/expr.h"  // IWYU pragma: export

namespace oarlock::eager {

// Shares the tensor's elements, which must not be changed afterwards.
Expr ToTensor(Tensor value, bool stop_gradient = true);
const Tensor& Value(const Expr& x);

// Gives a parameter new elements, of the same type.
void SetValue(const Expr& x, Tensor value);

bool StopsGradient(const Expr& x);
void SetStopGradient(const Expr& x, bool stop_gradient);

// Adds to Grad() of each tensor from ToTensor() that `loss` depends on. `seed`
// is the gradient of `loss` itself, by default ones. If it throws, none
// changes.
void Backward(const Expr& loss, const Expr& seed = {});
// Nothing, until Backward() reaches `x`.
Expr Grad(const Expr& x);
// An Expr of nothing clears it.
void SetGrad(const Expr& x, const Expr& grad);

// Returns gradients instead, which can be differentiated in turn.
std::vector<Expr> Gradients(const Expr& loss,
                            const std::vector<Expr>& variables);

// While one lives, its thread's calls stay off the tape.
class NoGrad {
 public:
  NoGrad();
  NoGrad(const NoGrad&) = delete;
  NoGrad& operator=(const NoGrad&) = delete;
  ~NoGrad();

 private:
  bool was_recording_;
};

// For each call of any thread. 0, the default, stands for one per core. A call
// inside a kernel takes its run's number instead.
void SetThreads(int threads);

}  // namespace oarlock::eager

#endif  // OARLOCK_AUTODIFF_EAGER_H_
