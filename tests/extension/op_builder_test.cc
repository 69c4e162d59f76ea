#include "oarlock/autodiff/backward.h"
#include "tests/extension/support.h"

namespace oarlock {
namespace {

std::vector<Tensor> RunOn(const std::string& body,
                          const std::vector<float>& x) {
  return Compile("input x: float32[n]\n" + body).Run({{"x", Floats(x)}});
}

Tensors Cube(const paddle::Tensor& x) { return {x * x * x}; }
void CubeGrad(const paddle::Tensor& x, const paddle::Tensor& grad,
              paddle::Tensor* x_grad) {
  EXPECT_EQ(x_grad->shape(), x.shape());
  auto* to = x_grad->mutable_data<float>(x.place());
  for (int64_t i = 0; i < x.numel(); ++i) {
    to[i] = 3 * x.data<float>()[i] * x.data<float>()[i] * grad.data<float>()[i];
  }
}
Tensors CubeDoubleGrad(const paddle::Tensor& x, const paddle::Tensor& grad,
                       const paddle::Tensor& second) {
  return {6 * x * grad * second, 3 * x * x * second};
}

// In any order.
PD_BUILD_DOUBLE_GRAD_OP(cube)
    .Inputs({"X", paddle::Grad("Out"), paddle::Grad(paddle::Grad("X"))})
    .Outputs({paddle::New(paddle::Grad("X")),
              paddle::Grad(paddle::Grad("Out"))})
    .SetKernelFn(PD_KERNEL(CubeDoubleGrad));
PD_BUILD_GRAD_OP(cube)
    .Inputs({"X", paddle::Grad("Out")})
    .Outputs({paddle::Grad("X")})
    .SetKernelFn(PD_KERNEL(CubeGrad));
PD_BUILD_OP(cube).Inputs({"X"}).Outputs({"Out"}).SetKernelFn(PD_KERNEL(Cube));

TEST(PaddleOp, HasFirstAndSecondDerivatives) {
  const Expr x = Variable({2, -3});
  const Expr y = Apply("cube", x);
  const Expr slope = eager::Gradients(y, {x})[0];
  EXPECT_THAT(ValuesOf(y), ElementsAre(8, -27));
  EXPECT_THAT(ValuesOf(slope), ElementsAre(12, 27));
  EXPECT_THAT(ValuesOf(eager::Gradients(slope, {x})[0]), ElementsAre(12, -18));
}

TEST(PaddleOp, ServesEveryDtype) {
  EXPECT_THAT(eager::Value(Apply("cube", Expr(Ints({3})))).ToVector<int64_t>(),
              ElementsAre(27));
}

TEST(PaddleOp, TakesListsAndOptionalInputs) {
  const Expr a = Variable({1, -4});
  const Expr b = Variable({2, 1});
  const Expr mask(Tensor::FromVector<bool>({2}, {false, true}));
  const AttributeMap attrs = {{"slope", 0.5}};
  EXPECT_THAT(ValuesOf(Apply("leaky_sum", {{"X", a}, {"Mask", mask}}, attrs)),
              ElementsAre(0, -2));
  eager::Backward(Apply("leaky_sum", {{"X", a}, {"X", b}, {"X", b}}, attrs));
  EXPECT_THAT(ValuesOf(eager::Grad(a)), ElementsAre(1, 0.5));
  EXPECT_THAT(ValuesOf(eager::Grad(b)), ElementsAre(2, 1));
}

TEST(PaddleOp, IsDifferentiatedInPrograms) {
  Program program = ParseProgram(
      "input x: float32[n]\ny = cube(X=x)\nz = leaky_sum(X=[x, y], "
      "slope=0.5)\noutput z");
  program.outputs = {AppendBackward(&program, "z", {"x"})[0].grad};
  EXPECT_THAT(Executor()
                  .Compile(program)
                  .Run({{"x", Floats({1, -2})}})[0]
                  .ToVector<float>(),
              ElementsAre(4, 6.5));
}

TEST(PaddleOp, ShapeFunctionChecksEachRun) {
  const auto program = Compile(
      "input x: float32[?]\ninput y: float32[?]\nz = leaky_sum(X=[x, y], "
      "slope=1)\noutput z");
  EXPECT_THAT([&] { program.Run({{"x", Floats({1})}, {"y", Floats({1, 2})}}); },
              ThrowsError("leaky_sum", "X must have one shape"));
}

TEST(PaddleOp, KernelsErrorComesOutAsWritten) {
  EXPECT_THAT(
      ErrorOf([] { RunOn("y = leaky_sum(X=[x], slope=-1)\noutput y", {1}); }),
      AllOf(HasSubstr("must be positive, but is -1"),
            testing::Not(HasSubstr("InferShape"))));
}

TEST(PaddleOp, UpdatesACopyOfAnInPlaceInput) {
  const Expr average = Variable({4});
  const auto results = ApplyForResults(
      "leaky_average", {{"X", Variable({8})}, {"Average", average}},
      {{"rate", 0.25}}, {"Gap", "AverageOut"});
  EXPECT_THAT(ValuesOf(results[0]), ElementsAre(4));
  EXPECT_THAT(ValuesOf(results[1]), ElementsAre(5));
  EXPECT_THAT(ValuesOf(average), ElementsAre(4));
}

void DoubleAll(Tensors& xs, paddle::optional<paddle::Tensor>& y) {
  for (paddle::Tensor& x : xs) x = x * 2;
  if (y) y->data<float>()[0] *= 2;
}

PD_BUILD_OP(double_all)
    .Inputs({paddle::Vec("X"), paddle::Optional("Y")})
    .Outputs({paddle::Vec("XOut"), paddle::Optional("YOut")})
    .SetInplaceMap({{paddle::Vec("X"), paddle::Vec("XOut")},
                    {paddle::Optional("Y"), paddle::Optional("YOut")}})
    .SetKernelFn(PD_KERNEL(DoubleAll));
PD_BUILD_GRAD_OP(double_all)
    .Inputs({paddle::Grad(paddle::Vec("XOut")),
             paddle::Grad(paddle::Optional("YOut"))})
    .Outputs({paddle::Grad(paddle::Vec("X")),
              paddle::Grad(paddle::Optional("Y"))})
    .SetInplaceMap({{paddle::Grad(paddle::Vec("XOut")),
                     paddle::Grad(paddle::Vec("X"))},
                    {paddle::Grad(paddle::Optional("YOut")),
                     paddle::Grad(paddle::Optional("Y"))}})
    .SetKernelFn(PD_KERNEL(DoubleAll));

TEST(PaddleOp, UpdatesListsAndOptionalInputsInPlace) {
  for (const Expr& y : {Expr(), Variable({5})}) {
    const Expr x = Variable({1, 2});
    const auto results = ApplyForResults(
        "double_all", {{"X", Variable({3})}, {"X", x}, {"Y", y}}, {},
        {"XOut", "XOut", "YOut"});
    EXPECT_THAT(ValuesOf(results[1]), ElementsAre(2, 4));
    EXPECT_EQ(ValuesOf(results[2]),
              y ? std::vector<float>{10} : std::vector<float>());
    eager::Backward(y ? results[1] + results[2] : results[1]);
    EXPECT_THAT(ValuesOf(eager::Grad(x)), ElementsAre(2, 2));
    if (y) {
      EXPECT_THAT(ValuesOf(eager::Grad(y)), ElementsAre(4));
    }
  }
}

Tensors Describe(const paddle::Tensor& x, const paddle::Tensor& index,
                 bool flag, int64_t large, const std::string& text,
                 const std::vector<float>& floats,
                 const std::vector<std::string>& words) {
  return {
      paddle::gather(x, index) * floats[1],
      paddle::full({1}, large + int64_t{flag} + text.size() + words[0].size(),
                   index.dtype())};
}
std::vector<paddle::DataType> SameDtypes(paddle::DataType x,
                                         const paddle::DataType& index) {
  return {x, index};
}

PD_BUILD_OP(describe)
    .Inputs({"X", "Index"})
    .Outputs({"Out", "Total"})
    .Attrs({"flag: bool", "large:int64_t", "text : std::string",
            "floats: std::vector<float>", "words: std::vector<std::string>"})
    .SetKernelFn(PD_KERNEL(Describe))
    .SetInferDtypeFn(PD_INFER_DTYPE(SameDtypes));

TEST(PaddleOp, TakesAttributesAndMixedDtypes) {
  const auto results = ApplyForResults(
      "describe", {{"X", Variable({1, 2})}, {"Index", Expr(Ints({1}))}},
      {{"flag", true},
       {"large", int64_t{5'000'000'000}},
       {"text", "ab"},
       {"floats", {0, 1.5}},
       {"words", std::vector<std::string>{"abcd"}}},
      {"Out", "Total"});
  EXPECT_THAT(ValuesOf(results[0]), ElementsAre(3));
  EXPECT_THAT(eager::Value(results[1]).ToVector<int64_t>(),
              ElementsAre(5'000'000'007));
}

const void* allocated = nullptr;

Tensors Lengthen(const paddle::Tensor& x, const Shape& extra) {
  const paddle::Tensor out = paddle::ones({x.numel() + extra[0]});
  allocated = out.data();
  return {out};
}
std::vector<Shape> LengthenShape(const Shape& x, const Shape& extra) {
  return {{x[0] + extra[1]}};
}

PD_BUILD_OP(lengthen)
    .Inputs({"X"})
    .Outputs({"Out"})
    .Attrs({"extra: std::vector<int64_t>"})
    .SetKernelFn(PD_KERNEL(Lengthen))
    .SetInferShapeFn(PD_INFER_SHAPE(LengthenShape));

TEST(PaddleOp, OutputIsAdopted) {
  const Expr out = Apply("lengthen", Variable({1}), {{"extra", {3, 3}}});
  EXPECT_EQ(eager::Value(out).raw_data(), allocated);
}

TEST(PaddleOp, ArithmeticOnAnUnknownSizeStaysUnknown) {
  EXPECT_EQ(
      RunOn("y = lengthen(X=x, extra=[3, 3])\noutput y", {1, 2})[0].numel(), 5);
}

TEST(PaddleOp, KernelMustKeepToItsShapeFunction) {
  const auto program =
      Compile("input x: float32[1]\ny = lengthen(X=x, extra=[1, 2])\noutput y");
  EXPECT_THAT([&] { program.Run({{"x", Floats({1})}}); },
              ThrowsError("shape [2]", "gives [3]"));
}

// Returns the last element of the previous call's input.
Tensors Delay(const paddle::Tensor& x) {
  static paddle::Tensor kept = paddle::zeros({1});
  return {std::exchange(kept, x.slice(1, 2))};
}

PD_BUILD_OP(delay).Inputs({"X"}).Outputs({"Out"}).SetKernelFn(PD_KERNEL(Delay));

TEST(PaddleOp, KernelMayKeepAnInput) {
  Tensor x = Floats({1, 2});
  Apply("delay", Expr(x));
  x.data<float>()[1] = 7;
  EXPECT_THAT(ValuesOf(Apply("delay", Expr(x))), ElementsAre(2));
}

Tensors Halves(const paddle::Tensor& x) { return paddle::split(x, {1, -1}, 0); }

PD_BUILD_OP(head_and_tail)
    .Inputs({"X"})
    .Outputs({paddle::Vec("Out")})
    .SetKernelFn(PD_KERNEL(Halves));

TEST(PaddleOp, WithoutAShapeFunctionTheKernelSizesItsOutputs) {
  const auto results =
      RunOn("a, b = head_and_tail(X=x)\nc = cube(X=b)\noutput a\noutput c",
            {1, 2, 3});
  EXPECT_THAT(results[0].ToVector<float>(), ElementsAre(1));
  EXPECT_THAT(results[1].ToVector<float>(), ElementsAre(8, 27));
}

Tensors Positive(const paddle::Tensor& x) { return {x > 0}; }

PD_BUILD_OP(no_dtype_function)
    .Inputs({"X"})
    .Outputs({"Out"})
    .SetKernelFn(PD_KERNEL(Positive));
PD_BUILD_OP(too_few_results)
    .Inputs({"X"})
    .Outputs({"Out", "Other"})
    .SetKernelFn(PD_KERNEL(Cube));
PD_BUILD_OP(too_few_attrs)
    .Inputs({"X"})
    .Outputs({"Out"})
    .SetKernelFn(PD_KERNEL(Lengthen));
PD_BUILD_OP(bad_attr)
    .Inputs({"X"})
    .Outputs({"Out"})
    .Attrs({"n: short"})
    .SetKernelFn(PD_KERNEL(Cube));
PD_BUILD_OP(bad_map)
    .Inputs({"X"})
    .Outputs({"Out"})
    .SetInplaceMap({{"Y", "Out"}})
    .SetKernelFn(PD_KERNEL(Cube));

TEST(PaddleOp, MistakesAreNamed) {
  const auto error = [](const char* type) {
    return ErrorOf([&] { Apply(type, Variable({1})); });
  };
  EXPECT_THAT(error("no_dtype_function"), HasSubstr("SetInferDtypeFn"));
  EXPECT_THAT(error("too_few_results"),
              HasSubstr("no tensor for output Other"));
  EXPECT_THAT(error("too_few_attrs"), HasSubstr("takes more attributes"));
  EXPECT_THAT(error("bad_attr"), HasSubstr("'n: short'"));
  EXPECT_THAT(error("bad_map"), HasSubstr("pairs Y with Out"));
}

}  // namespace
}  // namespace oarlock
