#ifndef OARLOCK_AUTODIFF_EXPR_STATE_H_
#define OARLOCK_AUTODIFF_EXPR_STATE_H_

// What is behind an Expr, and where calls go.

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "oarlock/autodiff/expr.h"
#include "oarlock/framework/ir/node.h"

namespace oarlock::internal {

struct TapeEntry;

struct ExprState {
  // Throws for an Expr of nothing.
  static ExprState& Of(const Expr& expr);
  static bool IsSoleOwner(const Expr& expr) {
    return expr.state_.use_count() == 1;
  }

  // In a program it has no memory.
  Tensor tensor = {};
  // Its value in the program, or its place among the results of `entry`.
  int index = -1;

  // The call that gave it, if that was recorded.
  std::shared_ptr<TapeEntry> entry = {};
  bool stop_gradient = true;
  Expr grad = {};
  // By the tape's clock.
  uint64_t assigned_at = 0;
};

// No slots stand for the operator's first.
using OutputSlots = std::span<const std::string_view>;

// While one lives, it takes its thread's calls, which would otherwise run.
class Tracer {
 public:
  Tracer();
  Tracer(const Tracer&) = delete;
  Tracer& operator=(const Tracer&) = delete;
  virtual ~Tracer();

  virtual std::vector<Expr> Call(std::string_view type,
                                 const ExprInputs& inputs,
                                 const AttributeMap& attrs,
                                 OutputSlots slots) = 0;

 private:
  Tracer* outer_;
};

std::vector<Expr> CallEagerly(std::string_view type, const ExprInputs& inputs,
                              const AttributeMap& attrs, OutputSlots slots);

// Gives `op` a result named by `new_name()` for each of `slots`, and for each
// other output that it requires. Returns the former.
std::vector<std::string> NameResults(
    OutputSlots slots, const std::function<std::string()>& new_name,
    OpDesc* op);
// Likewise for the optional ones, if its grad maker might read them.
void NameSpareResults(const std::function<std::string()>& new_name, OpDesc* op);

Expr CastTo(const Expr& x, DataType dtype);
Expr FullLike(const Expr& like, Scalar value);
// `axes` count in the result.
Expr Unsqueeze(const Expr& x, const std::vector<int64_t>& axes);
// With axes of size 1 after its own, so that they start at `axis` of `rank`.
Expr StartingAt(const Expr& x, int axis, int rank);

}  // namespace oarlock::internal

#endif  // OARLOCK_AUTODIFF_EXPR_STATE_H_
