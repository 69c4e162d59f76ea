// Paddle's operators for quantised models and quantisation-aware training.

#include <algorithm>
#include <cmath>
#include <span>
#include <string>
#include <vector>

#include "oarlock/autodiff/gradient.h"
#include "oarlock/kernels/cpu/map.h"
#include "oarlock/operators/common/optional_data.h"
#include "oarlock/operators/quantization/paddle_quantizer.h"
#include "oarlock/operators/shape_rules.h"

namespace oarlock {
namespace {

auto AttrFinder(const OpContext& ctx) {
  return [&ctx](std::string_view name) {
    return ctx.HasAttr(name) ? &ctx.GetAttr(name) : nullptr;
  };
}

void CheckBitLength(int bits) {
  OARLOCK_ENFORCE(
      bits >= 2 && bits <= 16,
      errors::InvalidArgument("must be from 2 to 16, got %d", bits));
}

class PaddleQuantizeMaker : public OpProtoAndCheckerMaker {
 protected:
  void AddNumbers() {
    AddTypeVar("T", kWideFloatTypes);
    AddInput("X", "The numbers.").OfType("T");
  }
  SlotBuilder AddStatistic(std::string_view name, std::string_view comment) {
    return AddInput(name, comment).OfType("T").NoGradient();
  }
  SlotBuilder AddNextStatistic(std::string_view name,
                               std::string_view comment) {
    return AddOutput(name, comment).OfType("T").NoGradient();
  }
  void AddResults(bool dequantizes) {
    AddOutput("Out", dequantizes ? "X, rounded to steps of scale / qmax."
                                 : "The whole numbers round(X / scale * qmax).")
        .OfType("T");
    AddNextStatistic("OutScale", "The scales that were used, 1-D.")
        .AsIntermediate();
    AddRounding(1);
  }
  void AddRounding(int by_default) {
    AddAttr<int>("bit_length", "qmax is 2 ** (bit_length - 1) - 1.")
        .SetDefault(8)
        .AddCustomChecker(CheckBitLength);
    AddAttr<int>("round_type",
                 "0 rounds ties to even, and saturates at -qmax - 1 and qmax. "
                 "1 rounds them away from zero, and saturates at -qmax and "
                 "qmax.")
        .SetDefault(by_default)
        .InEnum({0, 1});
  }
  void AddIsTest(bool by_default) {
    AddAttr<bool>("is_test",
                  "Whether the scale and the state stay as they are.")
        .SetDefault(by_default);
  }
  void AddMovingAverage() {
    AddStatistic("InAccum", "One element: the decayed sum of max(abs(X)).")
        .AsDispensable();
    AddStatistic("InState", "One element: the decayed count of its terms.")
        .AsDispensable();
    AddNextStatistic("OutState", "The next InState.").AsDispensable();
    AddNextStatistic("OutAccum", "The next InAccum.").AsDispensable();
    AddAttr<float>("moving_rate", "The share of both that stays.")
        .SetDefault(0.9F)
        .EqualGreaterThan(0);
  }
  void Describe(const std::string& scale, bool dequantizes) {
    if (dequantizes) MarkSurrogateGradient();
    AddComment(dequantizes ? "Quantises and dequantises by " + scale +
                                 ". The gradient passes straight through."
                           : "Quantises by " + scale + ".");
  }
};

template <bool kDequantizes>
class FakeAbsMaxMaker : public PaddleQuantizeMaker {
 public:
  void Make() override {
    AddNumbers();
    AddResults(kDequantizes);
    Describe("the scale max(abs(X))", kDequantizes);
  }
};

template <bool kDequantizes>
class FakeChannelWiseMaker : public PaddleQuantizeMaker {
 public:
  void Make() override {
    AddNumbers();
    AddResults(kDequantizes);
    AddAttr<int>("quant_axis", "Where the channels are.")
        .SetDefault(0)
        .EqualGreaterThan(0);
    if (!kDequantizes) {
      AddAttr<bool>("is_test", "It changes nothing.").SetDefault(false);
    }
    Describe("the scale max(abs(X)) of each channel", kDequantizes);
  }
};

template <bool kDequantizes>
class FakeMovingAverageMaker : public PaddleQuantizeMaker {
 public:
  void Make() override {
    AddNumbers();
    AddStatistic("InScale", "One element: the scale, if `is_test`.");
    AddResults(kDequantizes);
    AddMovingAverage();
    AddIsTest(false);
    AddSample({{"X", {4, 5}},
               {"InScale", {1}, {0.75}},
               {"InAccum", {1}, {1.5}},
               {"InState", {1}, {2}}});
    Describe("the scale OutAccum / OutState, a moving average of max(abs(X))",
             kDequantizes);
  }
};

class FakeRangeMaker : public PaddleQuantizeMaker {
 public:
  void Make() override {
    AddNumbers();
    AddStatistic("InScale", "One element: the last scale.");
    AddInput("Iter", "One element: the step, from 0. Training needs it.")
        .OfType(kIndexTypes)
        .AsDispensable();
    AddStatistic("InScales", "The last OutScales. Without it, zeros.")
        .AsDispensable();
    AddResults(/*dequantizes=*/false);
    AddNextStatistic("OutScales", "max(abs(X)) of each step in the window.")
        .AsDispensable();
    AddAttr<int>("window_size", "How many steps count.")
        .SetDefault(10000)
        .GreaterThan(0);
    AddIsTest(false);
    AddSample({{"X", {4, 5}}, {"InScale", {1}, {0.75}}, {"Iter", {1}, {2}}},
              {{"window_size", 3}});
    Describe("the greatest max(abs(X)) of the last steps", false);
  }
};

class MovingAverageScaleMaker : public PaddleQuantizeMaker {
 public:
  void Make() override {
    AddNumbers();
    AddOutput("Out", "X.").OfType("T").AsDispensable();
    AddNextStatistic("OutScale", "OutAccum / OutState, or 0 without a state.")
        .AsIntermediate();
    AddMovingAverage();
    AddIsTest(false);
    AddSample({{"X", {4, 5}}, {"InAccum", {1}, {1.5}}, {"InState", {1}, {2}}});
    AddComment("Keeps a moving average of max(abs(X)).");
  }
};

template <bool kDequantizes>
class LinearQuantizeMaker : public PaddleQuantizeMaker {
 public:
  void Make() override {
    if (kDequantizes) {
      AddTypeVar("T", kWideFloatTypes);
      AddInput("X", "The integers, which floats may hold.")
          .OfType(kWideFloatTypes | kTypes<int8_t, float16, bfloat16>);
    } else {
      AddNumbers();
    }
    AddStatistic("Scale", "What qmax stands for, in each channel or in all.");
    AddInput("ZeroPoint", "It changes nothing, as in Paddle.")
        .OfType(kNumberTypes)
        .ShapeOnly()
        .NoGradient();
    AddOutput("Y", kDequantizes ? "The numbers." : "The whole numbers.")
        .OfType("T");
    AddMovingAverage();
    AddNextStatistic("OutScale", "The scales that were used, 1-D.")
        .AsDispensable();
    AddAttr<int>("quant_axis", "Where the channels are, or -1 for one scale.")
        .SetDefault(0)
        .EqualGreaterThan(-1);
    AddRounding(0);
    AddAttr<int>("qmax",
                 "Unless 0, it replaces that of bit_length. With ties to even, "
                 "448 and 57344 round to float8_e4m3fn and float8_e5m2.")
        .SetDefault(0)
        .AddCustomChecker([](int qmax) {
          OARLOCK_ENFORCE(
              qmax >= 0 && qmax <= UINT16_MAX,
              errors::InvalidArgument("must be from 0 to 65535, got %d", qmax));
        });
    AddAttr<int>("qmin", "It changes nothing, as in Paddle.").SetDefault(-128);
    AddAttr<bool>("only_observer", "Whether Y is just X.").SetDefault(false);
    AddIsTest(true);
    AddSample({{"X", {4, 5}}, {"Scale", {4}, {0.75, 1.5}}, {"ZeroPoint", {4}}});
    AddComment(
        kDequantizes
            ? "X * Scale / qmax."
            : "round(X / Scale * qmax). In training, the scale is "
              "max(abs(X)) of each channel, or else its moving average.");
  }
};

// Returns how many scales `x` takes, and checks that `scale` has as many.
Dim MatchScales(const DDim& x, int axis, const Tensor* scale) {
  OARLOCK_ENFORCE(
      axis < x.size(),
      errors::InvalidArgument("X of shape %s has no axis %d", x, axis));
  const Dim wanted = axis < 0 ? Dim(1) : x[axis];
  if (scale == nullptr) return wanted;
  const Dim given = scale->dims().numel();
  OARLOCK_ENFORCE(
      !wanted.is_known() || !given.is_known() || wanted == given,
      errors::InvalidArgument("X of shape %s takes %s scales, but there are %s",
                              x, wanted, given));
  return wanted;
}

class PaddleQuantizeOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    using enum PaddleQuantizer::Scale;
    const auto quantizer = PaddleQuantizer::Of(ctx->Type(), AttrFinder(*ctx));
    const Dim scales =
        MatchScales(ctx->GetInputDim("X"), quantizer.axis,
                    ctx->HasInput(quantizer.scale_slot)
                        ? ctx->Inputs(quantizer.scale_slot).front()
                        : nullptr);
    if (ctx->HasOutput(quantizer.out_slot)) {
      ctx->ShareDim("X", quantizer.out_slot);
      ctx->ShareLoD("X", quantizer.out_slot);
    }
    ctx->SetOutputDim("OutScale", {scales});
    for (const char* slot : {"InAccum", "InState", "Iter"}) {
      if (ctx->HasInput(slot)) CheckOneElement(*ctx, slot);
    }
    for (const char* slot : {"OutAccum", "OutState"}) {
      if (ctx->HasOutput(slot)) ctx->SetOutputDim(slot, {1});
    }
    OARLOCK_ENFORCE(quantizer.scale != kMovingAverage ||
                        (ctx->HasInput("InAccum") && ctx->HasInput("InState")),
                    errors::InvalidArgument(
                        "without is_test, it needs InAccum and InState"));
    OARLOCK_ENFORCE(quantizer.scale != kWindow || ctx->HasInput("Iter"),
                    errors::InvalidArgument("without is_test, it needs Iter"));
    if (ctx->HasAttr("window_size")) {
      const DDim window = {ctx->Attr<int>("window_size")};
      if (ctx->HasInput("InScales")) MatchInputDim(*ctx, "InScales", window);
      ctx->SetOutputDim("OutScales", window);
    }
  }
};

template <typename T>
std::vector<T> CheckedScales(const Tensor& scale) {
  std::vector<T> scales(scale.data<T>(), scale.data<T>() + scale.numel());
  for (const T value : scales) {
    OARLOCK_ENFORCE(
        value >= 0 && std::isfinite(value),
        errors::InvalidArgument(
            "a scale must be finite and not negative, but one is %s", value));
  }
  return scales;
}

// So that a model with a bad scale does not load.
template <typename T>
void CheckConstantScales(const ExecutionContext& ctx, std::string_view slot) {
  if (!ctx.HasInput(slot)) return;
  for (const Tensor* scale : ctx.MultiInput(slot)) {
    if (scale->IsInitialized()) CheckedScales<T>(*scale);
  }
}

// Calls `map(channel, first, count)` on runs of elements that share a scale.
void ForEachScaledRun(const ExecutionContext& ctx, const kernels::Lanes& lanes,
                      absl::FunctionRef<void(int64_t, int64_t, int64_t)> map) {
  ctx.device_context<CPUDeviceContext>().ParallelFor(
      lanes.count() * lanes.size, /*cost=*/2, [&](int64_t first, int64_t end) {
        while (first < end) {
          const int64_t run = first / lanes.inner;
          const int64_t stop = std::min(end, (run + 1) * lanes.inner);
          map(run % lanes.size, first, stop - first);
          first = stop;
        }
      });
}

template <typename T>
class PaddleQuantizeKernel : public OpKernel<T> {
 public:
  explicit PaddleQuantizeKernel(const ExecutionContext& ctx) {
    const auto quantizer = PaddleQuantizer::Of(ctx.Type(), AttrFinder(ctx));
    if (quantizer.scale == PaddleQuantizer::Scale::kGiven) {
      CheckConstantScales<T>(ctx, quantizer.scale_slot);
    }
  }

  void Compute(const ExecutionContext& ctx) const override {
    const auto quantizer = PaddleQuantizer::Of(ctx.Type(), AttrFinder(ctx));
    const Tensor& x = *ctx.Input("X");
    const kernels::Lanes channels = ScaledChannels(x.dims(), quantizer.axis);
    const std::vector<T> scales = NextScales(ctx, quantizer, channels);
    if (T* used = DataOrNull<T>(ctx.Output("OutScale"))) {
      std::ranges::copy(scales, used);
    }
    T* all = DataOrNull<T>(ctx.Output(quantizer.out_slot));
    if (all == nullptr) return;
    ForEachScaledRun(
        ctx, channels, [&](int64_t channel, int64_t first, int64_t count) {
          T* out = all + first;
          const T scale = scales[channel];
          const auto qmax = static_cast<T>(quantizer.qmax);
          const auto dequantize = [=](T q) { return q * scale / qmax; };
          if (!quantizer.quantizes) {
            if (quantizer.dequantizes) {
              MapAnyDtype(dequantize, x, first, count, out);
            } else {
              MapAnyDtype([](T value) { return value; }, x, first, count, out);
            }
            return;
          }
          const T* in = x.data<T>() + first;
          const PaddleRounding<T> quantize(quantizer, scale);
          if (quantizer.is_float8()) {
            std::transform(in, in + count, out,
                           [&](T value) { return quantize.ToFloat8(value); });
          } else if (quantizer.dequantizes) {
            kernels::MapDense(
                [=](T value) { return dequantize(quantize(value)); }, out,
                count, in);
          } else {
            kernels::MapDense(quantize, out, count, in);
          }
        });
  }

 private:
  template <typename Functor>
  static void MapAnyDtype(const Functor& functor, const Tensor& x,
                          int64_t first, int64_t count, T* out) {
    if (x.dtype() == kDataTypeOf<T>) {
      kernels::MapDense(functor, out, count, x.data<T>() + first);
    } else if (x.dtype() == DataType::kInt8) {
      kernels::MapDense(functor, out, count, x.data<int8_t>() + first);
    } else {
      for (int64_t i = 0; i < count; ++i) {
        out[i] = functor(Cast<T>(x.at(first + i).To<double>()));
      }
    }
  }

  static T ValueOf(const ExecutionContext& ctx, std::string_view slot) {
    return ctx.HasInput(slot) ? *ctx.Input(slot)->data<T>() : 0;
  }

  // It writes the next state too.
  static std::vector<T> NextScales(const ExecutionContext& ctx,
                                   const PaddleQuantizer& quantizer,
                                   const kernels::Lanes& channels) {
    using enum PaddleQuantizer::Scale;
    T accum = ValueOf(ctx, "InAccum");
    T state = ValueOf(ctx, "InState");
    std::vector<T> scales;
    if (quantizer.scale != kGiven) {
      scales = AbsMaxima(ctx.Input("X")->data<T>(), channels);
    } else if (ctx.HasInput(quantizer.scale_slot)) {
      scales = CheckedScales<T>(*ctx.Input(quantizer.scale_slot));
    } else {
      scales = {state == 0 ? 0 : accum / state};
    }
    if (quantizer.scale == kMovingAverage) {
      const T rate = ctx.Attr<float>("moving_rate");
      state = (rate * state) + 1;
      accum = (rate * accum) + scales[0];
      scales[0] = accum / state;
    }
    if (ctx.HasOutput("OutState")) {
      SetIfWanted<T>(ctx.Output("OutState"), 0, state);
    }
    if (ctx.HasOutput("OutAccum")) {
      SetIfWanted<T>(ctx.Output("OutAccum"), 0, accum);
    }
    if (quantizer.scale == kWindow || ctx.HasOutput("OutScales")) {
      std::vector<T> window =
          ctx.HasInput("InScales")
              ? CheckedScales<T>(*ctx.Input("InScales"))
              : std::vector<T>(ctx.Attr<int>("window_size"));
      if (quantizer.scale == kWindow) scales[0] = Slide(ctx, scales[0], window);
      if (T* next = DataOrNull<T>(ctx.Output("OutScales"))) {
        std::ranges::copy(window, next);
      }
    }
    return scales;
  }

  // Puts `newest` in the window, and returns the scale.
  static T Slide(const ExecutionContext& ctx, T newest, std::span<T> window) {
    const auto step = ctx.Input("Iter")->at(0).To<int64_t>();
    OARLOCK_ENFORCE(step >= 0, errors::InvalidArgument(
                                   "Iter must not be negative, got %d", step));
    const T oldest = std::exchange(window[step % std::ssize(window)], newest);
    const T last = CheckedScales<T>(*ctx.Input("InScale"))[0];
    if (last < newest) return newest;
    // The window is searched only when its greatest has just left.
    if (std::abs(oldest - last) >= 1e-6) return last;
    return std::ranges::max(
        window.first(std::clamp<int64_t>(step, 1, std::ssize(window))));
  }
};

class StraightThroughGrad : public GradOpMaker {
 public:
  void Make(const GradContext& ctx) const override {
    ctx.SetInputGrad("X", ctx.OutputGrad("Out"));
  }
};

#define REGISTER_PADDLE_QUANTIZER(op_type, ...)              \
  REGISTER_OPERATOR(op_type, PaddleQuantizeOp, __VA_ARGS__); \
  REGISTER_OP_KERNELS(op_type, PaddleQuantizeKernel, kWideFloatTypes)

REGISTER_PADDLE_QUANTIZER(quantize_linear, LinearQuantizeMaker<false>,
                          EmptyGradOpMaker<>);
REGISTER_PADDLE_QUANTIZER(dequantize_linear, LinearQuantizeMaker<true>,
                          EmptyGradOpMaker<>);
REGISTER_PADDLE_QUANTIZER(fake_quantize_abs_max, FakeAbsMaxMaker<false>,
                          EmptyGradOpMaker<>);
REGISTER_PADDLE_QUANTIZER(fake_quantize_dequantize_abs_max,
                          FakeAbsMaxMaker<true>, StraightThroughGrad);
REGISTER_PADDLE_QUANTIZER(fake_channel_wise_quantize_abs_max,
                          FakeChannelWiseMaker<false>, EmptyGradOpMaker<>);
REGISTER_PADDLE_QUANTIZER(fake_channel_wise_quantize_dequantize_abs_max,
                          FakeChannelWiseMaker<true>, StraightThroughGrad);
REGISTER_PADDLE_QUANTIZER(fake_quantize_moving_average_abs_max,
                          FakeMovingAverageMaker<false>, EmptyGradOpMaker<>);
REGISTER_PADDLE_QUANTIZER(fake_quantize_dequantize_moving_average_abs_max,
                          FakeMovingAverageMaker<true>, StraightThroughGrad);
REGISTER_PADDLE_QUANTIZER(fake_quantize_range_abs_max, FakeRangeMaker,
                          EmptyGradOpMaker<>);
REGISTER_PADDLE_QUANTIZER(moving_average_abs_max_scale, MovingAverageScaleMaker,
                          StraightThroughGrad);

#undef REGISTER_PADDLE_QUANTIZER

class FakeDequantizeMaker : public PaddleQuantizeMaker {
 public:
  void Make() override {
    AddNumbers();
    AddStatistic("Scale", "One element.");
    AddOutput("Out", "Like X.").OfType("T");
    AddAttr<float>("max_range", "The value of X that stands for Scale.")
        .GreaterThan(0);
    AddSample({{"X", {4, 5}}, {"Scale", {1}, {0.75}}}, {{"max_range", 127}});
    AddComment("X * Scale / max_range.");
  }
};

class FakeChannelWiseDequantizeMaker : public PaddleQuantizeMaker {
 public:
  void Make() override {
    AddNumbers();
    AddStatistic("Scales",
                 "A scale for each channel, and perhaps a second tensor of one "
                 "element: those of a layer's weights and of its input.")
        .AsDuplicable();
    AddOutput("Out", "Like X.").OfType("T");
    AddAttr<std::vector<int>>("quant_bits", "The bit length of each of Scales.")
        .SetDefault({8})
        .AddCustomChecker([](const std::vector<int>& lengths) {
          std::ranges::for_each(lengths, CheckBitLength);
        });
    AddAttr<int>("quant_axis", "Where the channels are, with one of Scales.")
        .SetDefault(0)
        .EqualGreaterThan(0);
    AddAttr<int>("x_num_col_dims", "Where they are with two.")
        .SetDefault(1)
        .GreaterThan(0);
    AddSample({{"X", {4, 5}}, {"Scales", {4}, {0.75, 1.5}}});
    AddComment(
        "X times each of Scales, over 2 ** (bits - 1) - 1 for each of them.");
  }
};

const char* ScalesSlot(const OpContext& ctx) {
  return ctx.HasInput("Scale") ? "Scale" : "Scales";
}

class FakeDequantizeOp : public UnchangedShapeOp {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const auto scales = ctx->Inputs(ScalesSlot(*ctx));
    const int axis =
        PaddleDequantizer::Of(scales.size(), AttrFinder(*ctx)).axis;
    for (size_t i = 0; i < scales.size(); ++i) {
      MatchScales(ctx->GetInputDim("X"), i == 0 ? axis : -1, scales[i]);
    }
    UnchangedShapeOp::InferShape(ctx);
  }
};

template <typename T>
class FakeDequantizeKernel : public OpKernel<T> {
 public:
  explicit FakeDequantizeKernel(const ExecutionContext& ctx) {
    CheckConstantScales<T>(ctx, ScalesSlot(ctx));
  }

  void Compute(const ExecutionContext& ctx) const override {
    const Tensor& x = *ctx.Input("X");
    const auto given = ctx.MultiInput(ScalesSlot(ctx));
    const auto form = PaddleDequantizer::Of(given.size(), AttrFinder(ctx));
    const std::vector<T> scales = CheckedScales<T>(*given[0]);
    const T second = given.size() > 1 ? CheckedScales<T>(*given[1])[0] : 1;
    const auto range = static_cast<T>(form.range);
    T* out = ctx.Output("Out")->data<T>();
    ForEachScaledRun(ctx, ScaledChannels(x.dims(), form.axis),
                     [&](int64_t channel, int64_t first, int64_t count) {
                       const T scale = scales[channel];
                       kernels::MapDense(
                           [=](T q) { return q * scale * second / range; },
                           out + first, count, x.data<T>() + first);
                     });
  }
};

REGISTER_OP_WITHOUT_GRADIENT(fake_dequantize_max_abs, FakeDequantizeOp,
                             FakeDequantizeMaker);
REGISTER_OP_KERNELS(fake_dequantize_max_abs, FakeDequantizeKernel,
                    kWideFloatTypes);
REGISTER_OP_WITHOUT_GRADIENT(fake_channel_wise_dequantize_max_abs,
                             FakeDequantizeOp, FakeChannelWiseDequantizeMaker);
REGISTER_OP_KERNELS(fake_channel_wise_dequantize_max_abs, FakeDequantizeKernel,
                    kWideFloatTypes);

OpVersionDesc QuantAxisAdded() {
  return OpVersionDesc().NewAttr("quant_axis", "Where the channels are.", 0);
}

REGISTER_OP_VERSION(fake_channel_wise_quantize_abs_max)
    .AddCheckpoint("Added quant_axis.", QuantAxisAdded());
REGISTER_OP_VERSION(fake_channel_wise_dequantize_max_abs)
    .AddCheckpoint("Added quant_axis.", QuantAxisAdded())
    .AddCheckpoint("Added x_num_col_dims.",
                   OpVersionDesc().NewAttr("x_num_col_dims",
                                           "Where they are with two scales.",
                                           1));
REGISTER_OP_VERSION(moving_average_abs_max_scale)
    .AddCheckpoint("Paddle removed Out.", OpVersionDesc())
    .AddCheckpoint("Added Out again.", OpVersionDesc().NewOutput("Out", "X."));

}  // namespace
}  // namespace oarlock
