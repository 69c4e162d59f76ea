// Convolutions by cuDNN. To it, a transposed one is the gradient, for its
// input, of the convolution that leads from our output to our input.

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <span>

#include "oarlock/cuda/context.h"

namespace oarlock::cuda {
namespace {

// The convolution in cuDNN's direction.
Convolution Forward(Convolution shape) {
  if (!shape.is_transposed) return shape;
  std::swap(shape.in_channels, shape.out_channels);
  for (kernels::Window& window : shape.windows) {
    std::swap(window.input, window.output);
  }
  return shape;
}

// cuDNN counts in int, and has one padding for both ends.
bool Suits(const Convolution& shape) {
  const auto& [down, across] = shape.windows;
  const auto fits = [](const DDim& dims) {
    return dims.numel() > 0 && dims.numel() <= INT32_MAX;
  };
  return std::ranges::all_of(shape.windows, &kernels::Window::IsSymmetric) &&
         fits({shape.images, shape.in_channels, down.input, across.input}) &&
         fits({shape.images, shape.out_channels, down.output, across.output}) &&
         fits({shape.out_channels, shape.in_channels / shape.groups, down.size,
               across.size});
}

cudnnDataType_t CudnnType(DataType dtype) {
  if (dtype == DataType::kFloat32) return CUDNN_DATA_FLOAT;
  return dtype == DataType::kFloat16 ? CUDNN_DATA_HALF : CUDNN_DATA_BFLOAT16;
}

Owned<cudnnTensorDescriptor_t> ImagesOf(const Convolution& shape,
                                        int64_t channels,
                                        int64_t kernels::Window::* size) {
  auto images =
      OARLOCK_CREATE(cudnnCreateTensorDescriptor, cudnnDestroyTensorDescriptor);
  OARLOCK_CALL(cudnnSetTensor4dDescriptor, images.get(), CUDNN_TENSOR_NHWC,
               CudnnType(shape.dtype), shape.images, channels,
               shape.windows[0].*size, shape.windows[1].*size);
  return images;
}

struct Descriptors {
  explicit Descriptors(const Convolution& shape)
      : x(ImagesOf(shape, shape.in_channels, &kernels::Window::input)),
        y(ImagesOf(shape, shape.out_channels, &kernels::Window::output)),
        filter(OARLOCK_CREATE(cudnnCreateFilterDescriptor,
                              cudnnDestroyFilterDescriptor)),
        convolution(OARLOCK_CREATE(cudnnCreateConvolutionDescriptor,
                                   cudnnDestroyConvolutionDescriptor)) {
    const auto& [down, across] = shape.windows;
    OARLOCK_CALL(cudnnSetFilter4dDescriptor, filter.get(),
                 CudnnType(shape.dtype), CUDNN_TENSOR_NHWC, shape.out_channels,
                 shape.in_channels / shape.groups, down.size, across.size);
    OARLOCK_CALL(cudnnSetConvolution2dDescriptor, convolution.get(),
                 down.pad_before, across.pad_before, down.stride, across.stride,
                 down.dilation, across.dilation, CUDNN_CROSS_CORRELATION,
                 CUDNN_DATA_FLOAT);
    OARLOCK_CALL(cudnnSetConvolutionGroupCount, convolution.get(),
                 shape.groups);
    // In float32 the default would allow TF32.
    cudnnMathType_t math = CUDNN_TENSOR_OP_MATH;
    if (shape.dtype == DataType::kFloat32) {
      math = shape.allows_tf32 ? CUDNN_DEFAULT_MATH : CUDNN_FMA_MATH;
    }
    OARLOCK_CALL(cudnnSetConvolutionMathType, convolution.get(), math);
  }

  Owned<cudnnTensorDescriptor_t> x;
  Owned<cudnnTensorDescriptor_t> y;
  Owned<cudnnFilterDescriptor_t> filter;
  Owned<cudnnConvolutionDescriptor_t> convolution;
};

// Winograd's method and the FFT would spread a NaN or an outlier's rounding
// error to its neighbours.
bool SumsDirectly(cudnnConvolutionFwdAlgo_t algorithm) {
  return algorithm <= CUDNN_CONVOLUTION_FWD_ALGO_DIRECT;
}
bool SumsDirectly(cudnnConvolutionBwdDataAlgo_t algorithm) {
  return algorithm <= CUDNN_CONVOLUTION_BWD_DATA_ALGO_1;
}

// Returns the first algorithm of `list` that is direct and deterministic, and
// whose workspace fits. `measure` asks for that size under our math type, since
// the list may be for another.
template <typename Result, typename List, typename Measure>
std::optional<decltype(Result::algo)> Choose(const List& list,
                                             const Measure& measure,
                                             size_t room) {
  std::array<Result, 16> results{};
  int count = 0;
  cudnnStatus_t status = list(results.size(), &count, results.data());
  if (CUDNN_STATUS_CATEGORY(status) != CUDNN_STATUS_NOT_SUPPORTED) {
    Check(status, "listing cuDNN's convolutions");
  }
  for (const Result& result : std::span(results).first(count)) {
    if (result.status != CUDNN_STATUS_SUCCESS ||
        result.determinism != CUDNN_DETERMINISTIC ||
        !SumsDirectly(result.algo)) {
      continue;
    }
    size_t bytes = 0;
    status = measure(result.algo, &bytes);
    if (status == CUDNN_STATUS_SUCCESS && bytes <= room) return result.algo;
  }
  WarnTurnedDown("cuDNN", status == CUDNN_STATUS_SUCCESS
                              ? "no algorithm suits"
                              : cudnnGetErrorString(status));
  return {};
}

constexpr float kZero = 0;
constexpr float kOne = 1;

}  // namespace

cudnnHandle_t Context::Cudnn() {
  if (cudnn_ == nullptr) {
    auto handle = OARLOCK_CREATE(cudnnCreate, cudnnDestroy);
    OARLOCK_CALL(cudnnSetStream, handle.get(), stream());
    cudnn_ = std::move(handle);
  }
  return cudnn_.get();
}

std::function<void(const Convolution::Operands&)> Context::Plan(
    const Convolution& convolution) {
  if (!Suits(Forward(convolution))) return {};
  const auto turn = Turn();
  const Descriptors kept(Forward(convolution));
  auto* cudnn = Cudnn();
  auto* x = kept.x.get();
  auto* y = kept.y.get();
  auto* filter = kept.filter.get();
  auto* how = kept.convolution.get();
  void* workspace = Workspace();

  if (convolution.is_transposed) {
    const auto algorithm = Choose<cudnnConvolutionBwdDataAlgoPerf_t>(
        std::bind_front(cudnnGetConvolutionBackwardDataAlgorithm_v7, cudnn,
                        filter, y, how, x),
        std::bind_front(cudnnGetConvolutionBackwardDataWorkspaceSize, cudnn,
                        filter, y, how, x),
        kWorkspaceBytes);
    if (!algorithm) return {};
    return LibraryCall<Convolution::Operands>(
        [=, kept = kept](const Convolution::Operands& data) {
          OARLOCK_CALL(cudnnConvolutionBackwardData, cudnn, &kOne, filter,
                       data.filter, y, data.input, how, *algorithm, workspace,
                       kWorkspaceBytes, data.accumulates ? &kOne : &kZero,
                       kept.x.get(), data.out);
        });
  }
  const auto algorithm = Choose<cudnnConvolutionFwdAlgoPerf_t>(
      std::bind_front(cudnnGetConvolutionForwardAlgorithm_v7, cudnn, x, filter,
                      how, y),
      std::bind_front(cudnnGetConvolutionForwardWorkspaceSize, cudnn, x, filter,
                      how, y),
      kWorkspaceBytes);
  if (!algorithm) return {};
  return LibraryCall<Convolution::Operands>(
      [=, kept = kept](const Convolution::Operands& data) {
        OARLOCK_CALL(cudnnConvolutionForward, cudnn, &kOne, x, data.input,
                     filter, data.filter, how, *algorithm, workspace,
                     kWorkspaceBytes, data.accumulates ? &kOne : &kZero,
                     kept.y.get(), data.out);
      });
}

}  // namespace oarlock::cuda
