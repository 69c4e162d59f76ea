// Operator `rnn` by cuDNN.

#include <algorithm>
#include <string>
#include <vector>

#include "oarlock/autodiff/eager.h"
#include "oarlock/framework/compile/bodies.h"
#include "oarlock/framework/ir/node.h"
#include "oarlock/operators/gpu/gpu_map.h"
#include "oarlock/platform/system/logging.h"

namespace oarlock {
namespace {

using GpuCell = cuda::Recurrent::Cell;

GpuCell CellOf(const ExecutionContext& ctx) {
  const auto& mode = ctx.Attr<std::string>("mode");
  if (mode == "LSTM") return GpuCell::kLstm;
  if (mode == "GRU") return GpuCell::kGru;
  return mode == "RNN_RELU" ? GpuCell::kRelu : GpuCell::kTanh;
}

// Without steps, the states stay as they start.
Launch PrepareNoSteps(const ExecutionContext& ctx) {
  std::vector<Launch> launches;
  for (Tensor* state : ctx.MultiOutput("State")) {
    GpuMap map;
    const std::string value =
        ctx.HasInput("PreState")
            ? map.Read(
                  GpuView::Of(*ctx.MultiInput("PreState")[launches.size()]))
            : "0.0F";
    launches.push_back(
        map.Write(ctx, value, state->dims(), GpuView::Of(*state)));
  }
  return InOrder(std::move(launches));
}

// cuDNN takes no more steps.
constexpr int64_t kMostSteps = 65535;

Launch PrepareOnCpu(const ExecutionContext& ctx) {
  LogWarning("rnn falls back to the CPU: cuDNN takes at most 65,535 steps");
  return [ctx] {
    ExprInputs inputs;
    for (const char* slot : {"Input", "PreState", "WeightList"}) {
      for (const Tensor* input : ctx.MultiInput(slot)) {
        inputs.emplace_back(slot, Expr(input->CopyTo(CPUPlace())));
      }
    }
    std::vector<Tensor*> outputs = {ctx.Output("Out")};
    for (Tensor* state : ctx.MultiOutput("State")) outputs.push_back(state);
    std::vector<std::string_view> slots(outputs.size(), "State");
    slots[0] = "Out";
    const auto results = ApplyForResults(
        "rnn", inputs, internal::Bodies::CallOf(ctx).node->attrs, slots);
    for (size_t i = 0; i < outputs.size(); ++i) {
      GpuOf(ctx).CopyFromHost(eager::Value(results[i]).raw_data(),
                              outputs[i]->raw_data(), outputs[i]->byte_size());
    }
  };
}

class GpuRnnKernel : public PreparedKernel<> {
 public:
  static std::string_view Unsupported(const ExecutionContext& ctx) {
    if (ctx.HasInput("SequenceLength")) return "sequence lengths";
    const bool is_paddles =
        !ctx.HasInput("Peepholes") && !ctx.Attr<bool>("is_reverse") &&
        !ctx.Attr<bool>("input_forget") && !(ctx.Attr<float>("clip") > 0) &&
        (ctx.Attr<bool>("linear_before_reset") ||
         CellOf(ctx) != GpuCell::kGru) &&
        ctx.Attr<std::vector<std::string>>("activations").empty();
    return is_paddles ? "" : "the options that only ONNX has";
  }

  explicit GpuRnnKernel(const ExecutionContext& ctx)
      : are_weights_constant_(std::ranges::all_of(ctx.MultiInput("WeightList"),
                                                  &Tensor::IsInitialized)),
        allows_tf32_(AllowsTf32(ctx)) {}

  Launch Prepare(const ExecutionContext& ctx) const override {
    const Tensor* input = ctx.Input("Input");
    if (input->numel() == 0) return PrepareNoSteps(ctx);
    if (input->dims()[0] > kMostSteps) return PrepareOnCpu(ctx);
    const auto list = ctx.MultiInput("WeightList");
    const int64_t layers = ctx.Attr<int>("num_layers");
    const int64_t directions = ctx.Attr<bool>("is_bidirec") ? 2 : 1;
    const auto [set_weights, run] = GpuOf(ctx).Plan(cuda::Recurrent{
        CellOf(ctx), input->dims()[0], input->dims()[1], input->dims()[2],
        ctx.Attr<int>("hidden_size"), layers, directions,
        std::ssize(list) > 2 * layers * directions, allows_tf32_});

    std::vector<Launch> launches = {
        [list, set_weights = set_weights,
         data = std::vector<const void*>(list.size())]() mutable {
          for (size_t i = 0; i < list.size(); ++i) {
            data[i] = list[i]->raw_data();
          }
          set_weights(data);
        }};
    if (are_weights_constant_) std::exchange(launches, {}).front()();
    launches.emplace_back([input, run = run, out = ctx.Output("Out"),
                           first = ctx.MultiInput("PreState"),
                           last = ctx.MultiOutput("State")] {
      const auto state = [](const auto& states, size_t i) {
        return i < states.size() ? states[i]->raw_data() : nullptr;
      };
      run({input->raw_data(),
           {state(first, 0), state(first, 1)},
           out->raw_data(),
           {state(last, 0), state(last, 1)}});
    });
    return InOrder(std::move(launches));
  }

 private:
  bool are_weights_constant_;
  bool allows_tf32_;
};

// The halves run in float32 too: a state rounded at each step would drift.
REGISTER_GPU_KERNELS(rnn, GpuRnnKernel, kTypes<float>);

}  // namespace
}  // namespace oarlock
