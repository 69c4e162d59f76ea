// cuDNN's handle, tensors and convolutions.

#include <algorithm>
#include <vector>

#include "tests/cuda/simulator/cudnn.h"

// NOLINTBEGIN(readability-*): the names are NVIDIA's.

struct cudnnContext {
  bool has_stream = false;
};
struct cudnnFilterStruct : cudnnTensorStruct {};
struct cudnnConvolutionStruct {
  std::array<int, 2> padding{};
  std::array<int, 2> stride{};
  std::array<int, 2> dilation{};
  int groups = 1;
  cudnnMathType_t math = CUDNN_DEFAULT_MATH;
};

namespace oarlock::simulator {
namespace {

cudnnStatus_t Describe(cudnnTensorStruct* tensor, cudnnTensorFormat_t format,
                       cudnnDataType_t type, int64_t n, int64_t c, int64_t h,
                       int64_t w) {
  if (std::min({n, c, h, w}) <= 0) return CUDNN_STATUS_BAD_PARAM;
  if (type == CUDNN_DATA_HALF) tensor->dtype = DataType::kFloat16;
  if (type == CUDNN_DATA_BFLOAT16) tensor->dtype = DataType::kBFloat16;
  tensor->dims = {n, c, h, w};
  tensor->strides = {c * h * w, h * w, w, 1};
  if (format == CUDNN_TENSOR_NHWC) tensor->strides = {h * w * c, 1, w * c, c};
  return CUDNN_STATUS_SUCCESS;
}

struct Problem {
  bool IsConsistent() const {
    for (int axis = 0; axis < 2; ++axis) {
      const int64_t extent = ((w.dims[2 + axis] - 1) * how.dilation[axis]) + 1;
      const int64_t padded =
          x.dims[2 + axis] + (int64_t{2} * how.padding[axis]);
      if (padded < extent ||
          y.dims[2 + axis] != 1 + ((padded - extent) / how.stride[axis])) {
        return false;
      }
    }
    return x.dims[0] == y.dims[0] && x.dims[1] == w.dims[1] * how.groups &&
           y.dims[1] == w.dims[0];
  }

  // Calls `visit` with the indices in x, w and y of each product.
  template <typename Visit>
  void ForEachProduct(const Visit& visit) const {
    const auto [outputs, depth, height, width] = w.dims;
    for (int64_t pixel = 0; pixel < y.dims[0] * y.dims[2] * y.dims[3];
         ++pixel) {
      const int64_t q = pixel % y.dims[3];
      const int64_t p = pixel / y.dims[3] % y.dims[2];
      const int64_t n = pixel / y.dims[3] / y.dims[2];
      for (int64_t tap = 0; tap < height * width; ++tap) {
        const int64_t r = tap / width;
        const int64_t s = tap % width;
        const int64_t i =
            (p * how.stride[0]) + (r * how.dilation[0]) - how.padding[0];
        const int64_t j =
            (q * how.stride[1]) + (s * how.dilation[1]) - how.padding[1];
        if (i < 0 || i >= x.dims[2] || j < 0 || j >= x.dims[3]) continue;
        for (int64_t k = 0; k < outputs; ++k) {
          const int64_t first = k / (outputs / how.groups) * depth;
          for (int64_t c = 0; c < depth; ++c) {
            visit(x.Index(n, first + c, i, j), w.Index(k, c, r, s),
                  y.Index(n, k, p, q));
          }
        }
      }
    }
  }

  cudnnTensorStruct x;
  cudnnTensorStruct w;
  cudnnConvolutionStruct how;
  cudnnTensorStruct y;
};

// The first is not deterministic and the second is Winograd's, so both must be
// passed over.
template <typename Result>
cudnnStatus_t List(const Problem& problem, int* count, Result* results) {
  Require(problem.IsConsistent(), "the convolution's shapes do not fit");
  // For the sake of the back end's own kernel.
  if (problem.x.dtype == DataType::kBFloat16) return CUDNN_STATUS_NOT_SUPPORTED;
  *count = 3;
  results[0].determinism = CUDNN_NON_DETERMINISTIC;
  results[1].determinism = CUDNN_DETERMINISTIC;
  results[2].determinism = CUDNN_DETERMINISTIC;
  if constexpr (std::is_same_v<Result, cudnnConvolutionFwdAlgoPerf_t>) {
    results[1].algo = CUDNN_CONVOLUTION_FWD_ALGO_WINOGRAD;
  } else {
    results[1].algo = CUDNN_CONVOLUTION_BWD_DATA_ALGO_WINOGRAD;
  }
  results[2].algo = static_cast<decltype(Result::algo)>(1);
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t Convolve(cudnnHandle_t handle, const Problem& problem,
                       int algorithm, bool is_backward, const void* alpha,
                       const void* in, const void* filter, const void* beta,
                       void* out) {
  Require(handle->has_stream && algorithm == 1, "a bad handle or algorithm");
  for (const void* data : {in, filter, static_cast<const void*>(out)}) {
    RequireOnDevice(data, 16);
  }
  const DataType dtype = problem.x.dtype;
  const bool is_tf32 =
      dtype == DataType::kFloat32 && problem.how.math != CUDNN_FMA_MATH;
  Enqueue([=, alpha = *static_cast<const float*>(alpha),
           beta = *static_cast<const float*>(beta)] {
    const auto factors = [&](const void* data, const cudnnTensorStruct& shape) {
      std::vector<double> values(shape.dims[0] * shape.strides[0]);
      for (int64_t i = 0; i < std::ssize(values); ++i) {
        values[i] = Factor(Floats{data, dtype}[i], is_tf32);
      }
      return values;
    };
    const auto inputs = factors(in, is_backward ? problem.y : problem.x);
    const auto weights = factors(filter, problem.w);
    const cudnnTensorStruct& shape = is_backward ? problem.x : problem.y;
    std::vector<double> sums(shape.dims[0] * shape.strides[0]);
    problem.ForEachProduct([&](int64_t x, int64_t w, int64_t y) {
      sums[is_backward ? x : y] += inputs[is_backward ? y : x] * weights[w];
    });
    const Floats results = {out, dtype};
    for (int64_t i = 0; i < std::ssize(sums); ++i) {
      results.Set(i, (alpha * sums[i]) + (beta == 0 ? 0 : beta * results[i]));
    }
  });
  return CUDNN_STATUS_SUCCESS;
}

}  // namespace

extern "C" {

DEFINE_CUDNN_DESCRIPTOR(Tensor)
DEFINE_CUDNN_DESCRIPTOR(Filter)
DEFINE_CUDNN_DESCRIPTOR(Convolution)

const char* cudnnGetErrorString(cudnnStatus_t) { return "an error"; }

cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) {
  RequireNoRecording();
  *handle = new cudnnContext;
  return CUDNN_STATUS_SUCCESS;
}
cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) {
  delete handle;
  return CUDNN_STATUS_SUCCESS;
}
cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
  handle->has_stream = stream != nullptr;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetTensor4dDescriptor(cudnnTensorDescriptor_t tensor,
                                         cudnnTensorFormat_t format,
                                         cudnnDataType_t type, int n, int c,
                                         int h, int w) {
  return Describe(tensor, format, type, n, c, h, w);
}
cudnnStatus_t cudnnSetFilter4dDescriptor(cudnnFilterDescriptor_t filter,
                                         cudnnDataType_t type,
                                         cudnnTensorFormat_t format, int k,
                                         int c, int h, int w) {
  return Describe(filter, format, type, k, c, h, w);
}

cudnnStatus_t cudnnSetConvolution2dDescriptor(cudnnConvolutionDescriptor_t how,
                                              int pad_h, int pad_w, int u,
                                              int v, int dilation_h,
                                              int dilation_w,
                                              cudnnConvolutionMode_t mode,
                                              cudnnDataType_t type) {
  Require(mode == CUDNN_CROSS_CORRELATION && type == CUDNN_DATA_FLOAT,
          "only unflipped filters and float sums are simulated");
  if (pad_h < 0 || pad_w < 0) return CUDNN_STATUS_BAD_PARAM;
  *how = {{pad_h, pad_w}, {u, v}, {dilation_h, dilation_w}};
  return CUDNN_STATUS_SUCCESS;
}
cudnnStatus_t cudnnSetConvolutionGroupCount(cudnnConvolutionDescriptor_t how,
                                            int groups) {
  how->groups = groups;
  return CUDNN_STATUS_SUCCESS;
}
cudnnStatus_t cudnnSetConvolutionMathType(cudnnConvolutionDescriptor_t how,
                                          cudnnMathType_t math) {
  how->math = math;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetConvolutionForwardAlgorithm_v7(
    cudnnHandle_t, cudnnTensorDescriptor_t x, cudnnFilterDescriptor_t w,
    cudnnConvolutionDescriptor_t how, cudnnTensorDescriptor_t y, int,
    int* count, cudnnConvolutionFwdAlgoPerf_t* results) {
  return List({*x, *w, *how, *y}, count, results);
}
cudnnStatus_t cudnnGetConvolutionBackwardDataAlgorithm_v7(
    cudnnHandle_t, cudnnFilterDescriptor_t w, cudnnTensorDescriptor_t dy,
    cudnnConvolutionDescriptor_t how, cudnnTensorDescriptor_t dx, int,
    int* count, cudnnConvolutionBwdDataAlgoPerf_t* results) {
  return List({*dx, *w, *how, *dy}, count, results);
}

cudnnStatus_t cudnnGetConvolutionForwardWorkspaceSize(
    cudnnHandle_t, cudnnTensorDescriptor_t, cudnnFilterDescriptor_t,
    cudnnConvolutionDescriptor_t, cudnnTensorDescriptor_t,
    cudnnConvolutionFwdAlgo_t, size_t* bytes) {
  *bytes = 0;
  return CUDNN_STATUS_SUCCESS;
}
cudnnStatus_t cudnnGetConvolutionBackwardDataWorkspaceSize(
    cudnnHandle_t, cudnnFilterDescriptor_t, cudnnTensorDescriptor_t,
    cudnnConvolutionDescriptor_t, cudnnTensorDescriptor_t,
    cudnnConvolutionBwdDataAlgo_t, size_t* bytes) {
  *bytes = 0;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnConvolutionForward(
    cudnnHandle_t handle, const void* alpha, cudnnTensorDescriptor_t x,
    const void* in, cudnnFilterDescriptor_t w, const void* filter,
    cudnnConvolutionDescriptor_t how, cudnnConvolutionFwdAlgo_t algorithm,
    void*, size_t, const void* beta, cudnnTensorDescriptor_t y, void* out) {
  return Convolve(handle, {*x, *w, *how, *y}, algorithm, false, alpha, in,
                  filter, beta, out);
}
cudnnStatus_t cudnnConvolutionBackwardData(
    cudnnHandle_t handle, const void* alpha, cudnnFilterDescriptor_t w,
    const void* filter, cudnnTensorDescriptor_t dy, const void* in,
    cudnnConvolutionDescriptor_t how, cudnnConvolutionBwdDataAlgo_t algorithm,
    void*, size_t, const void* beta, cudnnTensorDescriptor_t dx, void* out) {
  return Convolve(handle, {*dx, *w, *how, *dy}, algorithm, true, alpha, in,
                  filter, beta, out);
}

}  // extern "C"
// NOLINTEND(readability-*)

}  // namespace oarlock::simulator
