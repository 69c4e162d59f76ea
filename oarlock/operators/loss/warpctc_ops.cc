// Connectionist temporal classification (CTC), by the forward-backward
// algorithm, and its gradient.

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "oarlock/autodiff/gradient.h"
#include "oarlock/operators/common/elements.h"
#include "oarlock/operators/common/optional_data.h"
#include "oarlock/operators/shape_rules.h"

namespace oarlock {
namespace {

// Where a sequence's rows are in a tensor.
struct CtcSpan {
  int64_t Row(int64_t i) const { return first + (i * stride); }

  int64_t first;
  int64_t stride;
  int64_t length;
};

// Without lengths, the sequences lie end to end as the LoD of `slot` says.
std::vector<CtcSpan> CtcSpansOf(const ExecutionContext& ctx,
                                const std::string& slot, int time_axis) {
  const Tensor& data = *ctx.Input(slot);
  std::vector<CtcSpan> spans;
  const Tensor* lengths = ctx.Input(slot + "Length");
  if (lengths == nullptr) {
    const auto& offsets = data.lod().front();
    for (size_t i = 0; i + 1 < offsets.size(); ++i) {
      spans.push_back({static_cast<int64_t>(offsets[i]), 1,
                       static_cast<int64_t>(offsets[i + 1] - offsets[i])});
    }
    return spans;
  }
  const int64_t room = data.dims()[time_axis];
  for (int64_t i = 0; i < lengths->numel(); ++i) {
    const int64_t length = IndexReader(*lengths)[i];
    OARLOCK_ENFORCE(
        length >= 0 && length <= room,
        errors::OutOfRange("%sLength must be from 0 to %d, but has %d", slot,
                           room, length));
    spans.push_back(time_axis == 0 ? CtcSpan{i, lengths->numel(), length}
                                   : CtcSpan{i * room, 1, length});
  }
  return spans;
}

// How many sequences input `slot` has by its LoD, and the longest length.
DDim CtcLodSizes(const InferShapeContext& ctx, const char* slot) {
  if (!ctx.IsRuntime()) return {Dim(), Dim()};
  const LoD& lod = ctx.GetInputLoD(slot);
  OARLOCK_ENFORCE(lod.size() == 1 && !lod[0].empty(),
                  errors::InvalidArgument(
                      "%s needs its lengths, or one level of LoD", slot));
  int64_t longest = 0;
  for (size_t i = 0; i + 1 < lod[0].size(); ++i) {
    longest =
        std::max(longest, static_cast<int64_t>(lod[0][i + 1] - lod[0][i]));
  }
  return {std::ssize(lod[0]) - 1, longest};
}

// [steps, sequences, classes], whichever form the logits have.
DDim CtcPaddedDims(const InferShapeContext& ctx) {
  if (!ctx.HasInput("LogitsLength")) {
    const Dim classes = MatchInputDim(ctx, "Logits", {Dim(), Dim()})[1];
    const DDim sizes = CtcLodSizes(ctx, "Logits");
    return {sizes[1], sizes[0], classes};
  }
  DDim dims = MatchInputDim(ctx, "Logits", {Dim(), Dim(), Dim()});
  const bool is_column = ctx.GetInputDim("LogitsLength").size() == 2;
  dims[1] = MatchInputDim(ctx, "LogitsLength",
                          is_column ? DDim{dims[1], 1} : DDim{dims[1]})[0];
  return dims;
}

class CtcMaker : public OpProtoAndCheckerMaker {
 protected:
  void AddLogits() {
    AddTypeVar("T", kWideFloatTypes);
    AddInput("Logits",
             "Scores before softmax: [steps, sequences, classes] with "
             "LogitsLength, or else [rows, classes] with a LoD.")
        .OfType("T");
  }
  void AddLogitsLength() {
    AddInput("LogitsLength", "How many steps each sequence has.")
        .OfType(kIndexTypes)
        .AsDispensable();
    AddAttr<bool>("norm_by_times",
                  "Whether each sequence's gradient, but not its loss, is "
                  "divided by its number of steps.")
        .SetDefault(false);
  }
};

class WarpCtcMaker : public CtcMaker {
 public:
  void Make() override {
    AddLogits();
    AddInput("Label",
             "The true classes: [sequences, longest] with LabelLength, or else "
             "[rows, 1] with a LoD.")
        .OfType(kIndexTypes);
    AddLogitsLength();
    AddInput("LabelLength", "How many labels each sequence has.")
        .OfType(kIndexTypes)
        .AsDispensable();
    AddOutput("Loss", "[sequences, 1].").OfType("T");
    AddOutput("WarpCTCGrad",
              "The gradient of each loss: [steps, sequences, classes].")
        .OfType("T")
        .AsDispensable()
        .NoGradient();
    AddAttr<int>("blank", "The class that stands for no label.")
        .SetDefault(0)
        .EqualGreaterThan(0);
    MarkSurrogateGradient(/*only_if=*/"norm_by_times");
    AddSample({{"Logits", {5, 2, 4}},
               {"Label", {2, 3}, {1, 2, 2}},
               {"LogitsLength", {2}, {5, 4}},
               {"LabelLength", {2}, {3, 2}}});
    AddComment(
        "The CTC loss: minus the logarithm of the probability of all "
        "alignments of the labels. It is 0 if there are too few steps for "
        "any.");
  }
};

class WarpCtcOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    OARLOCK_ENFORCE(
        ctx->HasInput("LogitsLength") == ctx->HasInput("LabelLength"),
        errors::InvalidArgument("LogitsLength and LabelLength go together"));
    const DDim dims = CtcPaddedDims(*ctx);
    const int blank = ctx->Attr<int>("blank");
    OARLOCK_ENFORCE(!dims[2].is_known() || blank < dims[2],
                    errors::InvalidArgument(
                        "blank %d is none of the %s classes", blank, dims[2]));
    if (ctx->HasInput("LabelLength")) {
      MatchInputDim(*ctx, "Label", {dims[1], Dim()});
      const bool is_column = ctx->GetInputDim("LabelLength").size() == 2;
      MatchInputDim(*ctx, "LabelLength",
                    is_column ? DDim{dims[1], 1} : DDim{dims[1]});
    } else {
      MatchInputDim(*ctx, "Label", {Dim(), 1});
      const Dim count = CtcLodSizes(*ctx, "Label")[0];
      OARLOCK_ENFORCE(
          !ctx->IsRuntime() || count == dims[1],
          errors::InvalidArgument("Logits has %s sequences, but Label has %s",
                                  dims[1], count));
    }
    ctx->SetOutputDim("Loss", {dims[1], 1});
    ctx->SetOutputDim("WarpCTCGrad", dims);
  }
};

constexpr double kLogOfZero = -std::numeric_limits<double>::infinity();

double LogOfSum(double a, double b) {
  if (a < b) std::swap(a, b);
  return b == kLogOfZero ? a : a + std::log1p(std::exp(b - a));
}

// The alignments of one sequence. Its states are the labels, with a blank
// before, between and after them. All probabilities are kept as logarithms.
template <typename T>
class CtcLattice {
 public:
  CtcLattice(const T* logits, int64_t classes, CtcSpan steps,
             const std::vector<int64_t>& states)
      : logits_(logits), classes_(classes), steps_(steps), states_(states) {
    for (int64_t t = 0; t < steps.length; ++t) {
      const T* row = logits + (steps.Row(t) * classes);
      const double most = *std::max_element(row, row + classes);
      double sum = 0;
      for (int64_t c = 0; c < classes; ++c) sum += std::exp(row[c] - most);
      normalizers_.push_back(most + std::log(sum));
    }
  }

  // Returns the loss. Step t's gradient goes to `grad + t * stride`, if given.
  double Solve(T* grad, int64_t stride) const {
    const int64_t count = std::ssize(states_);
    const std::vector<double> forward = Sweep(/*is_backward=*/false);
    const double* last = forward.data() + (steps_.length * count);
    const double total = LogOfSum(last[-1], count > 1 ? last[-2] : kLogOfZero);
    if (grad == nullptr || total == kLogOfZero) return -total;
    const std::vector<double> backward = Sweep(/*is_backward=*/true);
    std::vector<double> slopes(classes_);
    for (int64_t t = 0; t < steps_.length; ++t) {
      for (int64_t c = 0; c < classes_; ++c) slopes[c] = std::exp(Log(t, c));
      for (int64_t s = 0; s < count; ++s) {
        // Both sweeps have counted this step's own probability.
        const double both =
            forward[(t * count) + s] + backward[(t * count) + s];
        if (both == kLogOfZero) continue;
        slopes[states_[s]] -= std::exp(both - Log(t, states_[s]) - total);
      }
      std::ranges::transform(slopes, grad + (t * stride),
                             [](double x) { return static_cast<T>(x); });
    }
    return -total;
  }

 private:
  double Log(int64_t step, int64_t label) const {
    return logits_[(steps_.Row(step) * classes_) + label] - normalizers_[step];
  }

  // For each step and state, the probability of all paths that reach it from
  // the start, or from the end.
  std::vector<double> Sweep(bool is_backward) const {
    const int64_t count = std::ssize(states_);
    const int64_t way = is_backward ? -1 : 1;
    std::vector<double> paths(steps_.length * count);
    for (int64_t i = 0; i < steps_.length; ++i) {
      const int64_t t = is_backward ? steps_.length - 1 - i : i;
      for (int64_t j = 0; j < count; ++j) {
        const int64_t s = is_backward ? count - 1 - j : j;
        double sum = j < 2 ? 0 : kLogOfZero;
        if (i > 0) {
          const double* before = &paths[((t - way) * count) + s];
          sum = j > 0 ? LogOfSum(*before, before[-way]) : *before;
          // A path may skip the blank between two different labels.
          if (j > 1 && states_[s] != states_[s - (2 * way)]) {
            sum = LogOfSum(sum, before[-2 * way]);
          }
        }
        paths[(t * count) + s] = sum + Log(t, states_[s]);
      }
    }
    return paths;
  }

  const T* logits_;
  int64_t classes_;
  CtcSpan steps_;
  const std::vector<int64_t>& states_;
  std::vector<double> normalizers_;
};

template <typename T>
class WarpCtcKernel : public OpKernel<T> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    const Tensor& logits = *ctx.Input("Logits");
    const int64_t classes = logits.dims()[logits.dims().size() - 1];
    const std::vector<CtcSpan> steps = CtcSpansOf(ctx, "Logits", 0);
    const std::vector<std::vector<int64_t>> states = StatesOf(ctx, classes);
    const int64_t count = std::ssize(steps);
    T* loss = ctx.Output("Loss")->data<T>();
    T* grad = DataOrNull<T>(ctx.Output("WarpCTCGrad"));
    if (grad != nullptr) {
      std::fill_n(grad, ctx.Output("WarpCTCGrad")->numel(), 0);
    }
    ctx.device_context<CPUDeviceContext>().ParallelFor(
        count, /*cost=*/64 * (1 + (logits.numel() / count)),
        [&](int64_t begin, int64_t end) {
          for (int64_t i = begin; i < end; ++i) {
            loss[i] = 0;
            if (steps[i].length < FewestSteps(states[i])) continue;
            const CtcLattice<T> lattice(logits.data<T>(), classes, steps[i],
                                        states[i]);
            loss[i] = static_cast<T>(
                lattice.Solve(grad == nullptr ? nullptr : grad + (i * classes),
                              count * classes));
          }
        });
  }

 private:
  static std::vector<std::vector<int64_t>> StatesOf(const ExecutionContext& ctx,
                                                    int64_t classes) {
    const IndexReader labels(*ctx.Input("Label"));
    std::vector<std::vector<int64_t>> all;
    for (const CtcSpan& span : CtcSpansOf(ctx, "Label", 1)) {
      auto& states =
          all.emplace_back((2 * span.length) + 1, ctx.Attr<int>("blank"));
      for (int64_t i = 0; i < span.length; ++i) {
        const int64_t label = labels[span.Row(i)];
        OARLOCK_ENFORCE(label >= 0 && label < classes,
                        errors::OutOfRange("label %d is none of the %d classes",
                                           label, classes));
        states[(2 * i) + 1] = label;
      }
    }
    return all;
  }

  // A repeated label needs a blank before it.
  static int64_t FewestSteps(const std::vector<int64_t>& states) {
    int64_t fewest = 1;
    for (size_t s = 3; s < states.size(); s += 2) {
      fewest += states[s] == states[s - 2] ? 2 : 1;
    }
    return fewest;
  }
};

REGISTER_OPERATOR(warpctc, WarpCtcOp, WarpCtcMaker);
REGISTER_OP_KERNELS(warpctc, WarpCtcKernel, kWideFloatTypes);
REGISTER_OP_GRADIENT(warpctc, [](const GradContext& ctx) {
  ctx.SetInputGrad("Logits",
                   Apply("warpctc_logits_grad",
                         {{"Logits", ctx.Input("Logits")},
                          {"LogitsLength", ctx.Input("LogitsLength")},
                          {"WarpCTCGrad", ctx.Output("WarpCTCGrad")},
                          {"Grad", ctx.OutputGrad("Loss")}},
                         {{"norm_by_times", ctx.GetAttr("norm_by_times")}}));
});

class WarpCtcGradMaker : public CtcMaker {
 public:
  void Make() override {
    // The kernel reads only its shape. But Out depends on its values through
    // WarpCTCGrad, so a second derivative must fail here and not be 0.
    AddLogits();
    AddLogitsLength();
    AddInput("WarpCTCGrad", "As warpctc gave it.").OfType("T");
    AddInput("Grad", "The gradient of Loss.").OfType("T");
    AddOutput("Out", "The gradient of Logits.").OfType("T");
    AddSample({{"Logits", {5, 2, 4}},
               {"LogitsLength", {2}, {5, 4}},
               {"WarpCTCGrad", {5, 2, 4}},
               {"Grad", {2, 1}}});
    AddComment("The gradient of warpctc.");
  }
};

class WarpCtcGradOp : public UnchangedShapeOp {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const DDim dims = MatchInputDim(*ctx, "WarpCTCGrad", CtcPaddedDims(*ctx));
    MatchInputDim(*ctx, "Grad", {dims[1], 1});
    UnchangedShapeOp::InferShape(ctx);
  }
};

template <typename T>
class WarpCtcGradKernel : public OpKernel<T> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    const Tensor& slopes = *ctx.Input("WarpCTCGrad");
    const int64_t count = slopes.dims()[1];
    const int64_t classes = slopes.dims()[2];
    const std::vector<CtcSpan> steps = CtcSpansOf(ctx, "Logits", 0);
    T* out = ctx.Output("Out")->data<T>();
    std::fill_n(out, ctx.Output("Out")->numel(), 0);
    for (int64_t i = 0; i < count; ++i) {
      T factor = ctx.Input("Grad")->data<T>()[i];
      if (ctx.Attr<bool>("norm_by_times") && steps[i].length > 0) {
        factor /= static_cast<T>(steps[i].length);
      }
      for (int64_t t = 0; t < steps[i].length; ++t) {
        const T* row = slopes.data<T>() + (((t * count) + i) * classes);
        std::transform(row, row + classes, out + (steps[i].Row(t) * classes),
                       [&](T slope) { return slope * factor; });
      }
    }
  }
};

REGISTER_OPERATOR(warpctc_logits_grad, WarpCtcGradOp, WarpCtcGradMaker);
REGISTER_OP_KERNELS(warpctc_logits_grad, WarpCtcGradKernel, kWideFloatTypes);

}  // namespace
}  // namespace oarlock
