#include <string>

#include "oarlock/formats/onnx/translation.h"

namespace oarlock::formats::onnx {
namespace {

Expr Total(const Expr& x) {
  return Apply("reduce_sum", x, {{"reduce_all", true}});
}

Expr NegativeLogLikelihood(Translation& node, const Expr& log_probabilities) {
  const std::string reduction =
      node.OneOf("reduction", {"mean", "sum", "none"});
  Expr labels = CastTo(node.In(1), DataType::kInt64);
  const Expr counts = node.Has("ignore_index")
                          ? Apply("not_equal", labels,
                                  NumberLike(labels, node.Int("ignore_index")))
                          : Apply("equal", labels, labels);
  labels = Choose(counts, labels, NumberLike(labels, 0));

  const Expr picked = Squeeze(
      Apply("take_along_axis",
            {{"Input", log_probabilities}, {"Index", Unsqueeze(labels, 1)}},
            {{"Axis", 1}}),
      1);
  Expr weights = CastTo(counts, picked.dtype());
  if (node.Optional(2)) {
    weights = weights * Squeeze(Apply("lookup_table_v2",
                                      {{"W", Unsqueeze(Widened(node.In(2)), 1)},
                                       {"Ids", labels}}),
                                -1);
  }
  Expr losses = Choose(counts, picked * weights * -1, NumberLike(picked, 0));
  if (reduction == "none") return losses;
  return reduction == "sum" ? Total(losses) : Total(losses) / Total(weights);
}

ONNX_RULE(NegativeLogLikelihoodLoss) {
  node.Set(CastTo(NegativeLogLikelihood(node, Widened(node.In(0))),
                  node.In(0).dtype()));
}

ONNX_RULE(SoftmaxCrossEntropyLoss) {
  const Expr log_probabilities =
      Apply("log_softmax", Widened(node.In(0)), {{"axis", 1}});
  const DataType dtype = node.In(0).dtype();
  node.SetAll({CastTo(NegativeLogLikelihood(node, log_probabilities), dtype),
               CastTo(log_probabilities, dtype)});
}

}  // namespace
}  // namespace oarlock::formats::onnx
