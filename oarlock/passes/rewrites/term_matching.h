#ifndef OARLOCK_PASSES_REWRITES_TERM_MATCHING_H_
#define OARLOCK_PASSES_REWRITES_TERM_MATCHING_H_

#include <map>
#include <vector>

#include "oarlock/passes/rewrites/terms.h"

namespace oarlock {

// From each term of a pattern to the one that it stands for in a program.
using Pairing = std::multimap<const Term*, const Term*>;

enum class Likeness : uint8_t {
  // The same operators, whatever their attributes and constants.
  kStructure,
  kExact,
};

// The ways in which `value` computes `pattern`, trying commutative operands in
// both orders. An input of the pattern stands for any one variable: the one
// that `given` has for it, if that has one. The search is bounded.
std::vector<Pairing> MatchTerms(const Term& pattern, const Term& value,
                                Likeness likeness, const Pairing& given = {});

}  // namespace oarlock

#endif  // OARLOCK_PASSES_REWRITES_TERM_MATCHING_H_
