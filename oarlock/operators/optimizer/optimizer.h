// What the operators share that update a parameter from its gradient. Each
// output SOut is the next value of input S.

#ifndef OARLOCK_OPERATORS_OPTIMIZER_OPTIMIZER_H_
#define OARLOCK_OPERATORS_OPTIMIZER_OPTIMIZER_H_

#include <algorithm>
#include <string>

#include "oarlock/operators/shape_rules.h"

namespace oarlock {

class OptimizerMaker : public OpProtoAndCheckerMaker {
 protected:
  void DeclareCommon() {
    AddTypeVar("T", kWideFloatTypes);
    RefuseTypes(
        kTypes<float16, bfloat16>,
        "Small updates would round away, so keep the parameters in float32.");
    AddState("Param", "The parameter.");
    AddInput("Grad", "Its gradient.").OfType("T");
  }
  void AddState(const std::string& name, std::string_view comment) {
    AddInput(name, comment).OfType("T");
    AddOutput(name + "Out", "The next " + name + ".").OfType("T");
  }
  void AddLearningRate() {
    AddInput("LearningRate", "One element.").OfType(kWideFloatTypes).OnHost();
  }
  void AddEpsilon(std::string_view comment, double by_default) {
    AddAttr<double>("epsilon", comment)
        .SetDefault(by_default)
        .EqualGreaterThan(0);
  }
  void AddMultiPrecision() {
    AddAttr<bool>("multi_precision", "It changes nothing in these dtypes.")
        .SetDefault(false);
  }
  void AddDecayRate(std::string_view name, std::string_view comment,
                    double by_default) {
    AddAttr<double>(name, comment)
        .SetDefault(by_default)
        .AddCustomChecker([](double rate) {
          OARLOCK_ENFORCE(rate >= 0 && rate < 1,
                          errors::InvalidArgument(
                              "must be at least 0 and below 1, got %s", rate));
        });
  }
};

class OptimizerOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    CheckOneElement(*ctx, "LearningRate");
    const DDim dims = MatchInputDim(*ctx, "Grad", ctx->GetInputDim("Param"));
    for (const std::string slot :
         {"Param", "Velocity", "Moment", "Moment1", "Moment2", "Moment2Max",
          "AvgSquaredGrad", "AvgSquaredUpdate"}) {
      if (ctx->HasInput(slot)) {
        ctx->SetOutputDim(slot + "Out", MatchInputDim(*ctx, slot, dims));
      }
    }
  }
};

// An input and the output that is its next value.
template <typename T>
class Updated {
 public:
  Updated(const ExecutionContext& ctx, const std::string& slot)
      : old_(ctx.Input(slot)), next_(ctx.Output(slot + "Out")) {}

  const T* old(int64_t first = 0) const { return old_->data<T>() + first; }
  T* next(int64_t first = 0) const { return next_->data<T>() + first; }

 private:
  const Tensor* old_;
  Tensor* next_;
};

// Each run calls `update(first, count, grad, rate)` on tiles that stay in the
// cache from one loop to the next.
template <typename T, typename Update>
Launch PrepareUpdate(const ExecutionContext& ctx, const Update& update) {
  return [update, grad = ctx.Input("Grad"), rate = ctx.Input("LearningRate"),
          cpu = &ctx.device_context<CPUDeviceContext>()] {
    constexpr int64_t kTile = 1024;
    const auto learning_rate = rate->at(0).To<double>();
    cpu->ParallelFor(grad->numel(), 4, [&](int64_t begin, int64_t end) {
      for (int64_t first = begin; first < end; first += kTile) {
        update(first, std::min(kTile, end - first), grad->data<T>() + first,
               learning_rate);
      }
    });
  };
}

// The next running mean of squares, of which the share `rate` stays.
template <typename T>
auto AverageSquare(double rate) {
  return [stays = static_cast<T>(rate), comes = static_cast<T>(1 - rate)](
             T mean, T x) { return (stays * mean) + (comes * x * x); };
}

}  // namespace oarlock

#endif  // OARLOCK_OPERATORS_OPTIMIZER_OPTIMIZER_H_
