// PD_BUILD_OP and its like.

#ifndef OARLOCK_EXTENSION_OP_BUILDER_H_
#define OARLOCK_EXTENSION_OP_BUILDER_H_

#include <string>
#include <unordered_map>
#include <vector>

#include "oarlock/extension/call.h"
#include "oarlock/framework/op_registry.h"

// These register `name`, `name_grad` and `name_grad_grad`. Each of the last two
// is also the gradient of the one before.
#define PD_BUILD_OP(name) OARLOCK_INTERNAL_BUILD_OP(#name, 0)
#define PD_BUILD_GRAD_OP(name) OARLOCK_INTERNAL_BUILD_OP(#name, 1)
#define PD_BUILD_DOUBLE_GRAD_OP(name) OARLOCK_INTERNAL_BUILD_OP(#name, 2)
#ifndef PD_BUILD_STATIC_OP
#define PD_BUILD_STATIC_OP(name) PD_BUILD_OP(static_op_##name)
#endif

#define PD_KERNEL(...) OARLOCK_INTERNAL_CALL(Tensor, __VA_ARGS__)
#define PD_INFER_SHAPE(...) OARLOCK_INTERNAL_CALL(detail::Shape, __VA_ARGS__)
#define PD_INFER_DTYPE(...) OARLOCK_INTERNAL_CALL(DataType, __VA_ARGS__)

#define OARLOCK_INTERNAL_CALL(Item, ...)                           \
  (&::oarlock::extension::detail::Call<::oarlock::extension::Item, \
                                       &__VA_ARGS__>)
#define OARLOCK_INTERNAL_BUILD_OP(name, order)                          \
  [[maybe_unused]] static const ::oarlock::extension::detail::Registrar \
  OARLOCK_INTERNAL_PASTE(kOarlockRegistered, __COUNTER__) =             \
      ::oarlock::extension::detail::OpBuilder(name, order,              \
                                              OARLOCK_INTERNAL_HERE)

namespace oarlock::extension {

// Each marks the name of an input or an output, as Paddle's files spell it.
std::string Grad(const std::string& name);
std::string Vec(const std::string& name);
std::string Optional(const std::string& name);
std::string New(const std::string& name);

namespace detail {

// What the author wrote, unchecked.
struct Declaration {
  std::string name;
  // 0 for the operator, 1 for its gradient, and 2 for the gradient of that.
  int order;
  internal::SourceLine where;
  std::vector<std::string> inputs = {};
  std::vector<std::string> outputs = {};
  std::vector<std::string> attrs = {};
  std::unordered_map<std::string, std::string> in_place = {};
  Function<Tensor> kernel = nullptr;
  Function<Shape> infer_shape = nullptr;
  Function<DataType> infer_dtype = nullptr;
};

class OpBuilder {
 public:
  OpBuilder(const char* name, int order, internal::SourceLine where);
  ~OpBuilder();

  OpBuilder& Inputs(std::vector<std::string> names);
  OpBuilder& Outputs(std::vector<std::string> names);
  // Each is "name: type".
  OpBuilder& Attrs(std::vector<std::string> attrs);
  // From inputs to the outputs that they become.
  OpBuilder& SetInplaceMap(std::unordered_map<std::string, std::string> map);
  OpBuilder& SetKernelFn(Function<Tensor> kernel);
  OpBuilder& SetInferShapeFn(Function<Shape> infer_shape);
  OpBuilder& SetInferDtypeFn(Function<DataType> infer_dtype);

 private:
  friend struct Registrar;

  Declaration declaration_;
};

// Made from the end of a builder's chain. A fault is thrown by whatever needs
// the operator.
struct Registrar {
  // NOLINTNEXTLINE(google-explicit-constructor)
  Registrar(const OpBuilder& builder) noexcept;
};

}  // namespace detail
}  // namespace oarlock::extension

#endif  // OARLOCK_EXTENSION_OP_BUILDER_H_
