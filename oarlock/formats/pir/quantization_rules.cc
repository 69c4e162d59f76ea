// Quantised models, and those of quantisation-aware training.

#include "oarlock/formats/pir/rules.h"

namespace oarlock::formats::pir {
namespace {

Mapping LinearQuantizer(const char* name) {
  return {name, name, {"X", "Scale", "ZeroPoint", "InAccum", "InState"}};
}
Mapping AbsMaxQuantizer(const char* name) { return {name, name, {"X"}}; }
Mapping MovingQuantizer(const char* name) {
  return {name, name, {"X", "InScale", "InAccum", "InState"}};
}

PIR_MAPPINGS(
    LinearQuantizer("quantize_linear"), LinearQuantizer("dequantize_linear"),
    AbsMaxQuantizer("fake_quantize_abs_max"),
    AbsMaxQuantizer("fake_quantize_dequantize_abs_max"),
    AbsMaxQuantizer("fake_channel_wise_quantize_abs_max"),
    AbsMaxQuantizer("fake_channel_wise_quantize_dequantize_abs_max"),
    MovingQuantizer("fake_quantize_moving_average_abs_max"),
    MovingQuantizer("fake_quantize_dequantize_moving_average_abs_max"),
    {"fake_quantize_range_abs_max",
     "fake_quantize_range_abs_max",
     {"X", "InScale", "Iter"}},
    {"moving_average_abs_max_scale",
     "moving_average_abs_max_scale",
     {"X", "InAccum", "InState"}},
    {"fake_dequantize_max_abs", "fake_dequantize_max_abs", {"X", "Scale"}},
    {"fake_channel_wise_dequantize_max_abs",
     "fake_channel_wise_dequantize_max_abs",
     {"X", "Scales"}});

}  // namespace
}  // namespace oarlock::formats::pir
