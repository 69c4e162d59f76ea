// The operators that update a parameter from its gradient. Each output SOut is
// the next value of input S.

#include <algorithm>
#include <cmath>
#include <string>

#include "oarlock/kernels/cpu/map.h"
#include "oarlock/operators/shape_rules.h"

namespace oarlock {
namespace {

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
    for (const std::string slot : {"Param", "Velocity", "Moment1", "Moment2"}) {
      if (ctx->HasInput(slot)) {
        ctx->SetOutputDim(slot + "Out", MatchInputDim(*ctx, slot, dims));
      }
    }
    for (const std::string slot : {"Beta1Pow", "Beta2Pow"}) {
      if (!ctx->HasInput(slot)) continue;
      CheckOneElement(*ctx, slot);
      ctx->ShareDim(slot, slot + "Out");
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

class SgdMaker : public OptimizerMaker {
 public:
  void Make() override {
    DeclareCommon();
    AddLearningRate();
    AddSample(
        {{"Param", {4, 5}}, {"Grad", {4, 5}}, {"LearningRate", {1}, {0.125}}});
    AddComment("Gradient descent: Param - LearningRate * Grad.");
  }
};

template <typename T>
class SgdKernel : public PreparedKernel<T> {
 public:
  Launch Prepare(const ExecutionContext& ctx) const override {
    return PrepareUpdate<T>(
        ctx, [param = Updated<T>(ctx, "Param")](int64_t first, int64_t count,
                                                const T* grad, double rate) {
          const auto descend = [step = static_cast<T>(rate)](T p, T g) {
            return p - (step * g);
          };
          kernels::MapDense(descend, param.next(first), count, param.old(first),
                            grad);
        });
  }
};

class MomentumMaker : public OptimizerMaker {
 public:
  void Make() override {
    DeclareCommon();
    AddState("Velocity", "Zeros at first.");
    AddLearningRate();
    AddAttr<double>("mu", "The share of Velocity that stays.")
        .SetDefault(0.9)
        .EqualGreaterThan(0);
    AddAttr<bool>("use_nesterov",
                  "Whether to descend by Grad + mu * VelocityOut instead.")
        .SetDefault(false);
    AddAttr<double>("rescale_grad", "Multiplies Grad first.").SetDefault(1);
    AddAttr<std::string>(
        "regularization_method",
        "l2_decay then adds regularization_coeff * Param to it.")
        .SetDefault("")
        .InEnum({"", "l2_decay"});
    AddAttr<double>("regularization_coeff", "For l2_decay.").SetDefault(0);
    AddSample({{"Param", {4, 5}},
               {"Grad", {4, 5}},
               {"Velocity", {4, 5}},
               {"LearningRate", {1}, {0.125}}});
    AddComment("Descent by VelocityOut, which is mu * Velocity + Grad.");
  }
};

template <typename T>
class MomentumKernel : public PreparedKernel<T> {
 public:
  Launch Prepare(const ExecutionContext& ctx) const override {
    const auto mu = static_cast<T>(ctx.Attr<double>("mu"));
    const bool decays = !ctx.Attr<std::string>("regularization_method").empty();
    const auto force =
        [factor = static_cast<T>(ctx.Attr<double>("rescale_grad")),
         decay = static_cast<T>(
             decays ? ctx.Attr<double>("regularization_coeff") : 0)](T p, T g) {
          return (factor * g) + (decay * p);
        };
    return PrepareUpdate<T>(
        ctx, [=, param = Updated<T>(ctx, "Param"),
              velocity = Updated<T>(ctx, "Velocity"),
              looks_ahead = ctx.Attr<bool>("use_nesterov")](
                 int64_t first, int64_t count, const T* grad, double rate) {
          const auto accelerate = [=](T p, T g, T v) {
            return (mu * v) + force(p, g);
          };
          const auto descend = [=, step = static_cast<T>(rate)](T p, T g, T v) {
            return p - (step * (looks_ahead ? force(p, g) + (mu * v) : v));
          };
          kernels::MapDense(accelerate, velocity.next(first), count,
                            param.old(first), grad, velocity.old(first));
          kernels::MapDense(descend, param.next(first), count, param.old(first),
                            grad, velocity.next(first));
        });
  }
};

class AdamwMaker : public OptimizerMaker {
 public:
  void Make() override {
    DeclareCommon();
    AddLearningRate();
    AddState("Moment1", "The running mean of Grad; zeros at first.");
    AddState("Moment2", "That of its square.");
    AddState(
        "Beta1Pow",
        "One element: beta1 to the power of the step, which counts from 1.");
    AddState("Beta2Pow", "The same for beta2.");
    AddDecayRate("beta1", "The share of Moment1 that stays.", 0.9);
    AddDecayRate("beta2", "The share of Moment2 that stays.", 0.999);
    AddAttr<double>("epsilon", "Added to the root of the second moment.")
        .SetDefault(1e-8)
        .EqualGreaterThan(0);
    AddAttr<double>("coeff", "Param first shrinks by this times LearningRate.")
        .SetDefault(0.01);
    AddAttr<bool>("with_decay", "Whether it does. If not, this is Adam.")
        .SetDefault(true);
    AddAttr<double>("lr_ratio", "Multiplies LearningRate.").SetDefault(1);
    AddSample({{"Param", {4, 5}},
               {"Grad", {4, 5}},
               {"LearningRate", {1}, {0.125}},
               {"Moment1", {4, 5}},
               {"Moment2", {4, 5}, {0.5, 1, 2}},
               {"Beta1Pow", {1}, {0.5}},
               {"Beta2Pow", {1}, {0.75}}});
    AddComment("Adam, with weight decay apart from the gradient.");
  }
};

template <typename T>
class AdamwKernel : public PreparedKernel<T> {
 public:
  Launch Prepare(const ExecutionContext& ctx) const override {
    const double beta1 = ctx.Attr<double>("beta1");
    const double beta2 = ctx.Attr<double>("beta2");
    const Updated<T> power1(ctx, "Beta1Pow");
    const Updated<T> power2(ctx, "Beta2Pow");
    const auto update = [=, param = Updated<T>(ctx, "Param"),
                         moment1 = Updated<T>(ctx, "Moment1"),
                         moment2 = Updated<T>(ctx, "Moment2"),
                         epsilon = ctx.Attr<double>("epsilon"),
                         ratio = ctx.Attr<double>("lr_ratio"),
                         decay = ctx.Attr<bool>("with_decay")
                                     ? ctx.Attr<double>("coeff")
                                     : 0](int64_t first, int64_t count,
                                          const T* grad, double rate) {
      const auto average = [stays = static_cast<T>(beta1),
                            comes = static_cast<T>(1 - beta1)](T m, T g) {
        return (stays * m) + (comes * g);
      };
      const auto average_square =
          [stays = static_cast<T>(beta2), comes = static_cast<T>(1 - beta2)](
              T v, T g) { return (stays * v) + (comes * g * g); };
      // Adam's bias correction, for moments that start at zero.
      const double root = std::sqrt(1.0 - *power2.old());
      const auto descend =
          [stays = static_cast<T>(1 - (rate * ratio * decay)),
           least = static_cast<T>(epsilon * root),
           step = static_cast<T>(rate * ratio * root / (1.0 - *power1.old()))](
              T p, T m, T v) {
            return (stays * p) - (step * (m / (std::sqrt(v) + least)));
          };
      kernels::MapDense(average, moment1.next(first), count, moment1.old(first),
                        grad);
      kernels::MapDense(average_square, moment2.next(first), count,
                        moment2.old(first), grad);
      kernels::MapDense(descend, param.next(first), count, param.old(first),
                        moment1.next(first), moment2.next(first));
    };
    return [=, update_all = PrepareUpdate<T>(ctx, update)] {
      update_all();
      *power1.next() = static_cast<T>(*power1.old() * beta1);
      *power2.next() = static_cast<T>(*power2.old() * beta2);
    };
  }
};

REGISTER_OP_WITHOUT_GRADIENT(sgd, OptimizerOp, SgdMaker);
REGISTER_OP_KERNELS(sgd, SgdKernel, kWideFloatTypes);
REGISTER_OP_WITHOUT_GRADIENT(momentum, OptimizerOp, MomentumMaker);
REGISTER_OP_KERNELS(momentum, MomentumKernel, kWideFloatTypes);
REGISTER_OP_WITHOUT_GRADIENT(adamw, OptimizerOp, AdamwMaker);
REGISTER_OP_KERNELS(adamw, AdamwKernel, kWideFloatTypes);

}  // namespace
}  // namespace oarlock
