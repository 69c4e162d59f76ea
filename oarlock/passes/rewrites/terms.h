#ifndef OARLOCK_PASSES_REWRITES_TERMS_H_
#define OARLOCK_PASSES_REWRITES_TERMS_H_

#include <deque>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "oarlock/framework/program.h"

namespace oarlock {

// A value as an expression.
struct Term {
  bool is_constant() const {
    return number || (var != nullptr && var->value.IsInitialized());
  }

  // An operator's type, or "@slice" or "@reshape". Empty for an input or a
  // constant.
  std::string op = {};
  AttributeMap attrs = {};
  // By slot.
  std::vector<std::pair<std::string, const Term*>> operands = {};
  // Which of the operator's results it is.
  std::string result = "Out";
  bool is_commutative = false;
  // Set for a constant of one element.
  std::optional<double> number = {};
  // Null for a step within one of the program's operators.
  const VarDesc* var = nullptr;
  // The index of the operator that computes it, or -1.
  int producer = -1;
};

// The values of a program, in a normal form in which the usual ways to write
// one thing agree. silu(x) is x * sigmoid(x), a square is a product, a division
// multiplies by the reciprocal, a split is slices, and axes count from the
// front.
class Terms {
 public:
  // `program` is as InferTypes() returns it, and must outlive this.
  explicit Terms(const Program& program);
  Terms(const Terms&) = delete;
  Terms& operator=(const Terms&) = delete;

  const Term& Of(const std::string& name) const { return *by_name_.at(name); }

 private:
  class Normalizer;

  std::deque<Term> terms_;
  absl::flat_hash_map<std::string, Term*> by_name_;
};

}  // namespace oarlock

#endif  // OARLOCK_PASSES_REWRITES_TERMS_H_
