#include "oarlock/extension/op_builder.h"

#include <memory>
#include <utility>

#include "oarlock/extension/paddle_op.h"
#include "oarlock/framework/registry/registration.h"
#include "oarlock/operators/custom_op.h"

namespace oarlock::extension::detail {
namespace {

void Register(const Declaration& declaration) {
  const auto op = std::make_shared<const PaddleOp>(declaration);
  const auto compute = [op](const ExecutionContext& ctx) { op->Compute(ctx); };
  // Paddle's operators do not declare their dtypes: the kernel refuses some.
  constexpr DataTypeSet kPromised = kTypes<float>;
  internal::AddCustomOp(
      {.type = op->type,
       .declare = [op](OpProtoAndCheckerMaker& maker) { op->Declare(maker); },
       .infer_shape = [op](InferShapeContext* ctx) { op->InferShapes(*ctx); },
       .infer_dtype = [op](InferVarTypeContext* ctx) { op->InferDtypes(*ctx); },
       .kernels = {{.dtypes = kPromised, .compute = compute},
                   {.dtypes = kEveryType - kFourBitTypes - kPromised,
                    .compute = compute,
                    .is_promised = false}}},
      declaration.where);
  if (!op->is_gradient) return;
  internal::AddGradient(
      TypeOf(declaration.name, declaration.order - 1),
      [op](const GradContext& ctx) { op->Differentiate(ctx); },
      declaration.where);
}

}  // namespace

OpBuilder::OpBuilder(const char* name, int order, internal::SourceLine where)
    : declaration_{name, order, where} {}

OpBuilder::~OpBuilder() = default;

OpBuilder& OpBuilder::Inputs(std::vector<std::string> names) {
  declaration_.inputs = std::move(names);
  return *this;
}

OpBuilder& OpBuilder::Outputs(std::vector<std::string> names) {
  declaration_.outputs = std::move(names);
  return *this;
}

OpBuilder& OpBuilder::Attrs(std::vector<std::string> attrs) {
  declaration_.attrs = std::move(attrs);
  return *this;
}

OpBuilder& OpBuilder::SetInplaceMap(
    std::unordered_map<std::string, std::string> map) {
  declaration_.in_place = std::move(map);
  return *this;
}

OpBuilder& OpBuilder::SetKernelFn(Function<Tensor> kernel) {
  declaration_.kernel = kernel;
  return *this;
}

OpBuilder& OpBuilder::SetInferShapeFn(Function<Shape> infer_shape) {
  declaration_.infer_shape = infer_shape;
  return *this;
}

OpBuilder& OpBuilder::SetInferDtypeFn(Function<DataType> infer_dtype) {
  declaration_.infer_dtype = infer_dtype;
  return *this;
}

Registrar::Registrar(const OpBuilder& builder) noexcept {
  const Declaration& declaration = builder.declaration_;
  try {
    Register(declaration);
  } catch (const Error& error) {
    const std::string type = TypeOf(declaration.name, declaration.order);
    Record(type, error.In(type), declaration.where);
  }
}

}  // namespace oarlock::extension::detail
