// Fills, ranges and random numbers.

#include <bit>

#include "oarlock/formats/onnx/translation.h"

namespace oarlock::formats::onnx {
namespace {

ONNX_RULE(ConstantOfShape) {
  AttributeMap attrs;
  if (node.Has("value")) {
    const Expr value = node.TensorAttr("value");
    const Tensor* contents = Contents(value);
    OARLOCK_ENFORCE(contents != nullptr && contents->numel() == 1,
                    errors::InvalidArgument("value must have one element"));
    attrs = {{"value", contents->at(0)}, {"dtype", value.dtype()}};
  }
  OARLOCK_ENFORCE(node.In(0).dtype() == DataType::kInt64,
                  errors::InvalidArgument("the shape is %s, but must be int64",
                                          node.In(0).dtype()));
  node.Set(Apply("constant_of_shape", {{"Shape", node.In(0)}}, attrs));
}

ONNX_RULE(Range) {
  // We compute in float64, which is at least as wide as any stash_type.
  node.Ignore("stash_type");
  node.Set(Apply(
      "range",
      {{"Start", node.In(0)}, {"End", node.In(1)}, {"Step", node.In(2)}}));
}

ONNX_RULE(EyeLike) {
  const int64_t diagonal = node.Int("k", 0);
  Expr eye =
      Apply("fill_any_like", node.In(0),
            {{"value", 1}, {"dtype", node.Dtype("dtype", node.In(0).dtype())}});
  for (const bool lower : {false, true}) {
    eye = Apply("tril_triu", eye, {{"diagonal", diagonal}, {"lower", lower}});
  }
  node.Set(eye);
}

// ONNX's seed is a float. Ours is an integer, where 0 means no seed.
int64_t SeedOf(Translation& node) {
  return node.Has("seed")
             ? int64_t{std::bit_cast<uint32_t>(node.Float("seed"))} + 1
             : 0;
}

void SetRandom(Translation& node, const char* type, AttributeMap attrs) {
  const bool is_like = node.type().ends_with("Like");
  attrs["seed"] = SeedOf(node);
  attrs["dtype"] =
      node.Dtype("dtype", is_like ? node.In(0).dtype() : DataType::kFloat32);
  if (!is_like) attrs["shape"] = node.Ints("shape");
  node.Set(Apply(
      type, {{"ShapeTensor", is_like ? ShapeOf(node.In(0)) : Expr()}}, attrs));
}

ONNX_RULE(RandomUniform) {
  SetRandom(node, "uniform_random",
            {{"min", node.Float("low", 0)}, {"max", node.Float("high", 1)}});
}
ONNX_RULE(RandomUniformLike) { TranslateRandomUniform(node); }
ONNX_RULE(RandomNormal) {
  SetRandom(node, "gaussian_random",
            {{"mean", node.Float("mean", 0)}, {"std", node.Float("scale", 1)}});
}
ONNX_RULE(RandomNormalLike) { TranslateRandomNormal(node); }

ONNX_RULE(Bernoulli) {
  const Expr& x = node.In(0);
  node.Set(CastTo(Apply("bernoulli", x, {{"seed", SeedOf(node)}}),
                  node.Dtype("dtype", x.dtype())));
}

ONNX_RULE(Multinomial) {
  const Expr drawn = Apply("multinomial", Apply("softmax", Widened(node.In(0))),
                           {{"num_samples", node.Int("sample_size", 1)},
                            {"replacement", true},
                            {"seed", SeedOf(node)}});
  node.Set(CastTo(drawn, node.Dtype("dtype", DataType::kInt32)));
}

}  // namespace
}  // namespace oarlock::formats::onnx
