// Fluid's recurrent layers, over sequences that lie end to end. An operator
// before them has already multiplied the inputs by their weights.

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "oarlock/kernels/cpu/conv/convolution.h"
#include "oarlock/operators/common/optional_data.h"
#include "oarlock/operators/recurrent/gate_function.h"
#include "oarlock/operators/shape_rules.h"

namespace oarlock {
namespace {

class SequenceRnnMaker : public OpProtoAndCheckerMaker {
 protected:
  void Declare(const char* input, const char* weight) {
    AddTypeVar("T", kWideFloatTypes);
    AddInput("Input", input).OfType("T");
    AddInput("Weight", weight).OfType("T");
    AddInput("H0", "[sequences, hidden]: the first states, or else zeros.")
        .OfType("T")
        .AsDispensable();
    AddOutput("Hidden", "[steps, hidden]").OfType("T");
    AddAttr<bool>("is_reverse", "Whether to run backward.").SetDefault(false);
    AddFunction("gate_activation", "For the gates.", "sigmoid");
  }
  void AddFunction(const char* name, const char* comment, const char* usual) {
    AddAttr<std::string>(name, comment)
        .SetDefault(usual)
        .InEnum({"sigmoid", "tanh", "relu", "identity"});
  }
  void AddTrainingOutputs(const std::vector<const char*>& names) {
    for (const char* name : names) {
      AddOutput(name, "Empty.").OfType("T").AsDispensable();
    }
  }
};

struct LstmMaker : SequenceRnnMaker {
  void Make() override {
    Declare("[steps, 4 * hidden], for the gates c, i, f and o.",
            "[hidden, 4 * hidden]");
    AddInput("Bias", "[1, 4 * hidden], and then any peepholes for i, f and o.")
        .OfType("T");
    AddInput("C0", "The first cells, like H0.").OfType("T").AsDispensable();
    AddOutput("Cell", "[steps, hidden]").OfType("T").AsIntermediate();
    AddTrainingOutputs({"BatchGate", "BatchCellPreAct"});
    AddAttr<bool>("use_peepholes", "Whether the gates see the cell.")
        .SetDefault(true);
    AddFunction("candidate_activation", "For what enters the cell.", "tanh");
    AddFunction("cell_activation", "For what leaves it.", "tanh");
    AddSample({{"Input", {5, 12}}, {"Weight", {3, 12}}, {"Bias", {1, 21}}});
    AddComment("An LSTM over each sequence of the input's LoD.");
  }
};

struct GruMaker : SequenceRnnMaker {
  void Make() override {
    Declare("[steps, 3 * hidden], for the gates z, r and c.",
            "[hidden, 3 * hidden], which holds a matrix for z and r, and then "
            "one for c.");
    AddInput("Bias", "[1, 3 * hidden]").OfType("T").AsDispensable();
    AddTrainingOutputs({"BatchGate", "BatchResetHiddenPrev", "BatchHidden"});
    AddFunction("activation", "For the candidate.", "tanh");
    AddAttr<bool>(
        "origin_mode",
        "Whether z is the old state's share, and not the candidate's.")
        .SetDefault(false);
    AddSample({{"Input", {5, 9}}, {"Weight", {3, 9}}, {"Bias", {1, 9}}});
    AddComment("A GRU over each sequence of the input's LoD.");
  }
};

class SequenceRnnOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const bool is_lstm = ctx->HasAttr("use_peepholes");
    const Dim hidden = MatchInputDim(*ctx, "Weight", DDim::Unknown(2))[0];
    const auto times = [hidden](int factor) {
      return DDim{hidden, factor}.numel();
    };
    const int gates = is_lstm ? 4 : 3;
    MatchInputDim(*ctx, "Weight", {hidden, times(gates)});
    const Dim steps = MatchInputDim(*ctx, "Input", {Dim(), times(gates)})[0];
    if (ctx->HasInput("Bias")) {
      MatchInputDim(
          *ctx, "Bias",
          {1, times(is_lstm && ctx->Attr<bool>("use_peepholes") ? 7 : gates)});
    }
    Dim sequences;
    if (ctx->IsRuntime()) {
      const LoD& lod = ctx->GetInputLoD("Input");
      OARLOCK_ENFORCE_EQ(
          lod.size(), 1,
          errors::InvalidArgument(
              "Input must have one level of LoD, but has %d", lod.size()));
      sequences = lod[0].size() - 1;
    }
    for (const char* slot : {"H0", "C0"}) {
      if (ctx->HasInput(slot)) MatchInputDim(*ctx, slot, {sequences, hidden});
    }
    for (const char* slot : {"Hidden", "Cell"}) {
      if (!ctx->HasOutput(slot)) continue;
      ctx->SetOutputDim(slot, {steps, hidden});
      ctx->ShareLoD("Input", slot);
    }
    for (const char* slot : {"BatchGate", "BatchCellPreAct",
                             "BatchResetHiddenPrev", "BatchHidden"}) {
      if (ctx->HasOutput(slot)) ctx->SetOutputDim(slot, {0});
    }
  }
};

GateFunction FunctionOf(const OpContext& ctx, const char* attr) {
  const auto& name = ctx.Attr<std::string>(attr);
  return {name == "identity" ? "affine" : name, 1, 0};
}

// Multiplies one row at a time by a [rows, columns] matrix, and adds biases.
template <typename T>
class RowTimesMatrix {
 public:
  RowTimesMatrix(const ExecutionContext& ctx, const T* matrix, int64_t rows,
                 int64_t columns, const T* biases)
      : cpu_(ctx.device_context<CPUDeviceContext>()),
        pointwise_({columns, rows, 1, 1}, 1, false),
        plan_(pointwise_.Plan(1, {kOnePixel, kOnePixel})),
        packed_(pointwise_.packed_size()) {
    pointwise_.Pack(matrix, {1, columns}, biases, packed_.data());
  }

  // Computes `out` = `row` * matrix + biases + `addends`.
  void operator()(const T* row, const T* addends, std::vector<T>* out) const {
    plan_.Run(cpu_, row, packed_.data(), out->data());
    for (T& sum : *out) sum += *addends++;
  }

 private:
  static constexpr kernels::Window kOnePixel = {.input = 1, .output = 1};

  const CPUDeviceContext& cpu_;
  kernels::Convolution<T> pointwise_;
  kernels::PackedGemm plan_;
  std::vector<T> packed_;
};

// Calls `visit(sequence, row, previous row or -1)` for each step in its turn.
template <typename Visit>
void ForEachStep(const ExecutionContext& ctx, const Visit& visit) {
  const std::vector<size_t>& starts = ctx.Input("Input")->lod()[0];
  const bool is_reverse = ctx.Attr<bool>("is_reverse");
  for (size_t sequence = 0; sequence + 1 < starts.size(); ++sequence) {
    const auto begin = static_cast<int64_t>(starts[sequence]);
    const auto end = static_cast<int64_t>(starts[sequence + 1]);
    for (int64_t i = 0, previous = -1; i < end - begin; ++i) {
      const int64_t row = is_reverse ? end - 1 - i : begin + i;
      visit(sequence, row, previous);
      previous = row;
    }
  }
}

// The state that a step starts from.
template <typename T>
struct History {
  History(const ExecutionContext& ctx, const char* first, const char* all)
      : given(DataOrNull<T>(ctx.Input(first))),
        rows(ctx.Output(all)->data<T>()),
        zeros(ctx.Output(all)->dims()[1]) {}

  const T* Before(size_t sequence, int64_t previous) const {
    if (previous >= 0) return rows + (previous * zeros.size());
    return given == nullptr ? zeros.data() : given + (sequence * zeros.size());
  }

  const T* given;
  T* rows;
  std::vector<T> zeros;
};

template <typename T>
class LstmKernel : public OpKernel<T> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    const int64_t size = ctx.Input("Weight")->dims()[0];
    const T* input = ctx.Input("Input")->data<T>();
    const T* bias = ctx.Input("Bias")->data<T>();
    const RowTimesMatrix<T> project(ctx, ctx.Input("Weight")->data<T>(), size,
                                    4 * size, bias);
    const History<T> states(ctx, "H0", "Hidden");
    const History<T> cells(ctx, "C0", "Cell");
    const GateFunction open = FunctionOf(ctx, "gate_activation");
    const GateFunction enter = FunctionOf(ctx, "candidate_activation");
    const GateFunction leave = FunctionOf(ctx, "cell_activation");
    const bool peeps = ctx.Attr<bool>("use_peepholes");
    std::vector<T> gates(4 * size);
    const auto gate = [&](int64_t index, const T* cell) {
      T* values = gates.data() + (index * size);
      for (int64_t i = 0; i < size && peeps; ++i) {
        values[i] += bias[((3 + index) * size) + i] * cell[i];
      }
      open.Apply(values, size);
      return values;
    };
    ForEachStep(ctx, [&](size_t sequence, int64_t row, int64_t previous) {
      project(states.Before(sequence, previous), input + (row * 4 * size),
              &gates);
      enter.Apply(gates.data(), size);
      const T* old = cells.Before(sequence, previous);
      const T* admitted = gate(1, old);
      const T* kept = gate(2, old);
      T* cell = cells.rows + (row * size);
      T* state = states.rows + (row * size);
      for (int64_t i = 0; i < size; ++i) {
        state[i] = cell[i] = (gates[i] * admitted[i]) + (old[i] * kept[i]);
      }
      const T* shown = gate(3, cell);
      leave.Apply(state, size);
      for (int64_t i = 0; i < size; ++i) state[i] *= shown[i];
    });
  }
};

template <typename T>
class GruStep {
 public:
  GruStep(const ExecutionContext& ctx, GateFunction open, GateFunction enter)
      : GruStep(ctx, ctx.Input("Weight")->dims()[0],
                ctx.Input("Weight")->data<T>(),
                DataOrNull<T>(ctx.Input("Bias")), open, enter) {}

  // `kept` gets the three gates, and `reset` the old state after its gate.
  void operator()(const T* input, const T* old, T* state, T* kept, T* reset) {
    const int64_t size = std::ssize(candidate_);
    to_gates_(old, input, &gates_);
    open_.Apply(gates_.data(), 2 * size);
    for (int64_t i = 0; i < size; ++i) reset[i] = gates_[size + i] * old[i];
    to_candidate_(reset, input + (2 * size), &candidate_);
    enter_.Apply(candidate_.data(), size);
    for (int64_t i = 0; i < size; ++i) {
      const T share = z_keeps_ ? gates_[i] : 1 - gates_[i];
      state[i] = (share * old[i]) + ((1 - share) * candidate_[i]);
    }
    if (kept != nullptr) {
      std::ranges::copy(candidate_, std::ranges::copy(gates_, kept).out);
    }
  }

 private:
  GruStep(const ExecutionContext& ctx, int64_t size, const T* weights,
          const T* bias, GateFunction open, GateFunction enter)
      : to_gates_(ctx, weights, size, 2 * size, bias),
        to_candidate_(ctx, weights + (2 * size * size), size, size,
                      bias == nullptr ? nullptr : bias + (2 * size)),
        open_(open),
        enter_(enter),
        z_keeps_(ctx.Attr<bool>("origin_mode")),
        gates_(2 * size),
        candidate_(size) {}

  RowTimesMatrix<T> to_gates_;
  RowTimesMatrix<T> to_candidate_;
  GateFunction open_;
  GateFunction enter_;
  bool z_keeps_;
  std::vector<T> gates_;
  std::vector<T> candidate_;
};

template <typename T>
class GruKernel : public OpKernel<T> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    const int64_t size = ctx.Input("Weight")->dims()[0];
    const T* input = ctx.Input("Input")->data<T>();
    const History<T> states(ctx, "H0", "Hidden");
    GruStep<T> step(ctx, FunctionOf(ctx, "gate_activation"),
                    FunctionOf(ctx, "activation"));
    std::vector<T> reset(size);
    ForEachStep(ctx, [&](size_t sequence, int64_t row, int64_t previous) {
      step(input + (row * 3 * size), states.Before(sequence, previous),
           states.rows + (row * size), nullptr, reset.data());
    });
  }
};

class GruUnitMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kWideFloatTypes);
    AddInput("Input", "[batch, 3 * hidden], for the gates z, r and c.")
        .OfType("T");
    AddInput("HiddenPrev", "[batch, hidden]: the states.").OfType("T");
    AddInput("Weight", "As for `gru`.").OfType("T");
    AddInput("Bias", "[1, 3 * hidden]").OfType("T").AsDispensable();
    AddOutput("Gate", "The gates, like Input.").OfType("T").AsIntermediate();
    AddOutput("ResetHiddenPrev", "r * HiddenPrev.")
        .OfType("T")
        .AsIntermediate();
    AddOutput("Hidden", "The next states.").OfType("T");
    AddAttr<int>(
        "activation",
        "For the candidate. 0 to 3 are identity, sigmoid, tanh and relu.")
        .SetDefault(2)
        .InEnum({0, 1, 2, 3});
    AddAttr<int>("gate_activation", "For the gates, likewise.")
        .SetDefault(1)
        .InEnum({0, 1, 2, 3});
    AddAttr<bool>("origin_mode", "As for `gru`.").SetDefault(false);
    AddSample({{"Input", {5, 9}},
               {"HiddenPrev", {5, 3}},
               {"Weight", {3, 9}},
               {"Bias", {1, 9}}});
    AddComment("One step of a GRU.");
  }
};

class GruUnitOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const DDim states = MatchInputDim(*ctx, "HiddenPrev", DDim::Unknown(2));
    OARLOCK_ENFORCE(states[1] != 0,
                    errors::InvalidArgument("the states are empty"));
    const Dim gates = DDim{states[1], 3}.numel();
    MatchInputDim(*ctx, "Weight", {states[1], gates});
    if (ctx->HasInput("Bias")) MatchInputDim(*ctx, "Bias", {1, gates});
    ctx->SetOutputDim("Gate", MatchInputDim(*ctx, "Input", {states[0], gates}));
    for (const char* slot : {"ResetHiddenPrev", "Hidden"}) {
      ctx->SetOutputDim(slot, states);
    }
  }
};

template <typename T>
class GruUnitKernel : public OpKernel<T> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    const auto function = [&](const char* attr) {
      constexpr std::array kNames = {"affine", "sigmoid", "tanh", "relu"};
      return GateFunction(kNames[ctx.Attr<int>(attr)], 1, 0);
    };
    GruStep<T> step(ctx, function("gate_activation"), function("activation"));
    const Tensor& old = *ctx.Input("HiddenPrev");
    for (int64_t at = 0; at < old.numel(); at += old.dims()[1]) {
      step(ctx.Input("Input")->data<T>() + (3 * at), old.data<T>() + at,
           ctx.Output("Hidden")->data<T>() + at,
           ctx.Output("Gate")->data<T>() + (3 * at),
           ctx.Output("ResetHiddenPrev")->data<T>() + at);
    }
  }
};

REGISTER_OPERATOR(gru_unit, GruUnitOp, GruUnitMaker);
REGISTER_OP_KERNELS(gru_unit, GruUnitKernel, kWideFloatTypes);
REGISTER_OPERATOR(lstm, SequenceRnnOp, LstmMaker);
REGISTER_OP_KERNELS(lstm, LstmKernel, kWideFloatTypes);
REGISTER_OPERATOR(gru, SequenceRnnOp, GruMaker);
REGISTER_OP_KERNELS(gru, GruKernel, kWideFloatTypes);

}  // namespace
}  // namespace oarlock
