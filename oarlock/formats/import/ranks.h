// Handles values whose rank is known only at run time.

#ifndef OARLOCK_FORMATS_IMPORT_RANKS_H_
#define OARLOCK_FORMATS_IMPORT_RANKS_H_

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "oarlock/formats/import/importer.h"

namespace oarlock::formats {

// Returns `add(x)`. If the rank of `x` is unknown, `add` is called for every
// rank, and each run picks among the translations that did not throw.
Exprs ForEachRank(const Expr& x, const std::function<Exprs(const Expr&)>& add);

// What an operator's shape rule implies if one of its inputs has no rank.
struct ImpliedRanks {
  std::string input = {};
  // Set if the operator accepts only this rank.
  std::optional<int> input_rank = {};
  // Each is set if it is the same for every accepted input rank.
  std::vector<std::optional<int>> result_ranks = {};
};

// `op` reads values of `graph`, and `results` are some of its outputs.
ImpliedRanks FindImpliedRanks(const Graph& graph, const OpDesc& op,
                              const std::vector<std::string>& results);

}  // namespace oarlock::formats

#endif  // OARLOCK_FORMATS_IMPORT_RANKS_H_
