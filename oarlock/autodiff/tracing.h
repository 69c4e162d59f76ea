// From calls of operators to a program, and back.

#ifndef OARLOCK_AUTODIFF_TRACING_H_
#define OARLOCK_AUTODIFF_TRACING_H_

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "oarlock/autodiff/expr_state.h"

namespace oarlock::internal {

// While it lives, its thread's calls are added to a graph.
class GraphTracer : public Tracer {
 public:
  // The names of the values that it adds begin with `prefix`.
  GraphTracer(Graph* graph, std::string prefix)
      : graph_(graph), prefix_(std::move(prefix)) {}

  std::vector<Expr> Call(std::string_view type, const ExprInputs& inputs,
                         const AttributeMap& attrs, OutputSlots slots) final;

  // An Expr that was made from a tensor is added as a constant.
  std::string NameOf(const Expr& expr);
  // What errors will call the operators that follow.
  void set_origin(std::string origin) { origin_ = std::move(origin); }

 private:
  std::string NewName();

  Graph* graph_;
  std::string prefix_;
  std::string origin_;
  int64_t name_count_ = 0;
};

// The program that `function` computes from inputs of these dtypes and dims. A
// null input is an Expr of nothing, and is left out of the program. Each output
// is a result of its own, and every operator contributes to one.
Program Trace(
    std::span<const Tensor* const> inputs,
    const std::function<std::vector<Expr>(const std::vector<Expr>&)>& function);

}  // namespace oarlock::internal

#endif  // OARLOCK_AUTODIFF_TRACING_H_
