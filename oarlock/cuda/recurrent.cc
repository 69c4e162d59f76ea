// Recurrent layers by cuDNN, whose gates are in Paddle's order.

#include <array>
#include <cstdint>
#include <vector>

#include "oarlock/cuda/context.h"

namespace oarlock::cuda {
namespace {

using Cell = Recurrent::Cell;

cudnnRNNMode_t ModeOf(Cell cell) {
  if (cell == Cell::kLstm) return CUDNN_LSTM;
  if (cell == Cell::kGru) return CUDNN_GRU;
  return cell == Cell::kRelu ? CUDNN_RNN_RELU : CUDNN_RNN_TANH;
}

int GatesOf(Cell cell) {
  if (cell == Cell::kLstm) return 4;
  return cell == Cell::kGru ? 3 : 1;
}

Owned<cudnnTensorDescriptor_t> NewTensor() {
  return OARLOCK_CREATE(cudnnCreateTensorDescriptor,
                        cudnnDestroyTensorDescriptor);
}

// Sequences of equal length are already in cuDNN's packed layout.
Owned<cudnnRNNDataDescriptor_t> SequencesOf(const Recurrent& net,
                                            std::span<const int32_t> lengths,
                                            int64_t features) {
  auto sequences = OARLOCK_CREATE(cudnnCreateRNNDataDescriptor,
                                  cudnnDestroyRNNDataDescriptor);
  OARLOCK_CALL(cudnnSetRNNDataDescriptor, sequences.get(), CUDNN_DATA_FLOAT,
               CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_PACKED, net.steps, net.batch,
               features, lengths.data(), nullptr);
  return sequences;
}

Owned<cudnnTensorDescriptor_t> StatesOf(const Recurrent& net) {
  const auto batch = static_cast<int>(net.batch);
  const auto hidden = static_cast<int>(net.hidden);
  const std::array dims = {static_cast<int>(net.layers * net.directions), batch,
                           hidden};
  const std::array strides = {batch * hidden, hidden, 1};
  auto states = NewTensor();
  OARLOCK_CALL(cudnnSetTensorNdDescriptor, states.get(), CUDNN_DATA_FLOAT, 3,
               dims.data(), strides.data());
  return states;
}

// One gate's share of a tensor of WeightList, and where cuDNN wants it.
struct Part {
  size_t tensor;
  size_t offset;
  size_t bytes;
  void* target;
};

std::vector<Part> PartsOf(const Recurrent& net, cudnnHandle_t cudnn,
                          cudnnRNNDescriptor_t rnn, size_t bytes, void* space) {
  const int gates = GatesOf(net.cell);
  const int64_t passes = net.layers * net.directions;
  const auto matrix_shape = NewTensor();
  const auto bias_shape = NewTensor();
  std::vector<Part> parts;
  for (int pass = 0; pass < passes; ++pass) {
    const int64_t features =
        pass < net.directions ? net.features : net.directions * net.hidden;
    // The input's gates, then the state's.
    for (int layer = 0; layer < 2 * gates; ++layer) {
      void* matrix = nullptr;
      void* bias = nullptr;
      OARLOCK_CALL(cudnnGetRNNWeightParams, cudnn, rnn, pass, bytes, space,
                   layer, matrix_shape.get(), &matrix, bias_shape.get(), &bias);
      const size_t tensor = (2 * pass) + (layer / gates);
      const size_t column = net.hidden * sizeof(float);
      const size_t whole = column * (layer < gates ? features : net.hidden);
      parts.push_back({tensor, layer % gates * whole, whole, matrix});
      if (net.has_biases) {
        parts.push_back(
            {(2 * passes) + tensor, layer % gates * column, column, bias});
      }
    }
  }
  return parts;
}

}  // namespace

Recurrent::Plan Context::Plan(const Recurrent& net) {
  const int64_t widest =
      std::max(net.features,
               net.layers * net.directions * net.hidden * GatesOf(net.cell));
  OARLOCK_ENFORCE_LE(DDim({net.steps, net.batch, widest}).numel(), INT32_MAX,
                     errors::OutOfRange("the batch is too large for cuDNN"));
  const auto turn = Turn();
  const auto dropout = OARLOCK_CREATE(cudnnCreateDropoutDescriptor,
                                      cudnnDestroyDropoutDescriptor);
  OARLOCK_CALL(cudnnSetDropoutDescriptor, dropout.get(), Cudnn(), 0, nullptr, 0,
               0);
  const auto rnn =
      OARLOCK_CREATE(cudnnCreateRNNDescriptor, cudnnDestroyRNNDescriptor);
  OARLOCK_CALL(cudnnSetRNNDescriptor_v8, rnn.get(), CUDNN_RNN_ALGO_STANDARD,
               ModeOf(net.cell),
               net.has_biases ? CUDNN_RNN_DOUBLE_BIAS : CUDNN_RNN_NO_BIAS,
               net.directions == 2 ? CUDNN_BIDIRECTIONAL : CUDNN_UNIDIRECTIONAL,
               CUDNN_LINEAR_INPUT, CUDNN_DATA_FLOAT, CUDNN_DATA_FLOAT,
               net.allows_tf32 ? CUDNN_DEFAULT_MATH : CUDNN_FMA_MATH,
               net.features, net.hidden, /*projSize=*/net.hidden, net.layers,
               dropout.get(), CUDNN_RNN_PADDED_IO_DISABLED);

  const std::vector<int32_t> lengths(net.batch,
                                     static_cast<int32_t>(net.steps));
  const auto input = SequencesOf(net, lengths, net.features);
  const auto output = SequencesOf(net, lengths, net.directions * net.hidden);
  const auto states = StatesOf(net);
  const auto device_lengths = Allocate(std::span(lengths).size_bytes());
  CopyFromHost(lengths.data(), device_lengths.get(),
               std::span(lengths).size_bytes());

  size_t weight_bytes = 0;
  size_t scratch_bytes = 0;
  size_t for_training = 0;
  OARLOCK_CALL(cudnnGetRNNWeightSpaceSize, Cudnn(), rnn.get(), &weight_bytes);
  OARLOCK_CALL(cudnnGetRNNTempSpaceSizes, Cudnn(), rnn.get(),
               CUDNN_FWD_MODE_INFERENCE, input.get(), &scratch_bytes,
               &for_training);
  const auto weights = Allocate(weight_bytes);
  const auto scratch = Allocate(scratch_bytes);

  return {
      [this, weights,
       parts = PartsOf(net, Cudnn(), rnn.get(), weight_bytes, weights.get())](
          std::span<const void* const> list) {
        for (const Part& part : parts) {
          Copy(static_cast<const std::byte*>(list[part.tensor]) + part.offset,
               part.target, part.bytes);
        }
      },
      LibraryCall<Recurrent::Operands>(
          [=, this, dropout = dropout](const Recurrent::Operands& data) {
            OARLOCK_CALL(
                cudnnRNNForward, Cudnn(), rnn.get(), CUDNN_FWD_MODE_INFERENCE,
                static_cast<const int32_t*>(device_lengths.get()), input.get(),
                data.input, output.get(), data.out, states.get(),
                data.first_states[0], data.last_states[0], states.get(),
                data.first_states[1], data.last_states[1], weight_bytes,
                weights.get(), scratch_bytes, scratch.get(), 0, nullptr);
          })};
}

}  // namespace oarlock::cuda
