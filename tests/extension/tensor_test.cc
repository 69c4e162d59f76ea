#include "oarlock/framework/registry/registry.h"
#include "tests/extension/support.h"

namespace oarlock {
namespace {

using Dtype = paddle::DataType;

paddle::Tensor Counting(const Shape& shape) {
  paddle::Tensor x = paddle::empty(shape);
  std::iota(x.data<float>(), x.data<float>() + x.numel(), 1);
  return x;
}

void ExpectHolds(const paddle::Tensor& x, const Shape& shape,
                 const std::vector<double>& values,
                 int line = __builtin_LINE()) {
  SCOPED_TRACE(line);
  EXPECT_EQ(x.shape(), shape);
  const paddle::Tensor wide = x.cast(Dtype::FLOAT64);
  EXPECT_EQ(std::vector(wide.data<double>(), wide.data<double>() + x.numel()),
            values);
}

TEST(PaddleTensor, DescribesItself) {
  const paddle::Tensor x = paddle::full({2, 3}, -7, Dtype::INT16);
  EXPECT_EQ(x.type(), Dtype::INT16);
  EXPECT_EQ(x.size(), 6);
  EXPECT_EQ(x.dims(), phi::make_ddim({2, 3}));
  EXPECT_EQ(x.strides(), common::make_ddim({3, 1}));
  EXPECT_TRUE(x.place() == paddle::PlaceType::kCPU);
  EXPECT_TRUE(x.place() != paddle::GPUPlace());
  EXPECT_EQ(x.data<int16_t>()[5], -7);
  EXPECT_FALSE(paddle::Tensor().initialized());
  EXPECT_EQ(
      paddle::ones_like(x, Dtype::BFLOAT16).data<phi::dtype::bfloat16>()[0], 1);
}

TEST(PaddleTensor, CopiesAndSlicesShareElementsButCopyToDoesNot) {
  const paddle::Tensor x = Counting({3, 2});
  const paddle::Tensor copy = x.copy_to(x.place(), false);
  x.slice(1, 3).slice(1, 2).data<float>()[0] = 9;
  x.slice(0, 1).copy_(paddle::zeros({1, 2}), x.place(), true);
  ExpectHolds(x, {3, 2}, {0, 0, 3, 4, 9, 6});
  ExpectHolds(x.slice(2, 3) * 2, {1, 2}, {18, 12});
  ExpectHolds(copy, {3, 2}, {1, 2, 3, 4, 5, 6});
}

TEST(PaddleTensor, MutableDataAllocatesForTheShapeAndType) {
  paddle::Tensor x(paddle::PlaceType::kCPU);
  x.reshape({2});
  EXPECT_THAT([&] { x.data<float>(); }, ThrowsError("mutable_data"));
  std::fill_n(x.mutable_data<int64_t>(), 2, 4);
  x.reshape({1, 2});
  EXPECT_EQ(x.dtype(), Dtype::INT64);
  ExpectHolds(x, {1, 2}, {4, 4});
}

TEST(PaddleTensor, RefusesMisuse) {
  const paddle::Tensor x = Counting({2});
  EXPECT_THAT([&] { x.data<int>(); }, ThrowsError("float32", "int32"));
  EXPECT_THAT([&] { x.slice(1, 3); }, ThrowsError("no rows from 1 to 3"));
  EXPECT_THAT([&] { x.dims()[1]; }, ThrowsError("no axis 1"));
  EXPECT_THAT([&] { x.copy_to(paddle::GPUPlace()); }, ThrowsError("gpu"));
  EXPECT_THAT([] { paddle::empty({-1}); }, ThrowsError("negative"));
  EXPECT_THAT([] { paddle::empty({1}, Dtype::COMPLEX64); },
              ThrowsError("complex64"));
}

TEST(PaddleFunctions, Compute) {
  const paddle::Tensor x = Counting({2, 2});
  ExpectHolds(10 - -x / 2, {2, 2}, {10.5, 11, 11.5, 12});
  ExpectHolds((x > 1) & (x != 3), {2, 2}, {0, 1, 0, 1});
  ExpectHolds(paddle::matmul(x, x, false, true), {2, 2}, {5, 11, 11, 25});
  ExpectHolds(paddle::scale(x, 2, 1, false), {2, 2}, {4, 6, 8, 10});
  ExpectHolds(paddle::sqrt(x.pow(2)), {2, 2}, {1, 2, 3, 4});
  ExpectHolds(paddle::clip(x, 2, 3), {2, 2}, {2, 2, 3, 3});
  ExpectHolds(paddle::where(x < 3, x, -x), {2, 2}, {1, 2, -3, -4});
  ExpectHolds(paddle::softmax(x * 0), {2, 2}, {0.5, 0.5, 0.5, 0.5});
  ExpectHolds(paddle::arange(1, 6, 2, Dtype::INT32), {3}, {1, 3, 5});
  ExpectHolds(paddle::experimental::sum(x, {0}), {2}, {4, 6});
  ExpectHolds(paddle::mean(x), {}, {2.5});
  ExpectHolds(paddle::max(x, {1}, true), {2, 1}, {2, 4});
  ExpectHolds(paddle::min(x, {1}), {2}, {1, 3});
  ExpectHolds(paddle::all(x > 1, {1}), {2}, {0, 1});
  ExpectHolds(paddle::any(x > 2, {1}), {2}, {0, 1});
  ExpectHolds(paddle::cumsum(x, 0), {2, 2}, {1, 2, 4, 6});
  ExpectHolds(paddle::argmax(x, 1), {2}, {1, 1});
  ExpectHolds(paddle::argmin(x, 1), {2}, {0, 0});
  ExpectHolds(std::get<1>(paddle::argsort(x, 0, true)), {2, 2}, {1, 1, 0, 0});
  ExpectHolds(std::get<0>(paddle::topk(x)), {2, 1}, {2, 4});
  EXPECT_EQ(paddle::sum(x > 1).data<int64_t>()[0], 3);
}

TEST(PaddleFunctions, MoveElements) {
  const paddle::Tensor x = Counting({2, 2});
  const paddle::Tensor one = paddle::ones({1}, Dtype::INT64);
  const paddle::Tensor corner = paddle::ones({1, 2}, Dtype::INT64);
  ExpectHolds(paddle::reshape(x, {-1}), {4}, {1, 2, 3, 4});
  ExpectHolds(paddle::flatten(x, 0, 1), {4}, {1, 2, 3, 4});
  ExpectHolds(paddle::squeeze(one), {}, {1});
  ExpectHolds(paddle::unsqueeze(one, {0}), {1, 1}, {1});
  ExpectHolds(paddle::transpose(x, {1, 0}), {2, 2}, {1, 3, 2, 4});
  ExpectHolds(paddle::flip(x, {0}), {2, 2}, {3, 4, 1, 2});
  ExpectHolds(one.tile({2}).expand({2, 2}), {2, 2}, {1, 1, 1, 1});
  ExpectHolds(paddle::tril(x) - paddle::triu(x), {2, 2}, {0, -2, 3, 0});
  ExpectHolds(paddle::concat({one, one * 2}), {2}, {1, 2});
  ExpectHolds(paddle::stack({one, one * 2}, 1), {1, 2}, {1, 2});
  ExpectHolds(paddle::split(x, {1, 1}, 1)[1], {2, 1}, {2, 4});
  ExpectHolds(paddle::slice(x, {1}, {0}, {1}, {}, {1}), {2}, {1, 3});
  ExpectHolds(paddle::gather(x, one, 1), {2, 1}, {2, 4});
  ExpectHolds(paddle::gather_nd(x, corner), {1}, {4});
  ExpectHolds(paddle::index_select(x, one), {1, 2}, {3, 4});
  ExpectHolds(paddle::take_along_axis(x, corner, 0), {1, 2}, {3, 4});
  ExpectHolds(paddle::masked_select(x, x > 2), {2}, {3, 4});
  ExpectHolds(paddle::nonzero(x == 3), {1, 2}, {1, 0});
  ExpectHolds(paddle::scatter(x, one, x.slice(0, 1)), {2, 2}, {1, 2, 1, 2});
  ExpectHolds(paddle::scatter_nd_add(x, corner, Counting({1})), {2, 2},
              {1, 2, 3, 5});
}

TEST(PaddleFunctions, NameOperatorsThatExist) {
#define EXPECT_REGISTERED(name, op) EXPECT_TRUE(HasOp(#op)) << #name;
  OARLOCK_INTERNAL_UNARY_FUNCTIONS(EXPECT_REGISTERED)
  OARLOCK_INTERNAL_BINARY_FUNCTIONS(EXPECT_REGISTERED)
#undef EXPECT_REGISTERED
}

TEST(PaddleMacros, DispatchOnTheirDtypesOnly) {
  size_t size = 0;
  const auto measure = [&](Dtype dtype) {
    PD_DISPATCH_FLOATING_AND_INTEGRAL_TYPES(dtype, "measure",
                                            [&] { size = sizeof(data_t); });
  };
  measure(Dtype::INT16);
  EXPECT_EQ(size, 2);
  measure(Dtype::FLOAT64);
  EXPECT_EQ(size, 8);
  EXPECT_THAT([&] { measure(Dtype::BOOL); },
              ThrowsError("measure", "not implemented for bool"));
}

TEST(PaddleMacros, ThrowTheirMessages) {
  EXPECT_THAT([] { PD_CHECK(1 > 2); },
              ThrowsError("expected 1 > 2", "tensor_test.cc"));
  EXPECT_THAT([] { PD_THROW("got ", 3, Dtype::INT8); },
              ThrowsError("got 3int8"));
  EXPECT_THAT(
      [] {
        PADDLE_ENFORCE_GT(-1, size_t{0}, common::errors::Fatal("%d left", 2));
      },
      ThrowsError("2 left"));
}

}  // namespace
}  // namespace oarlock
