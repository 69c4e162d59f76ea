#include "oarlock/formats/import/ranks.h"

#include <algorithm>
#include <exception>
#include <set>
#include <span>
#include <utility>

#include "oarlock/formats/import/expressions.h"
#include "oarlock/framework/ir/graph.h"

namespace oarlock::formats {

namespace {

// A binary search over `ranks`, which keeps the `if`s shallow. Each leaf checks
// the rank, so a run with an unlisted rank fails.
Exprs BranchOnRank(const Expr& x, const Expr& rank, std::span<const int> ranks,
                   const std::function<Exprs(const Expr&)>& add) {
  if (ranks.size() == 1) return add(WithRank(x, ranks.front()));
  const size_t half = ranks.size() / 2;
  return Importer::Current().If(
      Apply("less_than", rank, NumberLike(rank, ranks[half])),
      [&] { return BranchOnRank(x, rank, ranks.first(half), add); },
      [&] { return BranchOnRank(x, rank, ranks.subspan(half), add); });
}

// The ranks of `results` if the input without one had `rank`. Nullopt if the
// operator refuses that.
std::optional<std::vector<std::optional<int>>> TryRank(
    const Graph& graph, const std::set<ValueId>& inputs, int rank,
    const OpDesc& op, const std::vector<std::string>& results) {
  const internal::TracerScope eager(nullptr);
  Graph trial;
  for (const ValueId id : inputs) {
    const Value& value = graph.values()[id];
    const Tensor& type = value.tensor;
    trial.AddParameter(type.IsInitialized()
                           ? VarDesc::Constant(value.name, type)
                           : VarDesc{value.name, type.dtype(),
                                     type.dims().has_rank()
                                         ? type.dims()
                                         : DDim::Unknown(rank),
                                     static_cast<int>(type.lod().size())});
  }
  try {
    trial.AddOp(op);
  } catch (const Error&) {
    return std::nullopt;
  }
  std::vector<std::optional<int>> ranks;
  for (const std::string& name : results) {
    const DDim& dims = trial.values()[trial.Find(name)].tensor.dims();
    ranks.push_back(dims.has_rank() ? std::optional(dims.size())
                                    : std::nullopt);
  }
  return ranks;
}

}  // namespace

Exprs ForEachRank(const Expr& x, const std::function<Exprs(const Expr&)>& add) {
  if (!x || x.dims().has_rank()) return add(x);
  // If every rank fails, the error for this one is reported.
  constexpr int kUsualRank = 4;
  std::exception_ptr usual_error;
  std::vector<int> ranks;
  for (int rank = 0; rank <= kMaxRank; ++rank) {
    try {
      Importer::Current().DryRun([&] { return add(WithRank(x, rank)); });
      ranks.push_back(rank);
    } catch (const Error&) {
      if (rank == kUsualRank) usual_error = std::current_exception();
    }
  }
  if (ranks.empty()) std::rethrow_exception(usual_error);
  return BranchOnRank(x, RankOf(x), ranks, add);
}

ImpliedRanks FindImpliedRanks(const Graph& graph, const OpDesc& op,
                              const std::vector<std::string>& results) {
  ImpliedRanks implied;
  implied.result_ranks.resize(results.size());
  std::set<ValueId> inputs;
  int unranked = 0;
  for (const auto& [slot, names] : op.inputs) {
    for (const std::string& name : names) {
      const ValueId id = graph.Find(name);
      if (inputs.insert(id).second &&
          !graph.values()[id].tensor.dims().has_rank()) {
        ++unranked;
        implied.input = name;
      }
    }
  }
  if (unranked != 1 || op.type == "ensure_rank") return implied;

  const auto is_set = [](std::optional<int> rank) { return rank.has_value(); };
  int taken = 0;
  for (int rank = 0; rank <= kMaxRank; ++rank) {
    auto ranks = TryRank(graph, inputs, rank, op, results);
    if (!ranks) continue;
    if (++taken == 1) {
      implied.input_rank = rank;
      implied.result_ranks = *std::move(ranks);
      continue;
    }
    implied.input_rank.reset();
    for (size_t i = 0; i < results.size(); ++i) {
      if (implied.result_ranks[i] != (*ranks)[i]) implied.result_ranks[i] = {};
    }
    if (std::ranges::none_of(implied.result_ranks, is_set)) break;
  }
  return implied;
}

}  // namespace oarlock::formats
