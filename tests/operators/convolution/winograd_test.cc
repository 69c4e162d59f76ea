// Dense 3x3 convolutions, optimised, against sums in float64.

#include <functional>

#include "tests/passes/rewritten.h"

namespace oarlock {
namespace {

// Gives the element for a channel and a pixel, or for a channel and a tap.
using Draw = std::function<float(int64_t channel, int64_t y, int64_t x)>;

struct Layer {
  DDim image;
  int64_t outputs;
  // Above, below, left and right.
  std::vector<int> paddings = {1, 1, 1, 1};
};

// Between them, they take each way through the method on some processor.
const std::vector<Layer> kLayers = {{{1, 32, 20, 24}, 32},
                                    {{2, 50, 17, 22}, 24, {0, 0, 0, 0}},
                                    {{1, 47, 19, 15}, 71, {2, 0, 1, 3}},
                                    {{1, 150, 11, 12}, 150},
                                    {{1, 170, 8, 8}, 176}};

Tensor Drawn(const DDim& dims, const Draw& draw) {
  Tensor tensor(DataType::kFloat32, dims);
  for (int64_t i = 0; i < tensor.numel(); ++i) {
    tensor.data<float>()[i] = draw(i / dims[3] / dims[2] % dims[1],
                                   i / dims[3] % dims[2], i % dims[3]);
  }
  return tensor;
}

class WinogradMethod : public testing::Test {
 protected:
  static std::vector<double> Convolve(const Layer& layer, const Tensor& image,
                                      const Tensor& filter,
                                      const ExecutorOptions& options) {
    Program program;
    program.main().vars = {{"x", image.dtype(), image.dims()},
                           VarDesc::Constant("w", filter)};
    program.main().ops = {{"conv2d",
                           {{"Input", {"x"}}, {"Filter", {"w"}}},
                           {{"Output", {"y"}}},
                           {{"paddings", layer.paddings}}}};
    program.inputs = {"x"};
    program.outputs = {"y"};
    const Tensor y = Executor(options).Run(program, {{"x", image}})[0];
    if (y.dtype() == DataType::kFloat64) return y.ToVector<double>();
    return {y.data<float>(), y.data<float>() + y.numel()};
  }

  // Checks that each output is within 1e-4 of the sizes of its own terms, and
  // returns the share of them that differ at all from the direct sums.
  static double Check(const Layer& layer, const Draw& pixel,
                      const Draw& weight) {
    const Tensor image = Drawn(layer.image, pixel);
    const Tensor filter = Drawn({layer.outputs, layer.image[1], 3, 3}, weight);
    const auto in_float64 = [&](double (*map)(double)) {
      const auto mapped = [&](const Tensor& floats) {
        std::vector<double> values(floats.numel());
        std::ranges::transform(floats.ToVector<float>(), values.begin(), map);
        return Tensor::FromVector(floats.dims(), values);
      };
      return Convolve(layer, mapped(image), mapped(filter), {});
    };
    const auto exact = in_float64([](double x) { return x; });
    const auto sizes = in_float64([](double x) { return std::abs(x); });
    const auto direct = Convolve(layer, image, filter, {.optimize = false});
    const auto actual = Convolve(layer, image, filter, {.threads = 3});
    int64_t wrong = 0;
    double differing = 0;
    for (size_t i = 0; i < exact.size(); ++i) {
      const bool is_same = actual[i] == direct[i] ||
                           (std::isnan(actual[i]) && std::isnan(direct[i]));
      differing += is_same ? 0 : 1;
      wrong += !(std::isfinite(direct[i])
                     ? std::abs(actual[i] - exact[i]) <= 1e-4 * sizes[i]
                     : is_same);
    }
    EXPECT_EQ(wrong, 0) << layer.image;
    return differing / static_cast<double>(exact.size());
  }

  float Noise() { return std::normal_distribution<float>()(random); }
  bool OneIn(unsigned count) { return random() % count == 0; }

  std::mt19937 random{1};
  const Draw noise = [this](auto...) { return Noise(); };
  const Draw trained = [this](auto...) { return Noise() / 30; };
};

// Only another method would round most outputs differently.
TEST_F(WinogradMethod, RunsOnOrdinaryInputsAndIsAccurate) {
  const Draw rectified = [&](auto...) { return std::max(Noise(), 0.F); };
  for (const Layer& layer : kLayers) {
    EXPECT_GT(Check(layer, noise, trained), 0.5) << layer.image;
    EXPECT_GT(Check(layer, rectified, trained), 0.5) << layer.image;
  }
}

TEST_F(WinogradMethod, KeepsABadPixelToItsOwnWindowsAndRunsElsewhere) {
  for (const float bad : {NAN, INFINITY, -3.4e38F, 1e6F}) {
    const Draw image = [&](int64_t channel, int64_t y, int64_t x) {
      return channel == 5 && y == 1 && x == 4 ? bad : Noise();
    };
    for (const Layer& layer : kLayers) {
      EXPECT_GT(Check(layer, image, trained), 0.25) << bad << layer.image;
    }
  }
}

TEST_F(WinogradMethod, IsAccurateBesideLargerNeighbours) {
  const std::vector<Draw> images = {
      [&](auto...) { return OneIn(30) ? 1.F : 0.F; },
      [&](auto...) { return OneIn(300) ? 1.F : 0.F; },
      [&](auto...) { return std::exp(6 * Noise()); },
      [&](auto...) { return 1e-22F * Noise(); },
      [&](auto, auto, int64_t x) { return x % 7 < 3 ? 0 : Noise(); },
      [&](auto, int64_t y, auto) { return Noise() * (y < 5 ? 1e-5F : 1); },
      [&](int64_t channel, int64_t y, int64_t x) {
        return channel == 0 && y % 3 == 0 && x % 3 == 0 ? 1e7F : Noise();
      }};
  for (const Draw& image : images) {
    for (const Layer& layer : {kLayers[0], kLayers[2], kLayers[3]}) {
      Check(layer, image, trained);
    }
  }
}

TEST_F(WinogradMethod, IsAccurateForFiltersThatIgnoreInputs) {
  // The first channel is a mask, and the others are dense.
  const Draw image = [&](int64_t channel, auto...) {
    return channel > 0 ? Noise() : static_cast<float>(OneIn(20));
  };
  const std::vector<Draw> filters = {
      [&](int64_t channel, auto...) { return channel == 0 ? Noise() : 0; },
      [&](int64_t channel, auto...) {
        return Noise() * (channel == 0 ? 1 : 1e-9F);
      },
      [&](auto, int64_t y, int64_t x) { return y + x == 0 ? Noise() : 0; },
      [&](auto...) { return OneIn(100) ? Noise() : 0; }};
  for (const Draw& filter : filters) Check(kLayers[0], image, filter);
}

TEST_F(WinogradMethod, IsAccurateForAFewLargeWeightsAmongFaintOnes) {
  const Draw rectified = [&](auto...) { return std::max(Noise(), 0.F); };
  for (const float faint : {3e-2F, 1e-2F, 3e-3F, 1e-3F, 3e-4F}) {
    int64_t drawn = 0;
    // A corner of another channel in each filter.
    Check(kLayers[0], rectified, [&](int64_t channel, int64_t y, int64_t x) {
      const bool is_large = channel == drawn++ / (32 * 9) && y + x == 0;
      return is_large ? 1 : faint * Noise();
    });
  }
}

TEST_F(WinogradMethod, LeavesHandMadeFiltersToTheDirectSums) {
  const Draw grey = [&](auto...) { return static_cast<float>(random() % 256); };
  const std::vector<Draw> filters = {
      [](auto...) { return 1.F; }, [](auto...) { return 1.F / 9; },
      [&](auto...) { return (static_cast<float>(random() % 255) - 127) / 64; }};
  for (const Draw& filter : filters) {
    EXPECT_EQ(Check(kLayers[0], grey, filter), 0);
  }
}

// The residual is the input, and the tiles around the NaN are summed directly.
TEST_F(WinogradMethod, AppliesTheEpilogueToEitherKindOfTile) {
  Program program = ParseProgram(R"(
      input x: float32[1, 64, 30, 18]
      input w: float32[64, 64, 3, 3]
      input b: float32[64]
      y = conv2d(Input=x, Filter=w, Bias=b, paddings=[1, 1])
      sum = elementwise_add(X=y, Y=x)
      z = leaky_relu(X=sum)
      t = tanh(X=z)
      out = elementwise_mul(X=t, Y=z)
      output out)");
  Scope feeds = RandomFeeds(program);
  MakeConstants(feeds, &program);
  feeds.Var("x").data<float>()[100] = NAN;
  const CompiledProgram optimized = Executor().Compile(program);
  EXPECT_THAT(StepsOf(optimized),
              testing::Contains(testing::StartsWith("activated_conv2d")));
  EXPECT_TRUE(Agree(optimized.Run(feeds),
                    Executor({.optimize = false}).Run(program, feeds)));
}

}  // namespace
}  // namespace oarlock
