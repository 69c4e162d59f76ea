// Gives each optimizer, which is any operator of a Param and a Grad, the mean
// of all ranks' Grad.

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "oarlock/framework/pass.h"
#include "world.h"

namespace oarlock::mpi {
namespace {

bool IsOptimizer(const OpDesc& op) {
  return op.inputs.contains("Param") && op.inputs.contains("Grad");
}

std::string UnusedName(const Block& block, std::string name) {
  while (block.FindVar(name) != nullptr) name += '_';
  return name;
}

// Adds the operators to `ops`, and returns the name of their result.
std::string AddMean(const std::string& grad, Block* block,
                    std::vector<OpDesc>* ops) {
  const DataType dtype = block->FindVar(grad)->dtype;
  const std::string ranks = UnusedName(*block, grad + "@RANKS");
  block->vars.push_back(
      VarDesc::Constant(ranks, Tensor::FromValues(dtype, {}, {CountRanks()})));
  const std::string sum = UnusedName(*block, ranks + "@SUM");
  std::string mean = UnusedName(*block, ranks + "@MEAN");
  ops->push_back({"c_allreduce_sum", {{"X", {grad}}}, {{"Out", {sum}}}});
  ops->push_back(
      {"elementwise_div", {{"X", {sum}}, {"Y", {ranks}}}, {{"Out", {mean}}}});
  return mean;
}

bool AverageGradients(Program* program, Place /*place*/) {
  Block& block = program->main();
  if (std::ranges::none_of(block.ops, IsOptimizer)) return false;
  std::vector<OpDesc> ops;
  for (OpDesc& op : block.ops) {
    if (IsOptimizer(op)) {
      for (std::string& grad : op.inputs["Grad"]) {
        grad = AddMean(grad, &block, &ops);
      }
    }
    ops.push_back(std::move(op));
  }
  block.ops = std::move(ops);
  return true;
}

REGISTER_REQUIRED_PASS(average_gradients, 50, AverageGradients);

}  // namespace
}  // namespace oarlock::mpi
