// Fluid's recurrent layers, over sequences that lie end to end. An operator
// before them has already multiplied the inputs by their weights.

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
class GruKernel : public OpKernel<T> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    const int64_t size = ctx.Input("Weight")->dims()[0];
    const T* input = ctx.Input("Input")->data<T>();
    const T* weights = ctx.Input("Weight")->data<T>();
    const T* bias = DataOrNull<T>(ctx.Input("Bias"));
    const RowTimesMatrix<T> to_gates(ctx, weights, size, 2 * size, bias);
    const RowTimesMatrix<T> to_candidate(
        ctx, weights + (2 * size * size), size, size,
        bias == nullptr ? nullptr : bias + (2 * size));
    const History<T> states(ctx, "H0", "Hidden");
    const GateFunction open = FunctionOf(ctx, "gate_activation");
    const GateFunction enter = FunctionOf(ctx, "activation");
    const bool z_keeps = ctx.Attr<bool>("origin_mode");
    std::vector<T> gates(2 * size);
    std::vector<T> candidate(size);
    ForEachStep(ctx, [&](size_t sequence, int64_t row, int64_t previous) {
      const T* old = states.Before(sequence, previous);
      to_gates(old, input + (row * 3 * size), &gates);
      open.Apply(gates.data(), 2 * size);
      T* reset = gates.data() + size;
      for (int64_t i = 0; i < size; ++i) reset[i] *= old[i];
      to_candidate(reset, input + (((row * 3) + 2) * size), &candidate);
      enter.Apply(candidate.data(), size);
      for (int64_t i = 0; i < size; ++i) {
        const T kept = z_keeps ? gates[i] : 1 - gates[i];
        states.rows[(row * size) + i] =
            (kept * old[i]) + ((1 - kept) * candidate[i]);
      }
    });
  }
};

REGISTER_OPERATOR(lstm, SequenceRnnOp, LstmMaker);
REGISTER_OP_KERNELS(lstm, LstmKernel, kWideFloatTypes);
REGISTER_OPERATOR(gru, SequenceRnnOp, GruMaker);
REGISTER_OP_KERNELS(gru, GruKernel, kWideFloatTypes);

}  // namespace
}  // namespace oarlock
