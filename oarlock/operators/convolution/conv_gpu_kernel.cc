#include "oarlock/operators/convolution/conv_gpu_kernel.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "oarlock/kernels/cuda/images.h"
#include "oarlock/kernels/cuda/tiled_convolution.h"
#include "oarlock/operators/common/optional_data.h"
#include "oarlock/operators/convolution/conv.h"
#include "oarlock/operators/gpu/gpu_map.h"

namespace oarlock {
namespace {

// Plans kernels/cuda/tiled_convolution.h for one shape.
struct GpuTiledConvolution {
  // Whether it supports that convolution, and should beat cuDNN.
  static bool Suits(const cuda::Convolution& shape);

  Launch Prepare(const ExecutionContext& ctx, const cuda::Convolution& shape,
                 GpuScratch* scratch) const;

  GpuView input;
  // Laid out as for cuDNN.
  GpuView filter;
  // It may be null.
  const Tensor* bias;
  std::optional<GpuView> residual;
  kernels::Activation activation;
  GpuView out;
};

using cuda::TiledConvolution;

int TilesOver(int count, int size) { return (count + size - 1) / size; }

TiledConvolution::Axis AxisOf(const kernels::Window& window) {
  return {
      static_cast<int>(window.input),    static_cast<int>(window.output),
      static_cast<int>(window.size),     static_cast<int>(window.stride),
      static_cast<int>(window.dilation), static_cast<int>(window.pad_before)};
}

// Two blocks for each multiprocessor of a large GPU.
constexpr int kEnoughBlocks = 264;

// Splits the depth (split-K) until there are enough blocks to fill the GPU.
void SplitDepth(int tiles, TiledConvolution* plan) {
  constexpr int kLeastSlices = 2;
  // The second launch takes about as long as this many slices.
  constexpr int kSlicesPerLaunch = 3;
  const int slices = TilesOver(plan->depth, TiledConvolution::kSlice);
  int share = std::max(TilesOver(slices, std::max(kEnoughBlocks / tiles, 1)),
                       kLeastSlices);
  if (slices - share < kSlicesPerLaunch) share = slices;
  plan->parts = TilesOver(slices, share);
  plan->part_depth = share * TiledConvolution::kSlice;
}

// Chooses tiles that are not mostly empty, and narrower ones where there would
// be too few to keep the GPU busy. Returns their width.
int CutIntoTiles(TiledConvolution* plan) {
  constexpr int kFewTiles = 100;
  const int row_tiles = TilesOver(plan->rows, TiledConvolution::kTileRows);
  int width = plan->columns <= 16 ? 16 : 32;
  if (plan->columns > 32 &&
      row_tiles * TilesOver(plan->columns, 64) >= kFewTiles) {
    width = 64;
  }
  plan->column_tiles = TilesOver(plan->columns, width);
  SplitDepth(row_tiles * plan->column_tiles, plan);
  return width;
}

template <int kAcross>
void LaunchTiles(cuda::Gpu& gpu, int blocks, const TiledConvolution& plan) {
  if (plan.channels % 4 == 0) {
    cuda::ForEachTile(gpu, blocks, cuda::ConvolveTile<kAcross, 4>{plan});
  } else {
    cuda::ForEachTile(gpu, blocks, cuda::ConvolveTile<kAcross, 1>{plan});
  }
}

bool GpuTiledConvolution::Suits(const cuda::Convolution& shape) {
  // Larger layers are left to cuDNN, whose larger tiles they can fill.
  constexpr double kMostMultiplications = 1e9;
  // Every index then fits an int, with room for a tile's overhang.
  constexpr int64_t kMostIndex = 1 << 30;
  const auto& [down, across] = shape.windows;
  const auto product = [](auto... sizes) {
    return (static_cast<double>(sizes) * ...);
  };
  const double inputs =
      product(shape.images, down.input, across.input, shape.in_channels);
  const double outputs =
      product(shape.images, down.output, across.output, shape.out_channels);
  const double depth = product(down.size, across.size, shape.in_channels);
  const double multiplications = outputs * depth;
  const auto fits = [](const kernels::Window& window) {
    return window.pad_before + window.input + window.pad_after < kMostIndex;
  };
  return shape.dtype == DataType::kFloat32 && shape.groups == 1 &&
         !shape.is_transposed && fits(down) && fits(across) &&
         std::max({inputs, outputs, product(depth, shape.out_channels)}) <
             kMostIndex &&
         multiplications > 0 && multiplications <= kMostMultiplications;
}

Launch GpuTiledConvolution::Prepare(const ExecutionContext& ctx,
                                    const cuda::Convolution& shape,
                                    GpuScratch* scratch) const {
  TiledConvolution plan = {};
  plan.down = AxisOf(shape.windows[0]);
  plan.across = AxisOf(shape.windows[1]);
  plan.channels = static_cast<int>(shape.in_channels);
  plan.rows =
      static_cast<int>(shape.images) * plan.down.output * plan.across.output;
  plan.columns = static_cast<int>(shape.out_channels);
  plan.depth = plan.down.size * plan.across.size * plan.channels;

  const int width = CutIntoTiles(&plan);
  const auto launch_tiles = width == 16   ? LaunchTiles<1>
                            : width == 32 ? LaunchTiles<2>
                                          : LaunchTiles<4>;
  const int blocks = TilesOver(plan.rows, TiledConvolution::kTileRows) *
                     plan.column_tiles * plan.parts;
  const int64_t outputs = int64_t{plan.rows} * plan.columns;
  const GpuView partial_sums = scratch->Take(
      DataType::kFloat32, plan.parts > 1 ? plan.parts * outputs : 0);

  return [=, *this, gpu = &GpuOf(ctx)]() mutable {
    const auto floats = [](const GpuView& view) {
      return static_cast<float*>(view.data());
    };
    plan.in = floats(input);
    plan.filter = floats(filter);
    plan.partial_sums = plan.parts > 1 ? floats(partial_sums) : nullptr;
    plan.writer = {bias != nullptr ? bias->data<float>() : nullptr,
                   residual ? floats(*residual) : nullptr, activation,
                   floats(out)};
    launch_tiles(*gpu, blocks, plan);
    if (plan.parts > 1) {
      cuda::ForEachIndex(*gpu, outputs, cuda::SumParts{plan});
    }
  };
}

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
