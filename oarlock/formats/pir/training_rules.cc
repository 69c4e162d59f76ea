// Losses, metrics and optimisers.

#include "oarlock/formats/pir/rules.h"

namespace oarlock::formats::pir {
namespace {

PIR_MAPPINGS(
    {"cross_entropy_with_softmax",
     "softmax_with_cross_entropy",
     {"Logits", "Label"},
     {{"numeric_stable_mode", ""}},
     {"Softmax", "Loss"}},
    {"sigmoid_cross_entropy_with_logits",
     "sigmoid_cross_entropy_with_logits",
     {"X", "Label", "pos_weight"}},
    {"bce_loss", "bce_loss", {"X", "Label"}},
    {"nll_loss", "nll_loss", {"X", "Label", "Weight"}},
    {"huber_loss", "huber_loss", {"X", "Y"}},
    {"kldiv_loss", "kldiv_loss", {"X", "Target"}},
    {"log_loss", "log_loss", {"Predicted", "Labels"}},
    {"label_smooth", "label_smooth", {"X", "PriorDist"}},
    {"warpctc", "warpctc", {"Logits", "Label", "LogitsLength", "LabelLength"}},
    {"accuracy", "accuracy", {"Out", "Indices", "Label"}},
    {"clip_by_norm", "clip_by_norm", {"X"}},
    {"squared_l2_norm", "squared_l2_norm", {"X"}},
    {"adagrad", "adagrad", {"Param", "Grad", "Moment", "LearningRate"}},
    {"adadelta",
     "adadelta",
     {"Param", "Grad", "AvgSquaredGrad", "AvgSquaredUpdate", "LearningRate"}});

PIR_RULE(adam) {
  Mapping mapping = {
      "adam",
      "adam",
      {"Param", "Grad", "LearningRate", "Moment1", "Moment2", "Moment2Max",
       "Beta1Pow", "Beta2Pow", "", "SkipUpdate", "beta1|Beta1Tensor",
       "beta2|Beta2Tensor", "epsilon|EpsilonTensor"},
      {},
      {"ParamOut", "Moment1Out", "Moment2Out", "Moment2MaxOut", "Beta1PowOut",
       "Beta2PowOut"}};
  // Early files have no AMSGrad.
  if (!op.Has("amsgrad")) {
    std::erase(mapping.operands, std::string_view("Moment2Max"));
    std::erase(mapping.results, std::string_view("Moment2MaxOut"));
  }
  op.Map(mapping);
}

}  // namespace
}  // namespace oarlock::formats::pir
