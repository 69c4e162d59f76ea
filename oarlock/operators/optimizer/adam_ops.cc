// Adam, and Adam with decoupled weight decay.

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>

#include "oarlock/kernels/cpu/map.h"
#include "oarlock/operators/optimizer/optimizer.h"

namespace oarlock {
namespace {

class AdamFamilyMaker : public OptimizerMaker {
 protected:
  void DeclareAdam() {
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
    AddEpsilon("Added to the root of the second moment.", 1e-8);
    AddSample({{"Param", {4, 5}},
               {"Grad", {4, 5}},
               {"LearningRate", {1}, {0.125}},
               {"Moment1", {4, 5}},
               {"Moment2", {4, 5}, {0.5, 1, 2}},
               {"Beta1Pow", {1}, {0.5}},
               {"Beta2Pow", {1}, {0.75}}});
  }
};

class AdamwMaker : public AdamFamilyMaker {
 public:
  void Make() override {
    DeclareAdam();
    AddAttr<double>("coeff", "Param first shrinks by this times LearningRate.")
        .SetDefault(0.01);
    AddAttr<bool>("with_decay", "Whether it does. If not, this is Adam.")
        .SetDefault(true);
    AddAttr<double>("lr_ratio", "Multiplies LearningRate.").SetDefault(1);
    AddComment("Adam, with weight decay apart from the gradient.");
  }
};

class AdamMaker : public AdamFamilyMaker {
 public:
  void Make() override {
    DeclareAdam();
    AddInput("Moment2Max", "The greatest Moment2 so far, for `amsgrad`.")
        .OfType("T")
        .AsDispensable();
    AddOutput("Moment2MaxOut", "The next Moment2Max, or else Moment2Out.")
        .OfType("T")
        .AsDispensable();
    AddInput("SkipUpdate", "One element. If true, the state stays as it is.")
        .OfType(DataType::kBool)
        .AsDispensable()
        .OnHost();
    for (const auto& [slot, attr] :
         {std::pair{"Beta1Tensor", "beta1"}, std::pair{"Beta2Tensor", "beta2"},
          std::pair{"EpsilonTensor", "epsilon"}}) {
      AddInput(slot, std::string("One element, in place of ") + attr + ".")
          .OfType(kWideFloatTypes)
          .AsDispensable()
          .OnHost();
    }
    AddAttr<bool>("amsgrad", "Whether to divide by Moment2MaxOut instead.")
        .SetDefault(false);
    AddAttr<bool>(
        "use_global_beta_pow",
        "Whether Beta1Pow and Beta2Pow stay, for the caller to advance.")
        .SetDefault(false);
    AddAttr<bool>("lazy_mode", "It changes nothing for a dense Grad.")
        .SetDefault(false);
    AddAttr<int64_t>("min_row_size_to_use_multithread", "Nor does this.")
        .SetDefault(1000);
    AddMultiPrecision();
    AddComment(
        "Descent by the running mean of Grad, over the root of that of its "
        "square.");
  }
};

class AdamOp : public OptimizerOp {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    OptimizerOp::InferShape(ctx);
    for (const char* slot :
         {"SkipUpdate", "Beta1Tensor", "Beta2Tensor", "EpsilonTensor"}) {
      if (ctx->HasInput(slot)) CheckOneElement(*ctx, slot);
    }
    if (ctx->HasAttr("amsgrad") && !ctx->HasInput("Moment2Max")) {
      OARLOCK_ENFORCE(!ctx->Attr<bool>("amsgrad"),
                      errors::InvalidArgument("amsgrad needs Moment2Max"));
      ctx->SetOutputDim("Moment2MaxOut", ctx->GetInputDim("Param"));
    }
    for (const std::string slot : {"Beta1Pow", "Beta2Pow"}) {
      CheckOneElement(*ctx, slot);
      ctx->ShareDim(slot, slot + "Out");
    }
  }
};

template <typename T>
class AdamKernel : public PreparedKernel<T> {
 public:
  Launch Prepare(const ExecutionContext& ctx) const override {
    const auto is_on = [&](const char* name) {
      return ctx.HasAttr(name) && ctx.Attr<bool>(name);
    };
    const auto optional = [&](const char* slot) {
      return ctx.HasInput(slot) ? ctx.Input(slot) : nullptr;
    };
    const auto setting = [&](const char* slot, const char* attr) {
      return [given = optional(slot), fixed = ctx.Attr<double>(attr)] {
        return given == nullptr ? fixed : given->at(0).template To<double>();
      };
    };
    const auto beta1 = setting("Beta1Tensor", "beta1");
    const auto beta2 = setting("Beta2Tensor", "beta2");
    const auto is_skipped = [skip = optional("SkipUpdate")] {
      return skip != nullptr && *skip->template data<bool>();
    };
    const Updated<T> power1(ctx, "Beta1Pow");
    const Updated<T> power2(ctx, "Beta2Pow");
    const auto update =
        [=, param = Updated<T>(ctx, "Param"),
         moment1 = Updated<T>(ctx, "Moment1"),
         moment2 = Updated<T>(ctx, "Moment2"),
         old_peak = optional("Moment2Max"),
         next_peak = ctx.HasOutput("Moment2MaxOut")
                         ? ctx.Output("Moment2MaxOut")
                         : nullptr,
         is_amsgrad = is_on("amsgrad"),
         epsilon = setting("EpsilonTensor", "epsilon"),
         ratio = ctx.HasAttr("lr_ratio") ? ctx.Attr<double>("lr_ratio") : 1,
         decay = is_on("with_decay") ? ctx.Attr<double>("coeff") : 0](
            int64_t first, int64_t count, const T* grad, double rate) {
          const T* squares = moment2.next(first);
          const T* peak = old_peak == nullptr
                              ? squares
                              : old_peak->template data<T>() + first;
          if (is_skipped()) {
            for (const Updated<T>& state : {param, moment1, moment2}) {
              std::copy_n(state.old(first), count, state.next(first));
            }
          } else {
            const auto average = [stays = static_cast<T>(beta1()),
                                  comes = static_cast<T>(1 - beta1())](T m,
                                                                       T g) {
              return (stays * m) + (comes * g);
            };
            // Adam's bias correction, for moments that start at zero.
            const double root = std::sqrt(1.0 - *power2.old());
            const auto descend =
                [stays = static_cast<T>(1 - (rate * ratio * decay)),
                 least = static_cast<T>(epsilon() * root),
                 step = static_cast<T>(rate * ratio * root /
                                       (1.0 - *power1.old()))](T p, T m, T v,
                                                               T most) {
                  return (stays * p) -
                         (step * (m / (std::sqrt(std::max(v, most)) + least)));
                };
            kernels::MapDense(average, moment1.next(first), count,
                              moment1.old(first), grad);
            kernels::MapDense(AverageSquare<T>(beta2()), moment2.next(first),
                              count, moment2.old(first), grad);
            kernels::MapDense(descend, param.next(first), count,
                              param.old(first), moment1.next(first), squares,
                              is_amsgrad ? peak : squares);
          }
          if (next_peak == nullptr) return;
          kernels::MapDense([](T a, T b) { return std::max(a, b); },
                            next_peak->template data<T>() + first, count, peak,
                            is_amsgrad && !is_skipped() ? squares : peak);
        };
    return [=, update_all = PrepareUpdate<T>(ctx, update),
            is_global = is_on("use_global_beta_pow")] {
      for (const double beta : {beta1(), beta2()}) {
        OARLOCK_ENFORCE(
            beta >= 0 && beta < 1,
            errors::InvalidArgument(
                "a beta must be at least 0 and below 1, got %s", beta));
      }
      update_all();
      const bool stays = is_global || is_skipped();
      *power1.next() = static_cast<T>(*power1.old() * (stays ? 1 : beta1()));
      *power2.next() = static_cast<T>(*power2.old() * (stays ? 1 : beta2()));
    };
  }
};

REGISTER_OP_WITHOUT_GRADIENT(adamw, AdamOp, AdamwMaker);
REGISTER_OP_KERNELS(adamw, AdamKernel, kWideFloatTypes);
REGISTER_OP_WITHOUT_GRADIENT(adam, AdamOp, AdamMaker);
REGISTER_OP_KERNELS(adam, AdamKernel, kWideFloatTypes);

}  // namespace
}  // namespace oarlock
