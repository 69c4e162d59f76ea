// Operators that are defined in terms of others:
//
//   oarlock::Expr Gate(oarlock::Expr x, oarlock::Expr y) {
//     return oarlock::Apply("silu", x) * y;
//   }
//   REGISTER_COMPOSITE_OP(gate, Gate, "silu(X) * Y.");
//
// The definition takes an Expr for each input, after a `const OpContext&` if it
// reads attributes, and returns an Expr or a std::array of them. It is called
// when a program is compiled, where sizes may be unknown, and may throw to
// refuse a shape.
//
// Wherever the operator has no kernel, the definition is inlined, and so is
// fused and runs on any device. It also gives the gradient. Once the operator
// has a kernel, the definition is a pattern too: optimised programs that spell
// it out get the operator in its place.

#ifndef OARLOCK_OPERATORS_COMPOSITE_H_
#define OARLOCK_OPERATORS_COMPOSITE_H_

#include <array>
#include <cstddef>
#include <functional>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "oarlock/operators/custom_op.h"  // IWYU pragma: export

// A whole operator. Its inputs are X, Y, Z, X4, X5 and so on, and its outputs
// Out, Out2 and so on.
#define REGISTER_COMPOSITE_OP(op_type, function, comment)              \
  OARLOCK_INTERNAL_REGISTER(AddComposite(                              \
      #op_type, comment, ::oarlock::internal::Traceable(function), {}, \
      OARLOCK_INTERNAL_HERE))

// For an operator that is registered in any other way, such as one that needs a
// maker for its attributes. Its rule may be CompositeOp.
#define REGISTER_OP_DEFINITION(op_type, ...)                               \
  OARLOCK_INTERNAL_REGISTER(                                               \
      AddDefinition(#op_type, ::oarlock::internal::Traceable(__VA_ARGS__), \
                    OARLOCK_INTERNAL_HERE))

// Wherever an optimised program computes what `pattern` does, it computes
// `replacement` instead. The rewrite is a composite of that name, so `oarlock
// check-op` can test it.
#define REGISTER_REWRITE(name, pattern, replacement)                \
  OARLOCK_INTERNAL_REGISTER(AddComposite(                           \
      #name, "A rewrite.", ::oarlock::internal::Traceable(pattern), \
      ::oarlock::internal::Traceable(replacement), OARLOCK_INTERNAL_HERE))

namespace oarlock {

// Gives the outputs the shapes that the operator's definition does. Without a
// type variable, the first input's dtype picks the kernel.
class CompositeOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override;
  OpKernelType GetExpectedKernelType(
      const ExecutionContext& ctx) const override;
};

// The rest is how the macros work, and may change.
namespace internal {

struct TraceableFunction {
  size_t inputs = 0;
  size_t outputs = 0;
  Definition call = {};
};

template <typename Result>
inline constexpr size_t kResultCount = std::is_same_v<Result, Expr> ? 1 : 0;
template <size_t kCount>
inline constexpr size_t kResultCount<std::array<Expr, kCount>> = kCount;

template <typename Result, typename... Parameters, size_t... kIndex>
TraceableFunction Adapt(
    const std::function<Result(const OpContext&, Parameters...)>& function,
    std::index_sequence<kIndex...> /*all*/) {
  static_assert((std::is_convertible_v<const Expr&, Parameters> && ...),
                "a definition takes an Expr for each input, after an optional "
                "`const OpContext&`");
  static_assert(kResultCount<Result> > 0,
                "a definition returns an Expr, or a std::array of them");
  return {sizeof...(Parameters), kResultCount<Result>,
          [function](const OpContext& ctx, const std::vector<Expr>& inputs) {
            const Result result = function(ctx, inputs[kIndex]...);
            if constexpr (std::is_same_v<Result, Expr>) {
              return std::vector<Expr>{result};
            } else {
              return std::vector<Expr>(result.begin(), result.end());
            }
          }};
}

template <typename Result, typename... Parameters>
TraceableFunction Adapt(
    const std::function<Result(const OpContext&, Parameters...)>& function) {
  return Adapt(function, std::index_sequence_for<Parameters...>());
}

template <typename Result, typename First, typename... Others>
  requires(!std::is_same_v<First, const OpContext&>)
TraceableFunction Adapt(
    const std::function<Result(First, Others...)>& function) {
  return Adapt(std::function(
      [function](const OpContext& /*ctx*/, First first, Others... others) {
        return function(first, others...);
      }));
}

template <typename Function>
TraceableFunction Traceable(Function function) {
  return Adapt(std::function(std::move(function)));
}

bool AddComposite(std::string_view type, std::string_view comment,
                  const TraceableFunction& definition,
                  const TraceableFunction& replacement,
                  SourceLine where) noexcept;
bool AddDefinition(std::string_view type, const TraceableFunction& definition,
                   SourceLine where) noexcept;

}  // namespace internal
}  // namespace oarlock

#endif  // OARLOCK_OPERATORS_COMPOSITE_H_
