#ifndef OARLOCK_AUTODIFF_EXPR_H_
#define OARLOCK_AUTODIFF_EXPR_H_

// Operators as function calls. A call runs at once, as eager.h describes,
// except in a composite's definition, and in a grad maker that AppendBackward()
// runs: there it is added to the program.

#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "oarlock/framework/attribute.h"
#include "oarlock/framework/tensor.h"

namespace oarlock {

struct Program;

namespace internal {
struct ExprState;
}  // namespace internal

// An operator's input or result. Copies stand for the same one.
class Expr {
 public:
  // Stands for nothing.
  Expr() = default;
  // Shares the tensor's elements, which must not be changed afterwards.
  explicit Expr(Tensor value);

  explicit operator bool() const { return state_ != nullptr; }

  DataType dtype() const;
  // In a program, sizes may be named or unknown.
  const DDim& dims() const;

 private:
  friend struct internal::ExprState;

  std::shared_ptr<internal::ExprState> state_;
};

// Name a slot again to give it a list. An Expr of nothing is left out.
using ExprInputs = std::vector<std::pair<std::string_view, Expr>>;

// Calls any registered operator, and returns its first output.
Expr Apply(std::string_view type, const ExprInputs& inputs,
           const AttributeMap& attrs = {});
// For operators of X, and of X and Y.
Expr Apply(std::string_view type, const Expr& x,
           const AttributeMap& attrs = {});
Expr Apply(std::string_view type, const Expr& x, const Expr& y,
           const AttributeMap& attrs = {});
// Returns one result for each of `output_slots`, where a slot may repeat.
std::vector<Expr> ApplyForResults(
    std::string_view type, const ExprInputs& inputs, const AttributeMap& attrs,
    const std::vector<std::string_view>& output_slots);

// Calls each operator of `program`, with `inputs` in place of its own, whatever
// types it declares for them. Returns its outputs.
std::vector<Expr> ApplyProgram(const Program& program,
                               const std::vector<Expr>& inputs);

// 0-D, in the dtype of `like`. Throws for a fraction if that is an integer
// type.
Expr NumberLike(const Expr& like, Scalar value);

// These work whether or not the sizes of `like` are known yet.
Expr ReshapeLike(const Expr& x, const Expr& like);
// Undoes a broadcast: sums over the axes that `like` lacks or has as 1.
Expr SumLike(const Expr& x, const Expr& like);

Expr operator-(const Expr& x);
Expr operator+(const Expr& x, const Expr& y);
Expr operator-(const Expr& x, const Expr& y);
Expr operator*(const Expr& x, const Expr& y);
Expr operator/(const Expr& x, const Expr& y);
Expr operator+(const Expr& x, Scalar y);
Expr operator-(const Expr& x, Scalar y);
Expr operator*(const Expr& x, Scalar y);
Expr operator/(const Expr& x, Scalar y);
Expr operator+(Scalar x, const Expr& y);
Expr operator-(Scalar x, const Expr& y);
Expr operator*(Scalar x, const Expr& y);
Expr operator/(Scalar x, const Expr& y);

}  // namespace oarlock

#endif  // OARLOCK_AUTODIFF_EXPR_H_
