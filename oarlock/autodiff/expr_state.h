#ifndef OARLOCK_AUTODIFF_EXPR_STATE_H_
#define OARLOCK_AUTODIFF_EXPR_STATE_H_

// The state behind an Expr, and the tracers that can take its calls.

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "oarlock/autodiff/expr.h"
#include "oarlock/framework/ir/graph.h"

namespace oarlock::internal {

struct TapeEntry;

struct ExprState {
  // Throws for an Expr of nothing.
  static ExprState& Of(const Expr& expr);
  static bool IsSoleOwner(const Expr& expr) {
    return expr.state_.use_count() == 1;
  }

  // Under a Tracer it has only a dtype and a shape, unless it is a constant.
  Tensor tensor = {};
  // Its ValueId under a Tracer, or else its index among the results of `entry`.
  int index = -1;

  // The call that gave it, if that was recorded.
  std::shared_ptr<TapeEntry> entry = {};
  bool stop_gradient = true;
  Expr grad = {};
  // When it was last assigned to, by the counter that orders the tape.
  uint64_t assigned_at = 0;
};

// The outputs that a call asks for. An empty list asks for the first.
using OutputSlots = std::span<const std::string_view>;

class Tracer;

// Null if this thread's calls run eagerly.
Tracer* CurrentTracer();

// Sets CurrentTracer() for as long as it lives.
class TracerScope {
 public:
  explicit TracerScope(Tracer* tracer);
  TracerScope(const TracerScope&) = delete;
  TracerScope& operator=(const TracerScope&) = delete;
  ~TracerScope();

 private:
  Tracer* outer_;
};

// While a Tracer lives, its thread's calls go to Call() instead of running.
class Tracer {
 public:
  virtual ~Tracer() = default;

  virtual std::vector<Expr> Call(std::string_view type,
                                 const ExprInputs& inputs,
                                 const AttributeMap& attrs,
                                 OutputSlots slots) = 0;

 private:
  TracerScope scope_{this};
};

// The Expr that stands for a value of the graph that a Tracer builds.
Expr ExprOf(const Graph& graph, ValueId id);

// What errors call such an operator.
inline constexpr std::string_view kEagerOrigin = "eager call";
std::vector<Expr> CallEagerly(std::string_view type, const ExprInputs& inputs,
                              const AttributeMap& attrs, OutputSlots slots);

std::vector<std::string> SlotsOrFirst(const std::string& type,
                                      OutputSlots slots);

// Gives `op` a result named by `new_name()` for each of `slots`, and for each
// other output that it requires. Returns the former.
std::vector<std::string> NameResults(
    const std::vector<std::string>& slots,
    const std::function<std::string()>& new_name, OpDesc* op);
// Likewise for the optional ones, if its grad maker might read them.
void NameSpareResults(const std::function<std::string()>& new_name, OpDesc* op);

// Returns `x` itself if it has that dtype, or is empty.
Expr CastTo(const Expr& x, DataType dtype);
// Casts float16 and bfloat16 to float32, so that a formula of several operators
// rounds only once.
Expr Widened(const Expr& x);
Expr FullLike(const Expr& like, Scalar value);
// `axes` count in the result.
Expr Unsqueeze(const Expr& x, const std::vector<int64_t>& axes);
// Appends axes of size 1, so that when `x` is broadcast to `rank` axes, its own
// start at `axis`.
Expr StartingAt(const Expr& x, int axis, int rank);

}  // namespace oarlock::internal

#endif  // OARLOCK_AUTODIFF_EXPR_STATE_H_
