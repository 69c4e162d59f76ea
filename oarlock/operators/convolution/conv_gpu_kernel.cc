#include "oarlock/operators/convolution/conv_gpu_kernel.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "oarlock/kernels/cuda/images.h"
#include "oarlock/operators/common/optional_data.h"
#include "oarlock/operators/convolution/conv.h"
#include "oarlock/operators/convolution/gpu_tiled_convolution.h"

namespace oarlock {
namespace {

// Depthwise convolutions run in our own kernel, with bias and activation fused.
bool IsDepthwise(const ExecutionContext& ctx) {
  const DDim& filter = ctx.Input("Filter")->dims();
  return filter[1] == 1 && filter[0] == ctx.Attr<int>("groups") &&
         filter[0] > 1;
}

// Our kernel needs the filter's groups innermost, and cuDNN needs its axis 1.
Strides PackedStrides(const ExecutionContext& ctx) {
  const DDim& dims = ctx.Input("Filter")->dims();
  if (IsDepthwise(ctx)) return {1, 1, dims[3] * dims[0], dims[0]};
  return {dims[1] * dims[2] * dims[3], 1, dims[3] * dims[1], dims[1]};
}

// Builds the launches of one convolution.
class Planner {
 public:
  Planner(const ExecutionContext& ctx, bool allows_tf32)
      : ctx_(ctx),
        geometry_(ctx, IsTransposed(ctx)),
        scratch_(ctx),
        input_(GpuView::Of(*ctx.Input("Input"))),
        bias_(ctx.Input("Bias")) {
    const int groups = ctx.Attr<int>("groups");
    const Channels channels =
        CheckWeights(ctx.Input("Filter")->dims(), DDim::UnknownRank(), groups,
                     IsTransposed(ctx));
    shape_ = {input_.dtype, geometry_.images,  channels.in,       channels.out,
              groups,       IsTransposed(ctx), geometry_.windows, allows_tf32};
  }

  Launch Plan(const FusedActivation& activation, const Tensor& packed) && {
    if (ctx_.HasInput("Gate")) ApplyGate();
    GpuView filter = packed.IsInitialized() ? GpuView::Of(packed) : Pack();
    const DDim dims = geometry_.OutputDims(shape_.out_channels);
    GpuEpilogue epilogue(ctx_, activation, dims, *ctx_.Output("Output"),
                         &scratch_);
    if (WouldRoundTwice()) Widen(&filter, &epilogue);
    if (GpuTiledConvolution::Suits(shape_)) {
      const GpuTiledConvolution tiled = {input_,
                                         filter,
                                         bias_,
                                         epilogue.TakeResidual(),
                                         epilogue.TakeActivation(),
                                         epilogue.sums()};
      launches_.push_back(tiled.Prepare(ctx_, shape_, &scratch_));
    } else if (IsDepthwise(ctx_) || !AddLibraryCall(filter, dims, &epilogue)) {
      AddOwnKernel(filter, dims, &epilogue);
    }
    epilogue.Finish(&launches_);
    return InOrder(std::move(launches_));
  }

 private:
  GpuView Bias() const {
    return GpuView::Of(*bias_, geometry_.channels_last ? 3 : 1);
  }

  // For channels that tensor cores cannot take as they are, cuDNN rounds the
  // sums to halves before it adds them to the bias.
  bool WouldRoundTwice() const {
    const int64_t whole = cuda::kPackWidth<float16> * shape_.groups;
    return shape_.dtype != DataType::kFloat32 && bias_ != nullptr &&
           !IsDepthwise(ctx_) &&
           (shape_.in_channels % whole != 0 ||
            shape_.out_channels % whole != 0);
  }

  void Widen(GpuView* filter, GpuEpilogue* epilogue) {
    const auto widen = [&](const char* slot, GpuView* view) {
      const int64_t count = ctx_.Input(slot)->numel();
      GpuView floats = scratch_.Take(DataType::kFloat32, count, {1});
      GpuMap map;
      const std::string element =
          map.Read({view->tensor, view->dtype, {1}, view->offset});
      launches_.push_back(map.Write(ctx_, element, {count}, floats));
      floats.strides = view->strides;
      *view = floats;
    };
    widen("Input", &input_);
    widen("Filter", filter);
    epilogue->WidenSums(&scratch_);
    epilogue->AddTerm(Bias());
    bias_ = nullptr;
    shape_.dtype = DataType::kFloat32;
    // TF32 represents every half exactly, so it loses nothing here.
    shape_.allows_tf32 = true;
  }

  void ApplyGate() {
    const Tensor& images = *ctx_.Input("Input");
    GpuMap map;
    const std::string x = map.Read(input_);
    const std::string gate = map.Read(GpuView::Of(*ctx_.Input("Gate"), 0));
    input_ = scratch_.Take(shape_.dtype, images.numel(), images.strides());
    launches_.push_back(
        map.Write(ctx_, x + " * " + gate, images.dims(), input_));
  }

  GpuView Pack() {
    const Tensor& filter = *ctx_.Input("Filter");
    const GpuView packed =
        scratch_.Take(shape_.dtype, filter.numel(), PackedStrides(ctx_));
    launches_.push_back(
        PrepareGpuCopy(ctx_, filter.dims(), GpuView::Of(filter), packed));
    return packed;
  }

  // cuDNN pads both ends alike, so other padding goes into a copy of the input.
  void PadInput() {
    const auto dims = [&] {
      return DDim{shape_.images, shape_.windows[0].input,
                  shape_.windows[1].input, shape_.in_channels};
    };
    const DDim plain = dims();
    const kernels::Windows before = shape_.windows;
    for (kernels::Window& window : shape_.windows) {
      window.input += std::exchange(window.pad_before, 0) +
                      std::exchange(window.pad_after, 0);
    }
    GpuView from = input_;
    from.strides = RowMajorStrides(plain);
    input_ =
        scratch_.Take(shape_.dtype, dims().numel(), RowMajorStrides(dims()));
    GpuView inside = input_;
    inside.offset += (before[0].pad_before * inside.strides[1]) +
                     (before[1].pad_before * inside.strides[2]);
    const GpuMap zeros;
    launches_.push_back(zeros.Write(ctx_, "0.0F", dims(), input_));
    launches_.push_back(PrepareGpuCopy(ctx_, plain, from, inside));
  }

  bool AddLibraryCall(const GpuView& filter, const DDim& dims,
                      GpuEpilogue* epilogue) {
    if (!shape_.is_transposed &&
        !std::ranges::all_of(shape_.windows, &kernels::Window::IsSymmetric)) {
      PadInput();
    }
    auto convolve = GpuOf(ctx_).Plan(shape_);
    if (!convolve) return false;
    // Accumulating onto the bias avoids rounding a half-precision result twice.
    const bool accumulates = bias_ != nullptr && epilogue->is_empty();
    if (accumulates) {
      launches_.push_back(PrepareGpuCopy(ctx_, dims, Bias(), epilogue->sums()));
    } else if (bias_ != nullptr) {
      epilogue->AddTerm(Bias());
    }
    launches_.emplace_back([=, convolve = std::move(convolve), input = input_,
                            sums = epilogue->sums()] {
      convolve({input.data(), filter.data(), sums.data(), accumulates});
    });
    return true;
  }

  void AddOwnKernel(const GpuView& filter, const DDim& dims,
                    GpuEpilogue* epilogue) {
    const auto add = [&]<typename T, int kWidth>() {
      launches_.emplace_back([=, gpu = &GpuOf(ctx_), shape = shape_,
                              input = input_, strides = PackedStrides(ctx_),
                              bias = bias_, sums = epilogue->sums(),
                              activation = epilogue->TakeActivation()] {
        cuda::ForEachIndex(
            *gpu, dims.numel() / kWidth,
            cuda::ConvolvePixel<T, kWidth>{
                shape, strides, activation, static_cast<T*>(input.data()),
                static_cast<T*>(filter.data()), DataOrNull<T>(bias),
                static_cast<T*>(sums.data())});
      });
    };
    cuda::VisitPacks(shape_.dtype, IsDepthwise(ctx_) ? shape_.groups : 1, add);
  }

  ExecutionContext ctx_;
  ConvGeometry geometry_;
  GpuScratch scratch_;
  GpuView input_;
  // This becomes null once the epilogue has taken over the bias.
  const Tensor* bias_;
  cuda::Convolution shape_{};
  std::vector<Launch> launches_;
};

}  // namespace

GpuConvKernel::GpuConvKernel(const ExecutionContext& ctx)
    : activation_(ctx), allows_tf32_(AllowsTf32(ctx)) {
  const Tensor& filter = *ctx.Input("Filter");
  if (!filter.IsInitialized()) return;
  // The shape rule has not checked the weights if the input's rank is unknown.
  CheckWeights(filter.dims(), DDim::UnknownRank(), ctx.Attr<int>("groups"),
               IsTransposed(ctx));
  packed_ = Tensor(filter.dtype(), filter.dims(), ctx.GetPlace());
  PrepareGpuCopy(ctx, filter.dims(), GpuView::Of(filter),
                 {&packed_, filter.dtype(), PackedStrides(ctx)})();
}

Launch GpuConvKernel::Prepare(const ExecutionContext& ctx) const {
  return Planner(ctx, allows_tf32_).Plan(activation_, packed_);
}

double GpuConvKernel::CountOperations(const ExecutionContext& ctx) const {
  return CountConvOperations(ctx);
}

}  // namespace oarlock
