// cuDNN's recurrent layers, for sequences that are all as long.

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "tests/cuda/simulator/cudnn.h"

// NOLINTBEGIN(readability-*,google-runtime-int): the signatures are NVIDIA's.

struct cudnnDropoutStruct {};
struct cudnnRNNDataStruct {
  int64_t steps = 0;
  int64_t batch = 0;
  int64_t width = 0;
};
struct cudnnRNNStruct {
  int gates() const {
    return cell == CUDNN_LSTM ? 4 : cell == CUDNN_GRU ? 3 : 1;
  }
  int64_t Width(int pass, int layer) const {
    if (layer >= gates()) return hidden;
    return pass < directions ? features : directions * hidden;
  }
  // In floats. Each matrix has its bias after it, and room to spare.
  int64_t Start(int pass, int layer) const {
    return ((pass * 8) + layer) * hidden * (features + (2 * hidden) + 1);
  }

  cudnnRNNMode_t cell = CUDNN_LSTM;
  bool has_biases = false;
  int directions = 0;
  int layers = 0;
  int64_t features = 0;
  int64_t hidden = 0;
};

namespace oarlock::simulator {
namespace {

double Sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

// One step of one sequence.
void Advance(const cudnnRNNStruct& rnn, const float* space, int pass,
             const float* x, std::vector<float>& h, std::vector<float>& c) {
  const std::vector<float> before = h;
  for (int64_t unit = 0; unit < rnn.hidden; ++unit) {
    const auto linear = [&](int layer) {
      const int64_t width = rnn.Width(pass, layer);
      const float* matrix = space + rnn.Start(pass, layer);
      const float* from = layer < rnn.gates() ? x : before.data();
      double sum = rnn.has_biases ? matrix[(rnn.hidden * width) + unit] : 0;
      for (int64_t i = 0; i < width; ++i) {
        sum += double{matrix[(unit * width) + i]} * from[i];
      }
      return sum;
    };
    const auto gate = [&](int id) {
      return linear(id) + linear(id + rnn.gates());
    };
    double state = 0;
    if (rnn.cell == CUDNN_LSTM) {
      c[unit] = static_cast<float>((Sigmoid(gate(1)) * c[unit]) +
                                   (Sigmoid(gate(0)) * std::tanh(gate(2))));
      state = Sigmoid(gate(3)) * std::tanh(c[unit]);
    } else if (rnn.cell == CUDNN_GRU) {
      const double fresh =
          std::tanh(linear(2) + (Sigmoid(gate(0)) * linear(5)));
      state = std::lerp(fresh, double{before[unit]}, Sigmoid(gate(1)));
    } else {
      state = rnn.cell == CUDNN_RNN_TANH ? std::tanh(gate(0))
                                         : std::max(gate(0), 0.0);
    }
    h[unit] = static_cast<float>(state);
  }
}

struct States {
  std::vector<float> First(int64_t at, int64_t size) const {
    if (first == nullptr) return std::vector<float>(size);
    return {static_cast<const float*>(first) + at,
            static_cast<const float*>(first) + at + size};
  }
  void SetLast(int64_t at, const std::vector<float>& state) const {
    if (last == nullptr) return;
    std::ranges::copy(state, static_cast<float*>(last) + at);
  }

  const void* first;
  void* last;
};

std::vector<float> RunLayer(const cudnnRNNStruct& rnn, const float* space,
                            int layer, const cudnnRNNDataStruct& shape,
                            const std::vector<float>& input, States hidden,
                            States cells) {
  std::vector<float> output(shape.steps * shape.batch * rnn.directions *
                            rnn.hidden);
  for (int direction = 0; direction < rnn.directions; ++direction) {
    const int pass = (layer * rnn.directions) + direction;
    for (int64_t item = 0; item < shape.batch; ++item) {
      const int64_t at = ((pass * shape.batch) + item) * rnn.hidden;
      std::vector<float> h = hidden.First(at, rnn.hidden);
      std::vector<float> c = cells.First(at, rnn.hidden);
      for (int64_t step = 0; step < shape.steps; ++step) {
        const int64_t time = direction == 0 ? step : shape.steps - 1 - step;
        const int64_t row = (time * shape.batch) + item;
        Advance(rnn, space, pass, &input[row * rnn.Width(pass, 0)], h, c);
        std::ranges::copy(
            h, &output[((row * rnn.directions) + direction) * rnn.hidden]);
      }
      hidden.SetLast(at, h);
      cells.SetLast(at, c);
    }
  }
  return output;
}

}  // namespace

extern "C" {

DEFINE_CUDNN_DESCRIPTOR(Dropout)
DEFINE_CUDNN_DESCRIPTOR(RNN)
DEFINE_CUDNN_DESCRIPTOR(RNNData)

cudnnStatus_t cudnnSetDropoutDescriptor(cudnnDropoutDescriptor_t, cudnnHandle_t,
                                        float share, void*, size_t,
                                        unsigned long long) {
  return share == 0 ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_NOT_SUPPORTED;
}

cudnnStatus_t cudnnSetTensorNdDescriptor(cudnnTensorDescriptor_t tensor,
                                         cudnnDataType_t, int rank,
                                         const int* dims, const int* strides) {
  std::copy_n(dims, rank, tensor->dims.begin());
  std::copy_n(strides, rank, tensor->strides.begin());
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetRNNDescriptor_v8(
    cudnnRNNDescriptor_t rnn, cudnnRNNAlgo_t, cudnnRNNMode_t cell,
    cudnnRNNBiasMode_t biases, cudnnDirectionMode_t directions,
    cudnnRNNInputMode_t, cudnnDataType_t, cudnnDataType_t, cudnnMathType_t,
    int32_t features, int32_t hidden, int32_t projected, int32_t layers,
    cudnnDropoutDescriptor_t, uint32_t) {
  if (projected != hidden) return CUDNN_STATUS_NOT_SUPPORTED;
  *rnn = {cell,
          biases == CUDNN_RNN_DOUBLE_BIAS,
          directions == CUDNN_BIDIRECTIONAL ? 2 : 1,
          layers,
          features,
          hidden};
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetRNNDataDescriptor(cudnnRNNDataDescriptor_t data,
                                        cudnnDataType_t,
                                        cudnnRNNDataLayout_t layout, int steps,
                                        int batch, int width,
                                        const int* lengths, void*) {
  Require(layout == CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_PACKED &&
              std::count(lengths, lengths + batch, steps) == batch,
          "only whole sequences are simulated");
  if (steps <= 0 || batch <= 0) return CUDNN_STATUS_BAD_PARAM;
  if (steps > 65535) return CUDNN_STATUS_NOT_SUPPORTED;
  *data = {steps, batch, width};
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetRNNWeightSpaceSize(cudnnHandle_t,
                                         cudnnRNNDescriptor_t rnn,
                                         size_t* bytes) {
  *bytes = rnn->Start(rnn->layers * rnn->directions, 0) * sizeof(float);
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetRNNTempSpaceSizes(cudnnHandle_t, cudnnRNNDescriptor_t,
                                        cudnnForwardMode_t,
                                        cudnnRNNDataDescriptor_t, size_t* work,
                                        size_t* reserve) {
  *work = *reserve = 0;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetRNNWeightParams(cudnnHandle_t, cudnnRNNDescriptor_t rnn,
                                      int32_t pass, size_t, const void* space,
                                      int32_t layer, cudnnTensorDescriptor_t,
                                      void** matrix, cudnnTensorDescriptor_t,
                                      void** bias) {
  if (layer >= 2 * rnn->gates()) return CUDNN_STATUS_BAD_PARAM;
  float* start =
      static_cast<float*>(const_cast<void*>(space)) + rnn->Start(pass, layer);
  *matrix = start;
  *bias = rnn->has_biases ? start + (rnn->hidden * rnn->Width(pass, layer))
                          : nullptr;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnRNNForward(cudnnHandle_t, cudnnRNNDescriptor_t network,
                              cudnnForwardMode_t, const int32_t* lengths,
                              cudnnRNNDataDescriptor_t x_shape, const void* x,
                              cudnnRNNDataDescriptor_t y_shape, void* y,
                              cudnnTensorDescriptor_t h_shape, const void* hx,
                              void* hy, cudnnTensorDescriptor_t, const void* cx,
                              void* cy, size_t, const void* space, size_t,
                              void*, size_t, void*) {
  const cudnnRNNStruct rnn = *network;
  RequireOnDevice(lengths);
  Require(x_shape->width == rnn.features &&
              y_shape->width == rnn.directions * rnn.hidden &&
              h_shape->dims ==
                  std::array<int64_t, 4>{int64_t{rnn.layers} * rnn.directions,
                                         x_shape->batch, rnn.hidden},
          "the recurrent layer's shapes do not fit");
  Enqueue([=, shape = *x_shape] {
    const auto* first = static_cast<const float*>(x);
    std::vector<float> values(
        first, first + (shape.steps * shape.batch * shape.width));
    for (int layer = 0; layer < rnn.layers; ++layer) {
      values = RunLayer(rnn, static_cast<const float*>(space), layer, shape,
                        values, {hx, hy}, {cx, cy});
    }
    std::ranges::copy(values, static_cast<float*>(y));
  });
  return CUDNN_STATUS_SUCCESS;
}

}  // extern "C"
// NOLINTEND(readability-*,google-runtime-int)

}  // namespace oarlock::simulator
