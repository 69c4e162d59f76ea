// Arithmetic, activations, logic and casts.

#include <utility>

#include "oarlock/formats/pir/rules.h"

namespace oarlock::formats::pir {
namespace {

using Names = std::initializer_list<std::pair<const char*, const char*>>;

PIR_MAPPINGS({"isnan", "isnan_v2", {"X"}}, {"isinf", "isinf_v2", {"X"}},
             {"isfinite", "isfinite_v2", {"X"}},
             {"hardswish", "hard_swish", {"X"}},
             {"hardsigmoid", "hard_sigmoid", {"X"}},
             {"hardshrink", "hard_shrink", {"X"}}, {"hardtanh", "brelu", {"X"}},
             {"leaky_relu", "leaky_relu", {"X"}, {{"negative_slope", "alpha"}}},
             {"mish", "mish", {"X"}, {{"lambda", "threshold"}}},
             {"softshrink", "softshrink", {"X"}, {{"threshold", "lambda"}}},
             {"increment", "increment", {"X"}, {{"value", "step"}}},
             {"cast", "cast", {"X"}, {{"dtype", "out_dtype"}}},
             {"bitwise_left_shift",
              "bitwise_left_shift",
              {"X", "Y"},
              {{"is_arithmetic", ""}}},
             {"logical_not", "logical_not", {"X"}},
             {"where", "where", {"Condition", "X", "Y"}},
             {"lerp", "lerp", {"X", "Y", "Weight"}}, {"add_n", "sum", {"X"}});

bool AddPlainRules() {
  for (const char* name : {"acos",        "acosh",
                           "asin",        "asinh",
                           "atan",        "atanh",
                           "celu",        "cos",
                           "cosh",        "elu",
                           "erf",         "exp",
                           "expm1",       "gelu",
                           "lgamma",      "log",
                           "log10",       "log1p",
                           "log2",        "logit",
                           "logsigmoid",  "reciprocal",
                           "relu6",       "rsqrt",
                           "selu",        "sigmoid",
                           "silu",        "sin",
                           "sinh",        "softplus",
                           "softsign",    "sqrt",
                           "stanh",       "swish",
                           "tan",         "tanh",
                           "tanh_shrink", "thresholded_relu"}) {
    AddRule(name, [name](Translation& op) {
      const Expr x = Promoted(op, 0);
      const bool is_float = kFloatTypes.contains(x.dtype());
      op.Set(Apply(name, is_float ? x : CastTo(x, DataType::kFloat32),
                   op.TakeAttrs()));
    });
  }
  for (const char* name : {"abs", "bitwise_not", "relu", "sign", "square"}) {
    AddMappings({{name, name, {"X"}}});
  }
  for (const char* name : {"ceil", "floor", "trunc"}) {
    AddRule(name, [name](Translation& op) {
      const Expr x = Promoted(op, 0);
      op.Set(kFloatTypes.contains(x.dtype()) ? Apply(name, x) : x);
    });
  }
  for (const char* name :
       {"bitwise_and", "bitwise_or", "bitwise_right_shift", "bitwise_xor",
        "equal", "greater_equal", "greater_than", "less_equal", "less_than",
        "logical_and", "logical_or", "logical_xor", "not_equal"}) {
    AddMappings({{name, name, {"X", "Y"}}});
  }
  for (const auto& [name, type] :
       Names{{"add", "elementwise_add"},
             {"subtract", "elementwise_sub"},
             {"multiply", "elementwise_mul"},
             {"divide", "elementwise_div"},
             {"floor_divide", "elementwise_floordiv"},
             {"remainder", "elementwise_mod"},
             {"maximum", "elementwise_max"},
             {"minimum", "elementwise_min"},
             {"elementwise_pow", "elementwise_pow"},
             {"copysign", "copysign"},
             {"fmax", "elementwise_fmax"},
             {"fmin", "elementwise_fmin"},
             {"heaviside", "elementwise_heaviside"}}) {
    AddRule(name, [own = type](Translation& op) {
      op.Set(Apply(own, Promoted(op, 0), Promoted(op, 1)));
    });
  }
  return true;
}
[[maybe_unused]] const bool kHasPlainRules = AddPlainRules();

PIR_MAPPINGS({"rrelu", "rrelu", {"X"}});

bool IsExactFloat(Scalar value) {
  return Cast<float>(value.To<double>()) == value.To<double>();
}

PIR_RULE(atan2) {
  op.Set(Apply("atan2", {{"X1", Promoted(op, 0)}, {"X2", Promoted(op, 1)}}));
}

PIR_RULE(trunc_divide) {
  const Expr x = Promoted(op, 0);
  const Expr quotient = Widened(x) / Widened(Promoted(op, 1));
  op.Set(kFloatTypes.contains(x.dtype())
             ? CastTo(Apply("trunc", quotient), x.dtype())
             : quotient);
}

PIR_RULE(round) {
  const int decimals = op.Attr<int>("decimals", 0);
  const Expr& x = op.In(0);
  op.Set(
      kFloatTypes.contains(x.dtype()) || decimals < 0
          ? Apply("round", x, {{"decimals", decimals}, {"half_to_even", true}})
          : x);
}

PIR_RULE(rint) { Translate_round(op); }

PIR_RULE(swiglu) {
  Exprs halves = {op.In(0), op.Optional(1)};
  if (!halves[1]) {
    halves = ApplyForResults("split", {{"X", op.In(0)}},
                             {{"num", 2}, {"axis", -1}}, {"Out", "Out"});
  }
  op.Set(CastTo(Apply("silu", Widened(halves[0])) * Widened(halves[1]),
                op.In(0).dtype()));
}

PIR_RULE(pow) {
  const Tensor exponent =
      Tensor::FromValues(DataType::kFloat64, {}, {op.Attr<Scalar>("y")});
  op.Set(
      Apply("pow", {{"X", Promoted(op, 0)}, {"FactorTensor", Expr(exponent)}}));
}

PIR_RULE(scale) {
  const auto bias = op.Attr<Scalar>("bias", 0);
  const Expr& x = op.In(0);
  if (x.dtype() == DataType::kFloat32) {
    op.Map({"scale", "scale", {"X", "scale|ScaleTensor"}}, {{"bias", bias}});
  } else if (IsExactFloat(bias)) {
    op.Map({"scale", "scale", {"X", "ScaleTensor"}}, {{"bias", bias}});
  } else {
    // Our attribute is a float32.
    const bool is_after = op.Attr<bool>("bias_after_scale", true);
    const Expr wide = Widened(x);
    // Paddle truncates a fraction for integers, where NumberLike() would throw.
    const Expr addend(Tensor::FromValues(wide.dtype(), {}, {bias}));
    const Expr scaled = Apply("scale", {{"X", is_after ? wide : wide + addend},
                                        {"ScaleTensor", op.In(1)}});
    op.Set(CastTo(is_after ? scaled + addend : scaled, x.dtype()));
  }
}

PIR_RULE(clip) {
  op.Set(Apply("clip",
               {{"X", Promoted(op, 0)}, {"Min", op.In(1)}, {"Max", op.In(2)}}));
}

PIR_RULE(masked_fill) {
  op.Set(Apply("where", {{"Condition", op.In(1)},
                         {"X", CastTo(op.In(2), op.In(0).dtype())},
                         {"Y", op.In(0)}}));
}

Expr AreClose(Translation& op) {
  const auto wide = [&](size_t index) {
    return CastTo(op.In(index), DataType::kFloat64);
  };
  const Expr x = wide(0);
  const Expr y = wide(1);
  const Expr bound =
      Reshape(wide(3), {}) + (Reshape(wide(2), {}) * Apply("abs", y));
  const Expr within =
      Apply("logical_and", Apply("less_equal", Apply("abs", x - y), bound),
            Apply("isfinite_v2", y));
  Expr close = Apply("logical_or", within, Apply("equal", x, y));
  if (!op.Attr<bool>("equal_nan", false)) return close;
  return Apply(
      "logical_or", close,
      Apply("logical_and", Apply("isnan_v2", x), Apply("isnan_v2", y)));
}

PIR_RULE(isclose) { op.Set(AreClose(op)); }
PIR_RULE(allclose) {
  op.Set(Apply("reduce_all", AreClose(op), {{"reduce_all", true}}));
}

}  // namespace
}  // namespace oarlock::formats::pir
