// Stacks of LSTM, GRU and plain recurrent layers. A pass is one layer in one
// direction: one matmul for all of its inputs, then one for each step.

#include <algorithm>
#include <array>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "oarlock/kernels/cpu/conv/convolution.h"
#include "oarlock/kernels/cpu/simd/vector_math.h"
#include "oarlock/operators/gpu/gpu_kernel.h"
#include "oarlock/operators/recurrent/gate_function.h"
#include "oarlock/operators/shape_rules.h"

namespace oarlock {
namespace {

class RnnMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kFloatTypes);
    AddInput("Input", "[time, batch, features]").OfType("T");
    AddInput("PreState",
             "The first hidden state and, for LSTM, cell: each [layers * "
             "directions, batch, hidden]. Zeros if left out.")
        .OfType("T")
        .AsDuplicable()
        .AsDispensable();
    AddInput("WeightList",
             "For each layer and direction, the weights [gates * hidden, "
             "features] of the input and of the state; then, if any, their "
             "biases. The gates are i, f, c, o for LSTM and r, z, c for GRU.")
        .OfType("T")
        .AsDuplicable();
    AddInput("SequenceLength",
             "[batch]. Later steps give zeros and keep the state.")
        .OfType(kIndexTypes)
        .AsDispensable();
    AddInput("Peepholes",
             "For LSTM: [layers * directions, 3 * hidden], the cell's weights "
             "in i, f and o. Paddle lacks it.")
        .OfType("T")
        .AsDispensable();
    AddOutput("Out", "[time, batch, directions * hidden]").OfType("T");
    AddOutput("State", "The last states, like PreState.")
        .OfType("T")
        .AsDuplicable()
        .AsDispensable();
    AddOutput("DropoutState", "Empty.").OfType(kTypes<uint8_t>).AsDispensable();
    AddOutput("Reserve", "Empty.").OfType(kTypes<uint8_t>).AsDispensable();
    AddAttr<std::string>("mode", "The cell.")
        .SetDefault("RNN_TANH")
        .InEnum({"LSTM", "GRU", "RNN_TANH", "RNN_RELU"});
    AddAttr<int>("hidden_size", "The size of a state.")
        .SetDefault(100)
        .GreaterThan(0);
    AddAttr<int>("num_layers", "How many layers are stacked.")
        .SetDefault(1)
        .GreaterThan(0);
    AddAttr<bool>("is_bidirec", "Whether each layer also runs backward.")
        .SetDefault(false);
    AddAttr<float>("dropout_prob", "What training drops between layers.")
        .SetDefault(0);
    AddAttr<bool>("is_test", "Must be true if anything would be dropped.")
        .SetDefault(false);
    AddAttr<bool>("is_reverse",
                  "Whether the only direction is backward. Paddle lacks this "
                  "and the rest.")
        .SetDefault(false);
    AddAttr<bool>(
        "linear_before_reset",
        "For GRU: whether r scales the state's matmul, and not the state.")
        .SetDefault(true);
    AddAttr<bool>("input_forget", "For LSTM: whether f is 1 - i.")
        .SetDefault(false);
    AddAttr<float>("clip", "If positive, bounds what enters each gate.")
        .SetDefault(0);
    AddAttr<std::vector<std::string>>("activations",
                                      "If not empty, ONNX's names of the "
                                      "cell's functions, for each direction.")
        .SetDefault({});
    AddAttr<std::vector<float>>("activation_alpha",
                                "One for each of `activations`.")
        .SetDefault({});
    AddAttr<std::vector<float>>("activation_beta", "Likewise.").SetDefault({});
    for (const auto& [mode, rows] : {std::pair{"LSTM", 12}, {"GRU", 9}}) {
      AddSample({{"Input", {4, 2, 5}},
                 {"WeightList", {rows, 5}},
                 {"WeightList", {rows, 3}}},
                {{"mode", mode}, {"hidden_size", 3}});
    }
    AddComment("Recurrent layers over a batch of sequences.");
  }
};

enum class Cell : uint8_t { kPlain, kGru, kLstm };

// What the attributes say.
struct Network {
  explicit Network(const OpContext& ctx)
      : hidden(ctx.Attr<int>("hidden_size")),
        layers(ctx.Attr<int>("num_layers")),
        directions(ctx.Attr<bool>("is_bidirec") ? 2 : 1),
        is_reverse(ctx.Attr<bool>("is_reverse")),
        input_forget(ctx.Attr<bool>("input_forget")),
        clip(ctx.Attr<float>("clip")) {
    const auto& mode = ctx.Attr<std::string>("mode");
    std::vector<std::string> names = {mode == "RNN_RELU" ? "relu" : "tanh"};
    if (mode == "LSTM") {
      cell = Cell::kLstm;
      gates = 4 * hidden;
      names = {"sigmoid", "tanh", "tanh"};
      is_usual_lstm = !input_forget && !(clip > 0) &&
                      ctx.Attr<std::vector<std::string>>("activations").empty();
    } else if (mode == "GRU") {
      cell = Cell::kGru;
      gates = 3 * hidden;
      names = {"sigmoid", "tanh"};
      resets_first = !ctx.Attr<bool>("linear_before_reset");
    }
    ReadFunctions(ctx, names);
    OARLOCK_ENFORCE(
        ctx.Attr<bool>("is_test") || layers == 1 ||
            ctx.Attr<float>("dropout_prob") == 0,
        errors::Unimplemented("dropout between layers is for training"));
    OARLOCK_ENFORCE(
        !is_reverse || directions == 1,
        errors::InvalidArgument("is_reverse and is_bidirec are both set"));
  }

  void ReadFunctions(const OpContext& ctx,
                     const std::vector<std::string>& usual) {
    const auto& names = ctx.Attr<std::vector<std::string>>("activations");
    const auto& alphas = ctx.Attr<std::vector<float>>("activation_alpha");
    const auto& betas = ctx.Attr<std::vector<float>>("activation_beta");
    const size_t count = usual.size() * directions;
    OARLOCK_ENFORCE(
        names.empty() || (names.size() == count && alphas.size() == count &&
                          betas.size() == count),
        errors::InvalidArgument(
            "there must be %d activations, each with an alpha and a beta",
            count));
    for (size_t i = 0; i < count; ++i) {
      functions[i / usual.size()][i % usual.size()] =
          names.empty() ? GateFunction(usual[i % usual.size()], 0, 0)
                        : GateFunction(names[i], alphas[i], betas[i]);
    }
  }

  int64_t passes() const { return layers * directions; }
  size_t states() const { return cell == Cell::kLstm ? 2 : 1; }

  int64_t hidden;
  int64_t layers;
  int64_t directions;
  bool is_reverse;
  bool input_forget;
  double clip;
  Cell cell = Cell::kPlain;
  // How many values all gates have together.
  int64_t gates = hidden;
  bool resets_first = false;
  bool is_usual_lstm = false;
  // The gates' activations, for each direction.
  std::array<std::array<GateFunction, 3>, 2> functions;
};

// Returns the number of features that the first layer takes.
Dim CheckWeights(const Network& net, const std::vector<DDim>& weights) {
  const int64_t matrices = 2 * net.passes();
  OARLOCK_ENFORCE(
      std::ssize(weights) == matrices || std::ssize(weights) == 2 * matrices,
      errors::InvalidArgument("WeightList must hold %d or %d tensors, got %d",
                              matrices, 2 * matrices, weights.size()));
  Dim features = weights[0].size() == 2 ? weights[0][1] : Dim();
  for (int64_t i = 0; i < std::ssize(weights); ++i) {
    DDim expected = {net.gates};
    const bool reads_input = i % 2 == 0 && i / 2 < net.directions;
    if (i < matrices) {
      expected.push_back(
          reads_input
              ? features
              : Dim(i % 2 == 0 ? net.directions * net.hidden : net.hidden));
    }
    OARLOCK_ENFORCE(
        Compatible(weights[i], expected),
        errors::InvalidArgument(
            "tensor %d of WeightList must have shape %s, but has %s", i,
            expected, weights[i]));
  }
  OARLOCK_ENFORCE(features != 0,
                  errors::InvalidArgument("the input has no features"));
  return features;
}

class RnnOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const Network net(*ctx);
    const DDim input = MatchInputDim(
        *ctx, "Input",
        {Dim(), Dim(), CheckWeights(net, ctx->GetInputsDim("WeightList"))});
    const DDim state = {net.passes(), input[1], net.hidden};
    const size_t given = ctx->InputSize("PreState");
    OARLOCK_ENFORCE(
        (given == 0 || given == net.states()) &&
            ctx->OutputSize("State") <= net.states(),
        errors::InvalidArgument("this cell has %d states", net.states()));
    for (const DDim& dims : ctx->GetInputsDim("PreState")) {
      OARLOCK_ENFORCE(
          Compatible(dims, state),
          errors::InvalidArgument("PreState must have shape %s, but has %s",
                                  state, dims));
    }
    if (ctx->HasInput("SequenceLength")) {
      MatchInputDim(*ctx, "SequenceLength", {input[1]});
    }
    if (ctx->HasInput("Peepholes")) {
      OARLOCK_ENFORCE(net.cell == Cell::kLstm,
                      errors::InvalidArgument("only LSTM has peepholes"));
      MatchInputDim(*ctx, "Peepholes", {net.passes(), 3 * net.hidden});
    }
    ctx->SetOutputDim("Out", {input[0], input[1], net.directions * net.hidden});
    ctx->SetOutputsDim("State", std::vector(ctx->OutputSize("State"), state));
    ctx->SetOutputDim("DropoutState", {0});
    ctx->SetOutputDim("Reserve", {0});
  }
};

// Some rows of a weight matrix and their biases, as a 1x1 convolution.
template <typename T>
struct Projection {
  kernels::Convolution<T> Convolution() const {
    return {{rows, columns, 1, 1}, 1, false};
  }
  kernels::PackedGemm Plan(int64_t count) const {
    const kernels::Window one = {.input = 1, .output = 1};
    return Convolution().Plan(count, {one, one});
  }

  // The index of the matrix in WeightList.
  int64_t tensor;
  int64_t first_row;
  int64_t rows;
  int64_t columns;
  // Its offset in the packed weights.
  int64_t offset;
};

// The projections of each pass: of the input, of the state and, for a GRU that
// resets first, of the reset state.
template <typename T>
class Weights {
 public:
  Weights(const Network& net, std::span<const Tensor* const> list)
      : per_pass_(net.resets_first ? 3 : 2), matrices_(2 * net.passes()) {
    const auto add = [&](int64_t tensor, int64_t first_row, int64_t rows) {
      projections_.push_back(
          {tensor, first_row, rows, list[tensor]->dims()[1], size_});
      size_ += projections_.back().Convolution().packed_size();
    };
    const int64_t late = net.resets_first ? net.hidden : 0;
    for (int64_t tensor = 0; tensor < matrices_; tensor += 2) {
      add(tensor, 0, net.gates);
      add(tensor + 1, 0, net.gates - late);
      if (late > 0) add(tensor + 1, net.gates - late, late);
    }
  }

  // Counts elements, not bytes.
  int64_t packed_size() const { return size_; }
  const std::vector<Projection<T>>& projections() const { return projections_; }
  int64_t per_pass() const { return per_pass_; }

  void Pack(std::span<const Tensor* const> list, T* packed) const {
    for (const Projection<T>& part : projections_) {
      const T* biases =
          std::ssize(list) > matrices_
              ? list[matrices_ + part.tensor]->template data<T>() +
                    part.first_row
              : nullptr;
      part.Convolution().Pack(list[part.tensor]->template data<T>() +
                                  (part.first_row * part.columns),
                              {part.columns, 1}, biases, packed + part.offset);
    }
  }

 private:
  int64_t per_pass_;
  int64_t matrices_;
  int64_t size_ = 0;
  std::vector<Projection<T>> projections_;
};

template <typename T>
void Add(const T* terms, int64_t count, T* sums) {
  for (int64_t i = 0; i < count; ++i) sums[i] += terms[i];
}

// The network at one length and batch size.
template <typename T>
class Unrolled {
 public:
  Unrolled(const ExecutionContext& ctx, const Tensor* packed)
      : cpu_(&ctx.device_context<CPUDeviceContext>()),
        net_(ctx),
        list_(ctx.MultiInput("WeightList")),
        first_states_(ctx.MultiInput("PreState")),
        last_states_(ctx.MultiOutput("State")),
        input_(ctx.Input("Input")),
        lengths_(ctx.Input("SequenceLength")),
        peepholes_(ctx.Input("Peepholes")),
        out_(ctx.Output("Out")),
        packed_(packed),
        weights_(net_, list_),
        steps_(input_->dims()[0]),
        batch_(input_->dims()[1]) {
    int64_t index = 0;
    for (const Projection<T>& part : weights_.projections()) {
      gemms_.push_back(part.Plan(
          index++ % weights_.per_pass() == 0 ? steps_ * batch_ : batch_));
    }
    // Scratch holds the gates of `steps_` + 1 steps, four rows for each
    // sequence, and the output that one layer hands to the next.
    Dim size = DDim{steps_ + 1, batch_, net_.gates}.numel();
    size += DDim{4, batch_, net_.hidden}.numel();
    if (net_.layers > 1) size += out_->numel();
    if (packed_ == nullptr) size += weights_.packed_size();
    workspace_ = ctx.Workspace(size *= sizeof(T));
  }

  void operator()() const {
    T* free = static_cast<T*>(workspace_->raw_data());
    const auto take = [&](int64_t count) {
      return std::exchange(free, free + count);
    };
    if (packed_ == nullptr) weights_.Pack(list_, free);
    const int64_t state = batch_ * net_.hidden;
    const Memory memory = {
        packed_ == nullptr ? take(weights_.packed_size()) : packed_->data<T>(),
        take(steps_ * batch_ * net_.gates),
        take(batch_ * net_.gates),
        {take(state), take(state)},
        take(state),
        take(state)};
    for (int64_t item = 0; item < batch_; ++item) {
      OARLOCK_ENFORCE(Length(item) >= 0 && Length(item) <= steps_,
                      errors::OutOfRange(
                          "a sequence's length is %d, but there are %d steps",
                          Length(item), steps_));
    }
    const T* input = input_->data<T>();
    for (int64_t layer = 0; layer < net_.layers; ++layer) {
      T* output = (net_.layers - layer) % 2 == 1 ? out_->data<T>() : free;
      for (int64_t direction = 0; direction < net_.directions; ++direction) {
        RunPass((layer * net_.directions) + direction, memory, input,
                output + (direction * net_.hidden));
      }
      input = output;
    }
  }

 private:
  struct Memory {
    const T* weights;
    T* from_input;
    T* from_state;
    // Hidden, then cell.
    std::array<T*, 2> states;
    T* reset_state;
    T* from_reset_state;
  };

  int64_t Length(int64_t item) const {
    return lengths_ == nullptr ? steps_ : lengths_->at(item).To<int64_t>();
  }

  void Project(int64_t pass, int part, const Memory& memory, const T* from,
               T* to) const {
    const int64_t index = (pass * weights_.per_pass()) + part;
    gemms_[index].Run(
        *cpu_, from, memory.weights + weights_.projections()[index].offset, to);
  }

  void RunPass(int64_t pass, const Memory& memory, const T* input,
               T* output) const {
    const int64_t hidden = net_.hidden;
    const int64_t size = batch_ * hidden;
    for (size_t i = 0; i < net_.states(); ++i) {
      if (first_states_.empty()) {
        std::fill_n(memory.states[i], size, T{0});
      } else {
        std::copy_n(first_states_[i]->data<T>() + (pass * size), size,
                    memory.states[i]);
      }
    }
    Project(pass, 0, memory, input, memory.from_input);
    const bool is_backward = net_.is_reverse || pass % net_.directions == 1;
    for (int64_t step = 0; step < steps_; ++step) {
      const int64_t time = is_backward ? steps_ - 1 - step : step;
      T* gates = memory.from_input + (time * batch_ * net_.gates);
      Project(pass, 1, memory, memory.states[0], memory.from_state);
      if (net_.cell == Cell::kGru) OpenGruGates(pass, memory, gates);
      for (int64_t item = 0; item < batch_; ++item, gates += net_.gates) {
        T* out = output + (((time * batch_) + item) * net_.directions * hidden);
        if (time < Length(item)) {
          Advance(pass, memory, item, gates);
          std::copy_n(memory.states[0] + (item * hidden), hidden, out);
        } else {
          std::fill_n(out, hidden, T{0});
        }
      }
    }
    for (size_t i = 0; i < last_states_.size(); ++i) {
      std::copy_n(memory.states[i], size,
                  last_states_[i]->data<T>() + (pass * size));
    }
  }

  // Works out r and z, and the state's share in the candidate.
  void OpenGruGates(int64_t pass, const Memory& memory, T* gates) const {
    const int64_t hidden = net_.hidden;
    for (int64_t item = 0; item < batch_; ++item, gates += net_.gates) {
      const T* terms =
          memory.from_state + (item * hidden * (net_.resets_first ? 2 : 3));
      Add(terms, 2 * hidden, gates);
      net_.functions[pass % net_.directions][0].Apply(gates, 2 * hidden,
                                                      net_.clip);
      const T* scaled = net_.resets_first ? memory.states[0] + (item * hidden)
                                          : terms + (2 * hidden);
      T* to =
          (net_.resets_first ? memory.reset_state : memory.from_reset_state) +
          (item * hidden);
      for (int64_t i = 0; i < hidden; ++i) to[i] = gates[i] * scaled[i];
    }
    if (net_.resets_first) {
      Project(pass, 2, memory, memory.reset_state, memory.from_reset_state);
    }
  }

  void Advance(int64_t pass, const Memory& memory, int64_t item,
               T* gates) const {
    const int64_t hidden = net_.hidden;
    const auto& functions = net_.functions[pass % net_.directions];
    T* state = memory.states[0] + (item * hidden);
    if (net_.cell == Cell::kGru) {
      const T* z = gates + hidden;
      T* candidate = gates + (2 * hidden);
      Add(memory.from_reset_state + (item * hidden), hidden, candidate);
      functions[1].Apply(candidate, hidden, net_.clip);
      for (int64_t i = 0; i < hidden; ++i) {
        state[i] = (z[i] * state[i]) + ((1 - z[i]) * candidate[i]);
      }
      return;
    }
    const T* terms = memory.from_state + (item * net_.gates);
    T* cell = memory.states[1] + (item * hidden);
    if constexpr (std::is_same_v<T, float>) {
      if (net_.is_usual_lstm && peepholes_ == nullptr) {
        return kernels::VectorLstm(gates, terms, cell, state, hidden);
      }
    }
    Add(terms, net_.gates, gates);
    if (net_.cell == Cell::kLstm) {
      AdvanceLstm(pass, gates, cell, state);
    } else {
      functions[0].Apply(gates, hidden, net_.clip);
      std::copy_n(gates, hidden, state);
    }
  }

  void AdvanceLstm(int64_t pass, T* gates, T* cell, T* state) const {
    const int64_t hidden = net_.hidden;
    const auto& functions = net_.functions[pass % net_.directions];
    T* forget = gates + hidden;
    T* candidate = forget + hidden;
    T* output = candidate + hidden;
    const auto peep = [&](int64_t row, T* gate) {
      if (peepholes_ == nullptr) return;
      const T* weights = peepholes_->data<T>() + (((3 * pass) + row) * hidden);
      for (int64_t i = 0; i < hidden; ++i) gate[i] += weights[i] * cell[i];
    };
    peep(0, gates);
    peep(1, forget);
    functions[0].Apply(gates, 2 * hidden, net_.clip);
    functions[1].Apply(candidate, hidden, net_.clip);
    for (int64_t i = 0; i < hidden && net_.input_forget; ++i) {
      forget[i] = 1 - gates[i];
    }
    for (int64_t i = 0; i < hidden; ++i) {
      cell[i] = (forget[i] * cell[i]) + (gates[i] * candidate[i]);
    }
    peep(2, output);
    functions[0].Apply(output, hidden, net_.clip);
    std::copy_n(cell, hidden, state);
    functions[2].Apply(state, hidden);
    for (int64_t i = 0; i < hidden; ++i) state[i] *= output[i];
  }

  const CPUDeviceContext* cpu_;
  Network net_;
  std::span<const Tensor* const> list_;
  std::span<const Tensor* const> first_states_;
  std::span<Tensor* const> last_states_;
  const Tensor* input_;
  const Tensor* lengths_;
  const Tensor* peepholes_;
  Tensor* out_;
  // Null unless the weights are constants.
  const Tensor* packed_;
  Tensor* workspace_ = nullptr;
  Weights<T> weights_;
  int64_t steps_;
  int64_t batch_;
  std::vector<kernels::PackedGemm> gemms_;
};

template <typename T>
class RnnKernel : public PreparedKernel<T> {
 public:
  explicit RnnKernel(const ExecutionContext& ctx) {
    const auto list = ctx.MultiInput("WeightList");
    if (!std::ranges::all_of(list, &Tensor::IsInitialized)) return;
    // The shape rule has not checked the weights if the input's rank is
    // unknown.
    const Network net(ctx);
    std::vector<DDim> dims;
    for (const Tensor* tensor : list) dims.push_back(tensor->dims());
    CheckWeights(net, dims);
    const Weights<T> weights(net, list);
    weights.Pack(list,
                 packed_.mutable_data<T>({weights.packed_size()}, CPUPlace()));
  }

  Launch Prepare(const ExecutionContext& ctx) const override {
    return Unrolled<T>(ctx, packed_.IsInitialized() ? &packed_ : nullptr);
  }

 private:
  Tensor packed_;
};

REGISTER_OPERATOR(rnn, RnnOp, RnnMaker);
REGISTER_OP_KERNELS(rnn, RnnKernel, kWideFloatTypes);

}  // namespace
}  // namespace oarlock
