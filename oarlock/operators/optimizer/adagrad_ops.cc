// Adagrad, and Adadelta, which refines it.

#include <cmath>

#include "oarlock/kernels/cpu/map.h"
#include "oarlock/operators/optimizer/optimizer.h"

namespace oarlock {
namespace {

class AdagradMaker : public OptimizerMaker {
 public:
  void Make() override {
    DeclareCommon();
    AddState("Moment", "The sum of the squares of Grad; zeros at first.");
    AddLearningRate();
    AddEpsilon("Added to the root of MomentOut.", 1e-6);
    AddMultiPrecision();
    AddSample({{"Param", {4, 5}},
               {"Grad", {4, 5}},
               {"Moment", {4, 5}, {0.5, 1, 2}},
               {"LearningRate", {1}, {0.125}}});
    AddComment("Descent by Grad over the root of MomentOut.");
  }
};

template <typename T>
class AdagradKernel : public PreparedKernel<T> {
 public:
  Launch Prepare(const ExecutionContext& ctx) const override {
    return PrepareUpdate<T>(
        ctx,
        [param = Updated<T>(ctx, "Param"), moment = Updated<T>(ctx, "Moment"),
         epsilon = static_cast<T>(ctx.Attr<double>("epsilon"))](
            int64_t first, int64_t count, const T* grad, double rate) {
          const auto descend = [=, step = static_cast<T>(rate)](T p, T g, T m) {
            return p - (step * g / (std::sqrt(m) + epsilon));
          };
          kernels::MapDense([](T m, T g) { return m + (g * g); },
                            moment.next(first), count, moment.old(first), grad);
          kernels::MapDense(descend, param.next(first), count, param.old(first),
                            grad, moment.next(first));
        });
  }
};

class AdadeltaMaker : public OptimizerMaker {
 public:
  void Make() override {
    DeclareCommon();
    AddState("AvgSquaredGrad",
             "The running mean of the square of Grad; zeros at first.");
    AddState("AvgSquaredUpdate", "That of the update, before LearningRate.");
    AddLearningRate();
    AddDecayRate("rho", "The share of each mean that stays.", 0.95);
    AddEpsilon("Added to each mean, under its root.", 1e-6);
    AddMultiPrecision();
    AddSample({{"Param", {4, 5}},
               {"Grad", {4, 5}},
               {"AvgSquaredGrad", {4, 5}, {0.5, 1, 2}},
               {"AvgSquaredUpdate", {4, 5}, {0.25, 1}},
               {"LearningRate", {1}, {0.125}}});
    AddComment(
        "Descent by Grad times the root of AvgSquaredUpdate over that of "
        "AvgSquaredGradOut.");
  }
};

template <typename T>
class AdadeltaKernel : public PreparedKernel<T> {
 public:
  Launch Prepare(const ExecutionContext& ctx) const override {
    return PrepareUpdate<T>(
        ctx, [param = Updated<T>(ctx, "Param"),
              grads = Updated<T>(ctx, "AvgSquaredGrad"),
              updates = Updated<T>(ctx, "AvgSquaredUpdate"),
              average = AverageSquare<T>(ctx.Attr<double>("rho")),
              epsilon = static_cast<T>(ctx.Attr<double>("epsilon"))](
                 int64_t first, int64_t count, const T* grad, double rate) {
          const auto change = [=](T g, T of_grad, T of_update) {
            return std::sqrt(of_update + epsilon) /
                   std::sqrt(of_grad + epsilon) * g;
          };
          const auto descend = [=, step = static_cast<T>(rate)](
                                   T p, T g, T of_grad, T of_update) {
            return p - (step * change(g, of_grad, of_update));
          };
          const auto remember = [=](T g, T of_grad, T of_update) {
            return average(of_update, change(g, of_grad, of_update));
          };
          kernels::MapDense(average, grads.next(first), count, grads.old(first),
                            grad);
          kernels::MapDense(descend, param.next(first), count, param.old(first),
                            grad, grads.next(first), updates.old(first));
          kernels::MapDense(remember, updates.next(first), count, grad,
                            grads.next(first), updates.old(first));
        });
  }
};

REGISTER_OP_WITHOUT_GRADIENT(adagrad, OptimizerOp, AdagradMaker);
REGISTER_OP_KERNELS(adagrad, AdagradKernel, kWideFloatTypes);
REGISTER_OP_WITHOUT_GRADIENT(adadelta, OptimizerOp, AdadeltaMaker);
REGISTER_OP_KERNELS(adadelta, AdadeltaKernel, kWideFloatTypes);

}  // namespace
}  // namespace oarlock
