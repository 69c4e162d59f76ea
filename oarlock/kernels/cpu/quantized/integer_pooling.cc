#include "oarlock/kernels/cpu/quantized/integer_pooling.h"

#include "oarlock/kernels/matrix.h"

namespace oarlock::kernels {
namespace {

int64_t TapsOf(const PoolingCell& cell) {
  const int64_t length = std::max<int64_t>(cell.end - cell.first, 0);
  return cell.step == 1 ? length : CeilDiv(length, cell.step);
}

}  // namespace

void PoolBytes(const CPUDeviceContext& cpu, const VolumePooling& pooling,
               ByteFormat format, float out_scale, ByteRange range,
               const void* input, void* output) {
  const int64_t height = pooling.windows[1].output;
  const int64_t width = pooling.windows[2].output;
  const VolumePooling::Steps& in = pooling.input_steps;
  const VolumePooling::Steps& out = pooling.output_steps;
  const auto pool_lines = [&](int64_t line, int64_t end) {
    for (; line < end; ++line) {
      const PoolingCell down = pooling.CellOf(1, line % height);
      const auto* image =
          static_cast<const uint8_t*>(input) + (line / height * in[0]);
      auto* to = static_cast<uint8_t*>(output) + (line / height * out[0]) +
                 (line % height * out[3]);
      for (int64_t x = 0; x < width; ++x, to += out[4]) {
        const PoolingCell across = pooling.CellOf(2, x);
        ByteWindow window = {image,
                             0,
                             down.step * in[3],
                             TapsOf(across),
                             across.step * in[4],
                             pooling.channels,
                             format.is_signed};
        if (window.pixels > 0 && TapsOf(down) > 0) {
          window.first += (down.first * in[3]) + (across.first * in[4]);
          window.lines = TapsOf(down);
        }
        if (pooling.kind == VolumePooling::Kind::kMax) {
          MaxOfWindow(window, to);
        } else {
          const auto divisor =
              static_cast<float>(down.divisor * across.divisor);
          MeanOfWindow(window, format.zero,
                       format.scale / (out_scale * divisor), range, to);
        }
      }
    }
  };
  const int64_t taps = TapsOf(pooling.CellOf(1, height / 2)) *
                       TapsOf(pooling.CellOf(2, width / 2));
  cpu.ParallelFor(pooling.volumes * height,
                  (width * pooling.channels * taps / 4) + 1, pool_lines);
}

}  // namespace oarlock::kernels
