#include <string>

#include "oarlock/formats/onnx/translation.h"

namespace oarlock::formats::onnx {
namespace {

Operand Total(const Operand& x) {
  return Unary("reduce_sum", x, {{"reduce_all", true}});
}

Operand NegativeLogLikelihood(Translation& node,
                              const Operand& log_probabilities) {
  const std::string reduction =
      node.OneOf("reduction", {"mean", "sum", "none"});
  Operand labels = CastTo(node.In(1), DataType::kInt64);
  const Operand counts =
      node.Has("ignore_index")
          ? Binary("not_equal", labels,
                   NumberLike(labels, node.Int("ignore_index")))
          : Binary("equal", labels, labels);
  labels = Choose(counts, labels, NumberLike(labels, 0));

  const Operand picked = Squeeze(
      Op("take_along_axis",
         {{"Input", log_probabilities}, {"Index", Unsqueeze(labels, 1)}},
         {{"Axis", 1}}),
      1);
  Operand weights = CastTo(counts, picked.dtype);
  if (node.Optional(2)) {
    weights = weights *
              Squeeze(Op("lookup_table_v2",
                         {{"W", Unsqueeze(node.In(2), 1)}, {"Ids", labels}}),
                      -1);
  }
  Operand losses = Choose(counts, picked * weights * -1, NumberLike(picked, 0));
  if (reduction == "none") return losses;
  return reduction == "sum" ? Total(losses) : Total(losses) / Total(weights);
}

ONNX_RULE(NegativeLogLikelihoodLoss) {
  node.Set(NegativeLogLikelihood(node, node.In(0)));
}

ONNX_RULE(SoftmaxCrossEntropyLoss) {
  const Operand log_probabilities =
      Unary("log_softmax", node.In(0), {{"axis", 1}});
  node.SetAll(
      {NegativeLogLikelihood(node, log_probabilities), log_probabilities});
}

}  // namespace
}  // namespace oarlock::formats::onnx
