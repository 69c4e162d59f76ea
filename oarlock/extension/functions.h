// The functions of Paddle's C++ API. Each runs our operators at once, and
// returns new tensors.

#ifndef OARLOCK_EXTENSION_FUNCTIONS_H_
#define OARLOCK_EXTENSION_FUNCTIONS_H_

#include <cstdint>
#include <functional>
#include <tuple>
#include <vector>

#include "oarlock/extension/tensor.h"  // IWYU pragma: export

// clang-format off
// Paddle's name for each function of one tensor, and the operator behind it.
#define OARLOCK_INTERNAL_UNARY_FUNCTIONS(X) \
  X(abs, abs) X(acos, acos) X(acosh, acosh) X(asin, asin) X(asinh, asinh) \
  X(assign, assign) X(atan, atan) X(atanh, atanh) \
  X(bitwise_not, bitwise_not) X(ceil, ceil) X(cos, cos) X(cosh, cosh) \
  X(erf, erf) X(exp, exp) X(expm1, expm1) X(floor, floor) \
  X(isfinite, isfinite_v2) X(isinf, isinf_v2) X(isnan, isnan_v2) \
  X(lgamma, lgamma) X(log, log) X(log10, log10) X(log1p, log1p) \
  X(log2, log2) X(logical_not, logical_not) X(reciprocal, reciprocal) \
  X(relu, relu) X(round, round) X(rsqrt, rsqrt) X(sigmoid, sigmoid) \
  X(sign, sign) X(silu, silu) X(sin, sin) X(sinh, sinh) X(sqrt, sqrt) \
  X(square, square) X(tan, tan) X(tanh, tanh) X(trunc, trunc)

// Likewise for two tensors.
#define OARLOCK_INTERNAL_BINARY_FUNCTIONS(X) \
  X(add, elementwise_add) X(subtract, elementwise_sub) \
  X(multiply, elementwise_mul) X(divide, elementwise_div) \
  X(floor_divide, elementwise_floordiv) X(remainder, elementwise_mod) \
  X(elementwise_pow, elementwise_pow) X(maximum, elementwise_max) \
  X(minimum, elementwise_min) X(fmax, elementwise_fmax) \
  X(fmin, elementwise_fmin) X(equal, equal) X(not_equal, not_equal) \
  X(less_than, less_than) X(less_equal, less_equal) \
  X(greater_than, greater_than) X(greater_equal, greater_equal) \
  X(logical_and, logical_and) X(logical_or, logical_or) \
  X(logical_xor, logical_xor) X(bitwise_and, bitwise_and) \
  X(bitwise_or, bitwise_or) X(bitwise_xor, bitwise_xor) X(bmm, bmm) \
  X(dot, dot)

// Each C++ operator, and the function behind it.
#define OARLOCK_INTERNAL_TENSOR_OPERATORS(X) \
  X(+, add) X(-, subtract) X(*, multiply) X(/, divide) X(==, equal) \
  X(!=, not_equal) X(<, less_than) X(<=, less_equal) X(>, greater_than) \
  X(>=, greater_equal) X(&, bitwise_and) X(|, bitwise_or) X(^, bitwise_xor)
// clang-format on

namespace oarlock::extension {

Tensor empty(const IntArray& shape, DataType dtype = DataType::FLOAT32,
             const Place& place = CPUPlace());
Tensor full(const IntArray& shape, const Scalar& value,
            DataType dtype = DataType::FLOAT32,
            const Place& place = CPUPlace());
Tensor zeros(const IntArray& shape, DataType dtype = DataType::FLOAT32,
             const Place& place = CPUPlace());
Tensor ones(const IntArray& shape, DataType dtype = DataType::FLOAT32,
            const Place& place = CPUPlace());
// UNDEFINED stands for the dtype of `x`.
Tensor empty_like(const Tensor& x, DataType dtype = DataType::UNDEFINED,
                  const Place& place = {});
Tensor full_like(const Tensor& x, const Scalar& value,
                 DataType dtype = DataType::UNDEFINED, const Place& place = {});
Tensor zeros_like(const Tensor& x, DataType dtype = DataType::UNDEFINED,
                  const Place& place = {});
Tensor ones_like(const Tensor& x, DataType dtype = DataType::UNDEFINED,
                 const Place& place = {});
Tensor arange(const Scalar& start, const Scalar& end, const Scalar& step,
              DataType dtype, const Place& place = {});
// Uses the caller's memory, and calls `deleter` on it after the last use.
Tensor from_blob(void* data, const IntArray& shape, DataType dtype,
                 DataLayout layout = DataLayout::NCHW, const Place& place = {},
                 const std::function<void(void*)>& deleter = {});

#define OARLOCK_INTERNAL_DECLARE(name, op) Tensor name(const Tensor& x);
OARLOCK_INTERNAL_UNARY_FUNCTIONS(OARLOCK_INTERNAL_DECLARE)
#undef OARLOCK_INTERNAL_DECLARE

#define OARLOCK_INTERNAL_DECLARE(name, op) \
  Tensor name(const Tensor& x, const Tensor& y);
OARLOCK_INTERNAL_BINARY_FUNCTIONS(OARLOCK_INTERNAL_DECLARE)
#undef OARLOCK_INTERNAL_DECLARE

// A number takes the dtype of the tensor.
#define OARLOCK_INTERNAL_DECLARE(symbol, name)              \
  Tensor operator symbol(const Tensor& x, const Tensor& y); \
  Tensor operator symbol(const Tensor& x, const Scalar& y); \
  Tensor operator symbol(const Scalar& x, const Tensor& y);
OARLOCK_INTERNAL_TENSOR_OPERATORS(OARLOCK_INTERNAL_DECLARE)
#undef OARLOCK_INTERNAL_DECLARE

Tensor operator-(const Tensor& x);
Tensor operator~(const Tensor& x);

Tensor cast(const Tensor& x, DataType dtype);
Tensor copy_to(const Tensor& x, const Place& place, bool blocking = true);
Tensor scale(const Tensor& x, const Scalar& factor = 1, const Scalar& bias = 0,
             bool bias_after_scale = true);
Tensor pow(const Tensor& x, const Scalar& y);
Tensor clip(const Tensor& x, const Scalar& low, const Scalar& high);
Tensor where(const Tensor& condition, const Tensor& x, const Tensor& y);
Tensor matmul(const Tensor& x, const Tensor& y, bool transpose_x = false,
              bool transpose_y = false);
Tensor softmax(const Tensor& x, int axis = -1);

// No axes stand for all. By default, bool and int32 are summed as int64.
Tensor sum(const Tensor& x, const IntArray& axes = {},
           DataType dtype = DataType::UNDEFINED, bool keepdim = false);
Tensor mean(const Tensor& x, const IntArray& axes = {}, bool keepdim = false);
Tensor max(const Tensor& x, const IntArray& axes = {}, bool keepdim = false);
Tensor min(const Tensor& x, const IntArray& axes = {}, bool keepdim = false);
Tensor all(const Tensor& x, const IntArray& axes = {}, bool keepdim = false);
Tensor any(const Tensor& x, const IntArray& axes = {}, bool keepdim = false);
Tensor cumsum(const Tensor& x, const Scalar& axis = -1, bool flatten = false,
              bool exclusive = false, bool reverse = false);
Tensor argmax(const Tensor& x, const Scalar& axis, bool keepdims = false,
              bool flatten = false, DataType dtype = DataType::INT64);
Tensor argmin(const Tensor& x, const Scalar& axis, bool keepdims = false,
              bool flatten = false, DataType dtype = DataType::INT64);
// These return the values and their indices.
std::tuple<Tensor, Tensor> argsort(const Tensor& x, int axis = -1,
                                   bool descending = false,
                                   bool stable = false);
std::tuple<Tensor, Tensor> topk(const Tensor& x, const Scalar& k = 1,
                                int axis = -1, bool largest = true,
                                bool sorted = true);

Tensor reshape(const Tensor& x, const IntArray& shape);
Tensor flatten(const Tensor& x, int start_axis = 1, int stop_axis = 1);
Tensor squeeze(const Tensor& x, const IntArray& axes = {});
Tensor unsqueeze(const Tensor& x, const IntArray& axes);
Tensor transpose(const Tensor& x, const std::vector<int>& order);
Tensor flip(const Tensor& x, const std::vector<int>& axes);
Tensor tile(const Tensor& x, const IntArray& repeats);
Tensor expand(const Tensor& x, const IntArray& shape);
Tensor tril(const Tensor& x, int diagonal = 0);
Tensor triu(const Tensor& x, int diagonal = 0);
Tensor concat(const std::vector<Tensor>& xs, const Scalar& axis = 0);
Tensor stack(const std::vector<Tensor>& xs, int axis = 0);
std::vector<Tensor> split(const Tensor& x, const IntArray& sections,
                          const Scalar& axis);
Tensor slice(const Tensor& x, const std::vector<int64_t>& axes,
             const IntArray& starts, const IntArray& ends,
             const std::vector<int64_t>& infer_flags = {},
             const std::vector<int64_t>& decrease_axis = {});

Tensor gather(const Tensor& x, const Tensor& index, const Scalar& axis = 0);
Tensor gather_nd(const Tensor& x, const Tensor& index);
Tensor index_select(const Tensor& x, const Tensor& index, int axis = 0);
Tensor take_along_axis(const Tensor& x, const Tensor& index, int axis);
Tensor masked_select(const Tensor& x, const Tensor& mask);
Tensor nonzero(const Tensor& condition);
Tensor scatter(const Tensor& x, const Tensor& index, const Tensor& updates,
               bool overwrite = true);
Tensor scatter_nd_add(const Tensor& x, const Tensor& index,
                      const Tensor& updates);

}  // namespace oarlock::extension

#endif  // OARLOCK_EXTENSION_FUNCTIONS_H_
