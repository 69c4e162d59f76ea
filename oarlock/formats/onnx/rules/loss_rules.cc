#include <string>

#include "oarlock/formats/import/widened.h"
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
    weights =
        weights *
        Squeeze(Op("lookup_table_v2",
                   {{"W", Unsqueeze(Widened(node.In(2)), 1)}, {"Ids", labels}}),
                -1);
  }
  Operand losses = Choose(counts, picked * weights * -1, NumberLike(picked, 0));
  if (reduction == "none") return losses;
  return reduction == "sum" ? Total(losses) : Total(losses) / Total(weights);
}

ONNX_RULE(NegativeLogLikelihoodLoss) {
  node.Set(CastTo(NegativeLogLikelihood(node, Widened(node.In(0))),
                  node.In(0).dtype));
}

ONNX_RULE(SoftmaxCrossEntropyLoss) {
  const Operand log_probabilities =
      Unary("log_softmax", Widened(node.In(0)), {{"axis", 1}});
  const DataType dtype = node.In(0).dtype;
  node.SetAll({CastTo(NegativeLogLikelihood(node, log_probabilities), dtype),
               CastTo(log_probabilities, dtype)});
}

}  // namespace
}  // namespace oarlock::formats::onnx
