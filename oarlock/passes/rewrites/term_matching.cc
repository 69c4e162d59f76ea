#include "oarlock/passes/rewrites/term_matching.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace oarlock {
namespace {

// Exporters write constants in the model's dtype, and attributes as floats.
double ToleranceOf(const Term& term) {
  const DataType dtype =
      term.var != nullptr ? term.var->dtype : DataType::kFloat32;
  if (dtype == DataType::kFloat16) return 0x1p-11;
  if (dtype == DataType::kBFloat16) return 0x1p-8;
  return kFloatTypes.contains(dtype) ? 0x1p-22 : 0;
}

bool AreSameConstant(const Term& a, const Term& b) {
  if (a.number && b.number && ToleranceOf(a) > 0) {
    return *a.number == *b.number ||
           std::abs(*a.number - *b.number) <
               std::max(ToleranceOf(a), ToleranceOf(b)) * std::abs(*a.number);
  }
  if (a.var == nullptr || b.var == nullptr) return false;
  const Tensor& x = a.var->value;
  const Tensor& y = b.var->value;
  return x.dtype() == y.dtype() &&
         (x.dims() == y.dims() || (a.number && b.number)) &&
         std::memcmp(x.raw_data(), y.raw_data(), x.byte_size()) == 0;
}

class TermSearch {
 public:
  using Pending = std::vector<std::pair<const Term*, const Term*>>;

  explicit TermSearch(Likeness likeness)
      : is_exact_(likeness == Likeness::kExact) {}

  // Pairs all that is pending, and follows both ways wherever there are two.
  void Continue(Pending pending, Pairing pairing) {
    while (!pending.empty()) {
      const auto [pattern, value] = pending.back();
      pending.pop_back();
      const auto [first, last] = pairing.equal_range(pattern);
      if (std::any_of(first, last, [&, seen = value](const auto& pair) {
            return pair.second == seen;
          })) {
        continue;
      }
      const bool is_input = pattern->op.empty() && !pattern->is_constant();
      if (--steps_left_ < 0 ||
          (is_input ? first != last || value->var == nullptr
                    : !AreAlike(*pattern, *value))) {
        return;
      }
      pairing.emplace(pattern, value);
      const auto& wanted = pattern->operands;
      const auto& found = value->operands;
      if (pattern->is_commutative && found[0].second != found[1].second) {
        Pending swapped = pending;
        swapped.emplace_back(wanted[0].second, found[1].second);
        swapped.emplace_back(wanted[1].second, found[0].second);
        others_.emplace_back(std::move(swapped), pairing);
      }
      for (size_t i = 0; i < wanted.size(); ++i) {
        pending.emplace_back(wanted[i].second, found[i].second);
      }
    }
    found_.push_back(std::move(pairing));
  }

  std::vector<Pairing> Finish() && {
    while (!others_.empty() && steps_left_ > 0) {
      auto [pending, pairing] = std::move(others_.back());
      others_.pop_back();
      Continue(std::move(pending), std::move(pairing));
    }
    return std::move(found_);
  }

 private:
  bool AreAlike(const Term& pattern, const Term& value) const {
    if (pattern.is_constant()) {
      return value.is_constant() &&
             (!is_exact_ || AreSameConstant(pattern, value));
    }
    const auto slot = &std::pair<std::string, const Term*>::first;
    return pattern.op == value.op && pattern.result == value.result &&
           pattern.is_commutative == value.is_commutative &&
           std::ranges::equal(pattern.operands, value.operands, {}, slot,
                              slot) &&
           (!is_exact_ || pattern.attrs == value.attrs);
  }

  bool is_exact_;
  int steps_left_ = 10'000;
  std::vector<std::pair<Pending, Pairing>> others_;
  std::vector<Pairing> found_;
};

}  // namespace

std::vector<Pairing> MatchTerms(const Term& pattern, const Term& value,
                                Likeness likeness, const Pairing& given) {
  if (pattern.op != value.op) return {};
  TermSearch search(likeness);
  search.Continue({{&pattern, &value}}, given);
  return std::move(search).Finish();
}

}  // namespace oarlock
