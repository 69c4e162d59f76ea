#include "tests/passes/rewritten.h"

namespace oarlock {
namespace {

const std::string kConstants = R"(
    input x: float32[3, 4]
    const half: float32[] = 0.5
    const one: float32[] = 1
    const three: float32[1] = [3]
    const six: float32[] = 6
    const root: float32[] = 1.4142135
)";

TEST(RecognizeActivations, HardSwish) {
  ExpectRewrite({"recognize_activations"}, kConstants + R"(
      a = elementwise_add(X=x, Y=three)
      b = clip(X=a, min=0, max=6)
      c = elementwise_mul(X=x, Y=b)
      y = elementwise_div(X=c, Y=six)
      gate = hard_sigmoid(X=y, slope=0.25)
      z = elementwise_mul(X=gate, Y=y)
      output z)",
                R"(
      y = hard_swish(X=x)
      z = hard_swish(X=y, threshold=4.0, scale=4.0, offset=2.0)
      output z)");
}

TEST(RecognizeActivations, SwishAndBothGelus) {
  ExpectRewrite({"recognize_activations"}, kConstants + R"(
      a = elementwise_div(X=x, Y=root)
      b = erf(X=a)
      c = elementwise_add(X=b, Y=one)
      d = elementwise_mul(X=x, Y=c)
      exact = elementwise_mul(X=d, Y=half)
      cube = pow(X=exact, factor=3)
      e = scale(X=cube, scale=0.044715)
      f = elementwise_add(X=exact, Y=e)
      g = scale(X=f, scale=0.7978845608)
      h = tanh(X=g)
      i = scale(X=h, bias=1)
      j = elementwise_mul(X=half, Y=exact)
      rough = elementwise_mul(X=j, Y=i)
      gate = sigmoid(X=rough)
      y = elementwise_mul(X=rough, Y=gate)
      output y)",
                R"(
      exact = gelu(X=x)
      rough = gelu(X=exact, approximate=true)
      y = swish(X=rough)
      output y)");
}

TEST(RecognizeActivations, LeavesOtherConstantsAndOtherOperands) {
  ExpectNoRewrite("recognize_activations", kConstants + R"(
      a = scale(X=x, scale=0.7)
      b = erf(X=a)
      c = scale(X=b, scale=0.5, bias=0.5)
      y = elementwise_mul(X=x, Y=c)
      gate = sigmoid(X=y)
      z = elementwise_mul(X=x, Y=gate)
      output z)");
}

std::string SpeltLayerNorm(const std::string& variance_axes) {
  return R"(
      input x: float32[3, 4]
      const gamma: float32[4] = [1, 2, 3, 4]
      const beta: float32[4] = [5, 6, 7, 8]
      mean = reduce_mean(X=x, dim=[-1], keep_dim=true)
      centred = elementwise_sub(X=x, Y=mean)
      square = pow(X=centred, factor=2)
      variance = reduce_mean(X=square, keep_dim=true, dim=)" +
         variance_axes + R"()
      wider = scale(X=variance, bias=0.25)
      root = sqrt(X=wider)
      plain = elementwise_div(X=centred, Y=root)
      scaled = elementwise_mul(X=plain, Y=gamma)
      y = elementwise_add(X=beta, Y=scaled)
      output y)";
}

TEST(RecognizeLayerNorm, WithItsScaleAndBias) {
  ExpectRewrite({"recognize_layer_norm"}, SpeltLayerNorm("[1]"), R"(
      y = layer_norm(X=x, Scale=scaled@Scale, Bias=y@Bias, epsilon=0.25)
      output y)");
}

TEST(RecognizeLayerNorm, LeavesMomentsOfDifferentAxes) {
  ExpectNoRewrite("recognize_layer_norm", SpeltLayerNorm("[0]"));
}

std::string SpeltAttention(const std::string& softmax_axis) {
  return R"(
      input q: float32[n, 3, 2, 4]
      input k: float32[n, 3, 2, 4]
      input v: float32[n, 3, 2, 5]
      input mask: float32[n, 1, 1, 3]
      queries = transpose2(X=q, axis=[0, 2, 1, 3])
      scaled = scale(X=queries, scale=0.5)
      keys = transpose2(X=k, axis=[0, 2, 1, 3])
      values = transpose2(X=v, axis=[0, 2, 1, 3])
      scores = matmul_v2(X=scaled, Y=keys, trans_y=true)
      lower = scale(X=scores, scale=0.25)
      masked = elementwise_add(X=mask, Y=lower)
      shares = softmax(X=masked, axis=)" +
         softmax_axis + R"()
      mixed = matmul_v2(X=shares, Y=values)
      y = transpose2(X=mixed, axis=[0, 2, 1, 3])
  )";
}

TEST(RecognizeAttention, WithItsFactorsMaskAndTransposes) {
  ExpectRewrite({"recognize_attention"}, SpeltAttention("-1") + "output y", R"(
      y = tiled_attention(Q=q, K=k, V=v, Mask=mask, q_axes=[0, 2, 1, 3], k_axes=[0, 2, 3, 1], v_axes=[0, 2, 1, 3], out_axes=[0, 2, 1, 3], scale=0.125)
      output y)");
}

TEST(RecognizeAttention, WhereMaskedRowsGiveZeros) {
  ExpectRewrite({"recognize_attention"}, R"(
      input x: float32[2, 2]
      const mask: float32[2, 2] = [-inf, -inf, 0, -inf]
      const zero: float32[] = 0
      scores = matmul_v2(X=x, Y=x)
      masked = elementwise_add(X=scores, Y=mask)
      shares = softmax(X=masked)
      bad = isnan_v2(X=shares)
      safe = where(Condition=bad, X=zero, Y=shares)
      y = matmul_v2(X=safe, Y=x)
      output y)",
                R"(
      y = tiled_attention(Q=x, K=x, V=x, Mask=mask, q_axes=[0, 1], k_axes=[0, 1], v_axes=[0, 1], drops_nan=true)
      output y)");
}

TEST(RecognizeAttention, LeavesAnotherAxisAndScoresThatAreWanted) {
  ExpectNoRewrite("recognize_attention", SpeltAttention("2") + "output y");
  ExpectNoRewrite("recognize_attention",
                  SpeltAttention("-1") + "output y, shares");
}

TEST(RecognizeAttention, WithAConditionEitherWayRound) {
  for (const auto& [choices, keeps] :
       {std::pair<std::string, std::string>{"X=scaled, Y=low", ""},
        {"X=low, Y=scaled", "keeps_where=false, "}}) {
    ExpectRewrite(
        {"recognize_attention"},
        R"(
      input x: float32[2, 3, 3]
      const causal: bool[3, 3] = [1, 0, 0, 1, 1, 0, 1, 1, 1]
      const low: float32[] = -5
      scores = matmul_v2(X=x, Y=x)
      scaled = scale(X=scores, scale=0.5)
      masked = where(Condition=causal, )" +
            choices + R"()
      shares = softmax(X=masked)
      y = matmul_v2(X=shares, Y=x)
      output y)",
        "y = tiled_attention(Q=x, K=x, V=x, Condition=causal, q_axes=[0, 1, "
        "2], k_axes=[0, 1, 2], v_axes=[0, 1, 2], scale=0.5, " +
            keeps + "otherwise=-5.0)\noutput y");
  }
}

TEST(RecognizeActivations, LeavesWhatAFloatAttributeCannotHold) {
  ExpectNoRewrite("recognize_activations", R"(
      input x: float32[?]
      half = scale(X=x, scale=0.5)
      gate = clip(X=half, min=0, max=3.4028234e38)
      y = elementwise_mul(X=x, Y=gate)
      output y)");
}

}  // namespace
}  // namespace oarlock
