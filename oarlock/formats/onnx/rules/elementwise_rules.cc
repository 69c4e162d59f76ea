// Arithmetic, activations, logic and casts.

#include <limits>
#include <utility>

#include "oarlock/formats/onnx/translation.h"

namespace oarlock::formats::onnx {
namespace {

using Names = std::initializer_list<std::pair<const char*, const char*>>;

Expr Folded(const Translation& node, const char* type) {
  Expr result = node.In(0);
  for (size_t i = 1; i < node.inputs().size(); ++i) {
    result = Apply(type, result, node.In(i));
  }
  return result;
}

bool AddPlainRules() {
  for (const auto& [name, type] :
       Names{{"Abs", "abs"},           {"Acos", "acos"},
             {"Acosh", "acosh"},       {"Asin", "asin"},
             {"Asinh", "asinh"},       {"Atan", "atan"},
             {"Atanh", "atanh"},       {"BitwiseNot", "bitwise_not"},
             {"Ceil", "ceil"},         {"Cos", "cos"},
             {"Cosh", "cosh"},         {"Erf", "erf"},
             {"Exp", "exp"},           {"Expm1", "expm1"},
             {"Floor", "floor"},       {"HardSwish", "hard_swish"},
             {"IsNaN", "isnan_v2"},    {"Log", "log"},
             {"Log1p", "log1p"},       {"Mish", "mish"},
             {"Not", "logical_not"},   {"Reciprocal", "reciprocal"},
             {"Sigmoid", "sigmoid"},   {"Sign", "sign"},
             {"Sin", "sin"},           {"Sinh", "sinh"},
             {"Softsign", "softsign"}, {"Sqrt", "sqrt"},
             {"Tan", "tan"},           {"Tanh", "tanh"}}) {
    AddRule(name, [own = type](Translation& node) {
      node.Set(Apply(own, node.In(0)));
    });
  }
  for (const auto& [name, type] : Names{{"Add", "elementwise_add"},
                                        {"And", "logical_and"},
                                        {"BitwiseAnd", "bitwise_and"},
                                        {"BitwiseOr", "bitwise_or"},
                                        {"BitwiseXor", "bitwise_xor"},
                                        {"Div", "elementwise_div"},
                                        {"Equal", "equal"},
                                        {"Greater", "greater_than"},
                                        {"GreaterOrEqual", "greater_equal"},
                                        {"Less", "less_than"},
                                        {"LessOrEqual", "less_equal"},
                                        {"Mul", "elementwise_mul"},
                                        {"Or", "logical_or"},
                                        {"Sub", "elementwise_sub"},
                                        {"Xor", "logical_xor"}}) {
    AddRule(name, [own = type](Translation& node) {
      node.Set(Apply(own, node.In(0), node.In(1)));
    });
  }
  return true;
}
[[maybe_unused]] const bool kHasPlainRules = AddPlainRules();

// The value of a constant that has one element, and broadcasts to nothing more
// than `x`.
std::optional<double> NumberBeside(const Expr& constant, const Expr& x) {
  if (!constant || constant.dims().numel() != 1 ||
      constant.dims().size() > x.dims().size()) {
    return std::nullopt;
  }
  const Tensor* contents = Contents(constant);
  if (contents == nullptr) return std::nullopt;
  return contents->at(0).To<double>();
}

ONNX_RULE(Max) { node.Set(Folded(node, "elementwise_max")); }
ONNX_RULE(Min) { node.Set(Folded(node, "elementwise_min")); }

Expr WideSum(const Translation& node) {
  Expr sum = Widened(node.In(0));
  for (size_t i = 1; i < node.inputs().size(); ++i) {
    sum = sum + Widened(node.In(i));
  }
  return sum;
}

ONNX_RULE(Sum) { node.Set(CastTo(WideSum(node), node.In(0).dtype())); }
ONNX_RULE(Mean) {
  node.Set(CastTo(WideSum(node) / node.inputs().size(), node.In(0).dtype()));
}
ONNX_RULE(Neg) { node.Set(node.In(0) * -1); }
ONNX_RULE(Round) {
  node.Set(Apply("round", node.In(0), {{"half_to_even", true}}));
}
ONNX_RULE(Where) { node.Set(Choose(node.In(0), node.In(1), node.In(2))); }

ONNX_RULE(Mod) {
  const bool truncates = node.Flag("fmod");
  const Expr& y = node.In(1);
  Expr rest =
      Apply(truncates ? "elementwise_fmod" : "elementwise_mod", node.In(0), y);
  if (!truncates && kFloatTypes.contains(y.dtype())) {
    // The result has the sign of the divisor, even if it is zero.
    const Expr zero = NumberLike(y, 0);
    rest = Choose(Apply("equal", rest, zero), Apply("sign", y) * zero, rest);
  }
  node.Set(rest);
}

ONNX_RULE(BitShift) {
  const bool is_left = node.OneOf("direction", {"LEFT", "RIGHT"}) == "LEFT";
  node.Set(Apply(is_left ? "bitwise_left_shift" : "bitwise_right_shift",
                 node.In(0), node.In(1)));
}

ONNX_RULE(Pow) {
  const Expr& x = node.In(0);
  const Expr& y = node.In(1);
  const std::optional<double> exponent = NumberBeside(y, x);
  if (exponent && kFloatTypes.contains(x.dtype()) &&
      Cast<float>(*exponent) == *exponent) {
    node.Set(Apply("pow", x, {{"factor", *exponent}}));
    return;
  }
  DataType common = x.dtype();
  if (x.dtype() != y.dtype()) {
    const bool are_integers = kEveryIntegerType.contains(x.dtype()) &&
                              kEveryIntegerType.contains(y.dtype());
    common = are_integers ? DataType::kInt64 : DataType::kFloat64;
  }
  node.Set(
      CastTo(Apply("elementwise_pow", CastTo(x, common), CastTo(y, common)),
             x.dtype()));
}

ONNX_RULE(IsInf) {
  const Expr& x = node.In(0);
  Expr found = Apply("isinf_v2", x);
  for (const auto& [flag, other] : Names{{"detect_negative", "greater_than"},
                                         {"detect_positive", "less_than"}}) {
    if (!node.Flag(flag, true)) {
      found = Apply("logical_and", found, Apply(other, x, NumberLike(x, 0)));
    }
  }
  node.Set(found);
}

ONNX_RULE(Clip) {
  Expr x = node.In(0);
  Expr low = node.Optional(1);
  Expr high = node.Optional(2);
  if (node.opset() < 11) {
    constexpr float kMost = std::numeric_limits<float>::max();
    const auto bound = [&](float value) {
      return CastTo(Expr(Tensor::FromVector<float>({}, {value})), x.dtype());
    };
    low = bound(node.Float("min", -kMost));
    high = bound(node.Float("max", kMost));
  }
  const std::optional<double> least = NumberBeside(low, x);
  const std::optional<double> most = NumberBeside(high, x);
  if (x.dtype() == DataType::kFloat32 && least && most && *least <= *most) {
    // A convolution can absorb relu6.
    node.Set(least == 0.0
                 ? Apply("relu6", x, {{"threshold", *most}})
                 : Apply("clip", x, {{"min", *least}, {"max", *most}}));
    return;
  }
  // Unlike clip, this takes bounds that cross: the upper one wins.
  if (low) x = Apply("elementwise_max", x, low);
  node.Set(high ? Apply("elementwise_min", x, high) : x);
}

ONNX_RULE(Relu) {
  const Expr& x = node.In(0);
  node.Set(kFloatTypes.contains(x.dtype())
               ? Apply("relu", x)
               : Apply("elementwise_max", x, NumberLike(x, 0)));
}

ONNX_RULE(LeakyRelu) {
  node.Set(
      Apply("leaky_relu", node.In(0), {{"alpha", node.Float("alpha", 0.01F)}}));
}
ONNX_RULE(Elu) {
  node.Set(Apply("elu", node.In(0), {{"alpha", node.Float("alpha", 1)}}));
}
ONNX_RULE(Celu) {
  node.Set(Apply("celu", node.In(0), {{"alpha", node.Float("alpha", 1)}}));
}
ONNX_RULE(Swish) {
  node.Set(Apply("swish", node.In(0), {{"beta", node.Float("alpha", 1)}}));
}
ONNX_RULE(ThresholdedRelu) {
  node.Set(Apply("thresholded_relu", node.In(0),
                 {{"threshold", node.Float("alpha", 1)}}));
}

ONNX_RULE(Selu) {
  node.Set(Apply("selu", node.In(0),
                 {{"alpha", node.Float("alpha", 1.67326319F)},
                  {"scale", node.Float("gamma", 1.05070102F)}}));
}

ONNX_RULE(HardSigmoid) {
  node.Set(Apply("hard_sigmoid", node.In(0),
                 {{"slope", node.Float("alpha", 0.2F)},
                  {"offset", node.Float("beta", 0.5F)}}));
}

// From 40 on, softplus(x) equals x even in float64.
ONNX_RULE(Softplus) {
  node.Set(Apply("softplus", node.In(0), {{"threshold", 40}}));
}

Expr Gelu(Translation& node, const Expr& x) {
  return Apply(
      "gelu", x,
      {{"approximate", node.OneOf("approximate", {"none", "tanh"}) == "tanh"}});
}

ONNX_RULE(Gelu) { node.Set(Gelu(node, node.In(0))); }

void SetGated(Translation& node, const Expr& gate) {
  node.Set(CastTo(gate * Widened(node.In(1)), node.In(0).dtype()));
}

// The float32 gelu is quick, but loses the digits of a gate far below 0.
ONNX_RULE(GeGLU) {
  const Expr gate = Gelu(node, CastTo(node.In(0), DataType::kFloat64));
  SetGated(node, CastTo(gate, Widened(node.In(1)).dtype()));
}
ONNX_RULE(SwiGLU) {
  SetGated(node, Apply("swish", Widened(node.In(0)),
                       {{"beta", node.Float("alpha", 1)}}));
}

ONNX_RULE(Shrink) {
  const float bias = node.Float("bias", 0);
  const float lambda = node.Float("lambd", 0.5F);
  const DataType dtype = node.In(0).dtype();
  const Expr x = CastTo(
      node.In(0), dtype == DataType::kFloat32 ? dtype : DataType::kFloat64);
  const Expr upper = Choose(Apply("greater_than", x, NumberLike(x, lambda)),
                            x - bias, NumberLike(x, 0));
  node.Set(CastTo(
      Choose(Apply("less_than", x, NumberLike(x, -lambda)), x + bias, upper),
      dtype));
}

void SetCast(Translation& node, DataType dtype) {
  Expr x = node.In(0);
  const bool saturates = node.Flag("saturate", true);
  // round_mode applies only to a dtype that we lack.
  node.Ignore("round_mode");
  if (dtype == DataType::kFloat8E4M3Fn && x.dtype() != dtype) {
    constexpr double kGreatest = 448;
    constexpr double kGreatestThatRoundsDown = 464;
    x = CastTo(x, DataType::kFloat64);
    const Expr clipped =
        Apply("clip", x, {{"min", -kGreatest}, {"max", kGreatest}});
    x = saturates
            ? clipped
            : Choose(Apply("greater_than", Apply("abs", x),
                           NumberLike(x, kGreatestThatRoundsDown)),
                     NumberLike(x, std::numeric_limits<double>::quiet_NaN()),
                     clipped);
  } else if (dtype == DataType::kFloat8E5M2 && x.dtype() != dtype &&
             saturates) {
    const double greatest = std::numeric_limits<float8_e5m2>::max();
    x = Apply("clip", CastTo(x, DataType::kFloat64),
              {{"min", -greatest}, {"max", greatest}});
  } else if (kFourBitTypes.contains(dtype) && kFloatTypes.contains(x.dtype())) {
    // ONNX leaves a float out of range undefined, and its own cases expect 0.
    x = CastTo(x, DataType::kInt32);
    const Expr wrapped = CastTo(CastTo(x, dtype), DataType::kInt32);
    x = Choose(Apply("equal", x, wrapped), x, NumberLike(x, 0));
  }
  node.Set(CastTo(x, dtype));
}

ONNX_RULE(Cast) { SetCast(node, node.Dtype("to")); }
ONNX_RULE(CastLike) { SetCast(node, node.In(1).dtype()); }

}  // namespace
}  // namespace oarlock::formats::onnx
