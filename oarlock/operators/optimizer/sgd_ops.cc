// Gradient descent, plain and with momentum.

#include <string>

#include "oarlock/kernels/cpu/map.h"
#include "oarlock/operators/optimizer/optimizer.h"

namespace oarlock {
namespace {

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

REGISTER_OP_WITHOUT_GRADIENT(sgd, OptimizerOp, SgdMaker);
REGISTER_OP_KERNELS(sgd, SgdKernel, kWideFloatTypes);
REGISTER_OP_WITHOUT_GRADIENT(momentum, OptimizerOp, MomentumMaker);
REGISTER_OP_KERNELS(momentum, MomentumKernel, kWideFloatTypes);
REGISTER_OP_VERSION(momentum).AddCheckpoint(
    "Let it decay weights.",
    OpVersionDesc().NewAttr("regularization_method", "The decay.",
                            std::string()));

}  // namespace
}  // namespace oarlock
