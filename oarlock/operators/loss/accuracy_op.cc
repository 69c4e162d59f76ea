#include "oarlock/operators/common/elements.h"
#include "oarlock/operators/shape_rules.h"

namespace oarlock {
namespace {

class AccuracyMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kWideFloatTypes);
    AddInput("Out", "The best scores of each sample: [samples, k].")
        .OfType("T")
        .ShapeOnly();
    AddInput("Indices", "Their classes, like Out.").OfType(kIndexTypes);
    AddInput("Label", "The true classes: [samples] or [samples, 1].")
        .OfType(kIndexTypes);
    AddOutput("Accuracy", "0-D: Correct / Total, or 0 without samples.")
        .OfType(DataType::kFloat32);
    AddOutput("Correct", "0-D: how many samples have their label in Indices.")
        .OfType(DataType::kInt32)
        .AsIntermediate();
    AddOutput("Total", "0-D: how many there are.")
        .OfType(DataType::kInt32)
        .AsIntermediate();
    AddSample({{"Out", {4, 2}},
               {"Indices", {4, 2}, {0, 1, 2}},
               {"Label", {4, 1}, {1, 0}}});
    AddComment("The top-k accuracy, from the results of top_k_v2.");
  }
};

class AccuracyOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const Dim samples = MatchInputDim(
        *ctx, "Indices", MatchInputDim(*ctx, "Out", {Dim(), Dim()}))[0];
    const bool is_column = ctx->GetInputDim("Label").size() == 2;
    MatchInputDim(*ctx, "Label", is_column ? DDim{samples, 1} : DDim{samples});
    OARLOCK_ENFORCE(samples <= INT32_MAX,
                    errors::InvalidArgument("there are too many samples"));
    for (const char* slot : {"Accuracy", "Correct", "Total"}) {
      ctx->SetOutputDim(slot, {});
    }
  }
};

class AccuracyKernel : public OpKernel<void> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    const int64_t samples = ctx.Input("Indices")->dims()[0];
    const int64_t k = ctx.Input("Indices")->dims()[1];
    const IndexReader guesses(*ctx.Input("Indices"));
    const IndexReader labels(*ctx.Input("Label"));
    int32_t correct = 0;
    for (int64_t i = 0; i < samples; ++i) {
      OARLOCK_ENFORCE(labels[i] >= 0,
                      errors::OutOfRange("label %d is negative", labels[i]));
      int64_t rank = 0;
      while (rank < k && guesses[(i * k) + rank] != labels[i]) ++rank;
      if (rank < k) ++correct;
    }
    *ctx.Output("Accuracy")->data<float>() =
        samples == 0
            ? 0
            : static_cast<float>(correct) / static_cast<float>(samples);
    *ctx.Output("Correct")->data<int32_t>() = correct;
    *ctx.Output("Total")->data<int32_t>() = static_cast<int32_t>(samples);
  }
};

REGISTER_OP_WITHOUT_GRADIENT(accuracy, AccuracyOp, AccuracyMaker);
REGISTER_OP_KERNELS(accuracy, AccuracyKernel, kWideFloatTypes);

}  // namespace
}  // namespace oarlock
