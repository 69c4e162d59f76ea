// Codes of a few bits packed into bytes, and bits taken for another dtype's.

#include "oarlock/formats/onnx/translation.h"

namespace oarlock::formats::onnx {
namespace {

using enum DataType;

ONNX_RULE(BitCast) {
  node.Set(Apply("bitcast", node.In(0), {{"dtype", node.Dtype("to")}}));
}

ONNX_RULE(DequantizePacked) {
  const DataType dtype = node.Dtype("output_dtype", kFloat32);
  node.Set(CastTo(
      Apply("dequantize_packed", node.In(0),
            {{"format", node.String("format")}, {"shape", node.Ints("shape")}}),
      dtype));
}

AttributeMap CodeLayout(Translation& node) {
  AttributeMap attrs = {{"axis", node.Int("axis", -1)}};
  if (node.Has("bits")) {
    const int64_t bits = node.Int("bits");
    OARLOCK_ENFORCE(bits >= 1 && bits <= 8,
                    errors::InvalidArgument("bits must be from 1 to 8"));
    attrs["radix"] = 1 << bits;
  } else {
    attrs["radix"] = node.Int("radix");
    attrs["group_size"] = node.Int("group_size");
  }
  return attrs;
}

ONNX_RULE(Pack) {
  const DataType dtype = node.Dtype("output_type", kUInt8);
  if (dtype != kUInt8) {
    Translation::Refuse("output_type=" + std::string(DataTypeName(dtype)));
  }
  node.Set(Apply("pack_codes", node.In(0), CodeLayout(node)));
}

ONNX_RULE(Unpack) {
  node.Set(Apply("unpack_codes", {{"X", node.In(0)}, {"Count", node.In(1)}},
                 CodeLayout(node)));
}

}  // namespace
}  // namespace oarlock::formats::onnx
