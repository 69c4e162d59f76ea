// Values whose rank only a run knows.

#ifndef OARLOCK_FORMATS_IMPORT_RANKS_H_
#define OARLOCK_FORMATS_IMPORT_RANKS_H_

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "oarlock/formats/import/importer.h"

namespace oarlock::formats {

// Calls `add(x)`. If `x` has no rank, it is called for each rank that it does
// not throw for, and every run picks among those translations.
Exprs ForEachRank(const Expr& x, const std::function<Exprs(const Expr&)>& add);

// What an operator's shape rule implies if one of its inputs has no rank.
struct ImpliedRanks {
  std::string input = {};
  // Set if it takes no other.
  std::optional<int> input_rank = {};
  // Each is set if it is the same for all that it takes.
  std::vector<std::optional<int>> result_ranks = {};
};

// `op` reads values of `graph`, and `results` are some of its outputs.
ImpliedRanks FindImpliedRanks(const Graph& graph, const OpDesc& op,
                              const std::vector<std::string>& results);

}  // namespace oarlock::formats

#endif  // OARLOCK_FORMATS_IMPORT_RANKS_H_
