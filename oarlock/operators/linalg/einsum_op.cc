#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>
#include <set>
#include <string>
#include <type_traits>

#include "oarlock/framework/op_registry.h"
#include "oarlock/kernels/arithmetic.h"
#include "oarlock/kernels/cpu/gemm/matmul.h"
#include "oarlock/operators/common/gradients.h"
#include "oarlock/operators/linalg/einsum_equation.h"

namespace oarlock {
namespace {

constexpr DataTypeSet kWideTypes = kWideFloatTypes | kIndexTypes;

class EinsumOpMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kWideTypes);
    AddInput("Operands", "The factors.").OfType("T").AsDuplicable();
    AddOutput("Out", "The sums of products.").OfType("T");
    for (const char* slot : {"InnerCache", "XShape"}) {
      AddOutput(slot, "Empty: only Paddle's gradient reads it.")
          .NoGradient()
          .OfType("T")
          .AsDuplicable()
          .AsDispensable();
    }
    AddAttr<std::string>("equation", "Such as \"...ij,jk->...ik\".");
    AddSample({{"Operands", {3, 4}}, {"Operands", {4, 5}}},
              {{"equation", "ij,jk->ki"}});
    AddComment(
        "Einstein summation, as in NumPy. Operands are multiplied in the order "
        "given.");
  }
};

class EinsumOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const EinsumEquation equation(ctx->Attr<std::string>("equation"),
                                  ctx->GetInputsDim("Operands"));
    ctx->SetOutputDim("Out", equation.DimsOf(equation.output));
    ctx->SetOutputDim("InnerCache", {0});
    ctx->SetOutputDim("XShape", {0});
  }
};

template <typename T>
void MultiplyPlainly(const CPUDeviceContext& cpu, const kernels::Matmul& matmul,
                     const T* a, const T* b, T* out) {
  const int64_t depth = matmul.b.rows;
  const int64_t width = matmul.b.columns;
  cpu.ParallelFor(matmul.a.count * matmul.a.rows, depth * width,
                  [&](int64_t begin, int64_t end) {
                    for (int64_t row = begin; row < end; ++row) {
                      const T* matrix =
                          b + (row / matmul.a.rows * depth * width);
                      for (int64_t j = 0; j < width; ++j) {
                        using Sum = kernels::Accumulator<T>;
                        Sum sum = 0;
                        for (int64_t k = 0; k < depth; ++k) {
                          sum += static_cast<Sum>(a[(row * depth) + k]) *
                                 static_cast<Sum>(matrix[(k * width) + j]);
                        }
                        out[(row * width) + j] = static_cast<T>(sum);
                      }
                    }
                  });
}

void Multiply(const CPUDeviceContext& cpu, const kernels::Matmul& matmul,
              const Tensor& a, const Tensor& b, Tensor* out) {
  if (a.dtype() == DataType::kFloat32 && matmul.b.columns > 1) {
    Tensor packed(DataType::kFloat32, {kernels::PackedSize(matmul.b)});
    kernels::Pack(matmul.b, b.data<float>(), nullptr, packed.data<float>());
    kernels::PlanGemm(matmul).Run<float>(
        cpu, a.data<float>(), packed.data<float>(), out->data<float>());
    return;
  }
  ForEachDataType<kWideTypes.bits>([&]<typename T>() {
    if (a.dtype() == kDataTypeOf<T>) {
      MultiplyPlainly(cpu, matmul, a.data<T>(), b.data<T>(), out->data<T>());
    }
  });
}

bool Has(std::string_view labels, char label) {
  return labels.find(label) != std::string_view::npos;
}

// Contracts operands two at a time, each pair as one batched matmul.
class Contraction {
 public:
  Contraction(const CPUDeviceContext& cpu, const EinsumEquation& equation)
      : cpu_(cpu), equation_(equation) {}

  struct Term {
    Tensor tensor;
    std::string labels;
  };

  // Copies `term` with its axes in `order`. A label that it has twice takes a
  // diagonal, and one that it lacks broadcasts.
  void Arrange(const Term& term, const std::string& order, Tensor* out) const {
    const DDim dims = equation_.DimsOf(order);
    const Strides own =
        kernels::BroadcastStrides(term.tensor.dims(), term.tensor.strides(), 0);
    Strides strides{};
    for (size_t axis = 0; axis < term.labels.size(); ++axis) {
      strides[order.find(term.labels[axis])] += own[axis];
    }
    kernels::Gather(
        cpu_,
        kernels::StridedSpace::Make(dims, RowMajorStrides(dims), {&strides, 1}),
        SizeOf(out->dtype()), term.tensor.raw_data(), out->raw_data());
  }

  // Sums over the labels that are not `needed` later.
  Term Contract(const Term& a, const Term& b, const std::string& needed) const {
    std::string batch;
    std::string rows;
    std::string summed;
    std::string columns;
    for (const char label : a.labels + b.labels) {
      std::string* group = Has(a.labels, label) ? &rows : &columns;
      if (Has(a.labels, label) && Has(b.labels, label)) group = &batch;
      if (!Has(needed, label)) group = &summed;
      if (!Has(*group, label)) *group += label;
    }
    const auto count = [&](const std::string& labels) -> int64_t {
      return equation_.DimsOf(labels).numel();
    };
    const DDim each = {count(batch)};
    const Strides next = RowMajorStrides(each);
    const kernels::Matmul matmul = {
        {count(batch), count(rows), count(summed), false},
        {count(batch), count(summed), count(columns), false},
        kernels::StridedSpace::Make(each, next, std::array{next, next}),
        1};
    Term product = {
        Tensor(a.tensor.dtype(), equation_.DimsOf(batch + rows + columns)),
        batch + rows + columns};
    Multiply(cpu_, matmul, Arranged(a, batch + rows + summed),
             Arranged(b, batch + summed + columns), &product.tensor);
    return product;
  }

 private:
  Tensor Arranged(const Term& term, const std::string& order) const {
    if (order == term.labels && term.tensor.dims() == equation_.DimsOf(order)) {
      return term.tensor;
    }
    Tensor arranged(term.tensor.dtype(), equation_.DimsOf(order));
    Arrange(term, order, &arranged);
    return arranged;
  }

  const CPUDeviceContext& cpu_;
  const EinsumEquation& equation_;
};

class EinsumKernel : public OpKernel<void> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    const auto operands = ctx.MultiInput("Operands");
    Tensor* out = ctx.Output("Out");
    std::vector<DDim> shapes;
    for (const Tensor* operand : operands) {
      if (operand->numel() == 0) {
        std::memset(out->raw_data(), 0, out->byte_size());
        return;
      }
      shapes.push_back(operand->dims());
    }
    const EinsumEquation equation(ctx.Attr<std::string>("equation"), shapes);
    const Contraction contraction(ctx.device_context<CPUDeviceContext>(),
                                  equation);
    Contraction::Term total = {*operands[0], equation.inputs[0]};
    if (operands.size() == 1) {
      total = contraction.Contract(
          total, {Tensor::FromValues(out->dtype(), {}, {1}), ""},
          equation.output);
    }
    for (size_t i = 1; i < operands.size(); ++i) {
      std::string needed = equation.output;
      for (size_t later = i + 1; later < operands.size(); ++later) {
        needed += equation.inputs[later];
      }
      total = contraction.Contract(total, {*operands[i], equation.inputs[i]},
                                   needed);
    }
    contraction.Arrange(total, equation.output, out);
  }
};

REGISTER_OPERATOR(einsum, EinsumOp, EinsumOpMaker);
REGISTER_OP_KERNELS(einsum, EinsumKernel, kWideTypes);

// Turns the digits that stand for an ellipsis's axes back into an ellipsis.
std::string WithEllipsis(std::string labels) {
  const size_t first = labels.find_first_of("012345678");
  if (first == std::string::npos) return labels;
  return labels.replace(first, labels.find_last_of("012345678") - first + 1,
                        "...");
}

// An operand's gradient is an einsum of the others with the result's gradient.
Expr EinsumGradOf(const GradContext& ctx, const EinsumEquation& equation,
                  size_t operand) {
  const std::string& own = equation.inputs[operand];
  OARLOCK_ENFORCE(
      std::set(own.begin(), own.end()).size() == own.size(),
      errors::Unimplemented("an operand that repeats a label has none"));
  const Expr x = ctx.Input("Operands", operand);
  ExprInputs inputs = {{"Operands", ctx.OutputGrad("Out")}};
  std::string terms = WithEllipsis(equation.output);
  for (size_t i = 0; i < equation.inputs.size(); ++i) {
    if (i == operand) continue;
    inputs.emplace_back("Operands", ctx.Input("Operands", i));
    terms += "," + WithEllipsis(equation.inputs[i]);
  }
  // A tensor of ones supplies the axes that the others lack or broadcast.
  inputs.emplace_back("Operands", FullLike(x, 1));
  terms += "," + WithEllipsis(own);
  std::string result = WithEllipsis(own);
  const size_t dots = result.find("...");
  if (dots == std::string::npos) result.insert(0, "...");
  Expr grad = Apply("einsum", inputs, {{"equation", terms + "->" + result}});
  // Sums over the leading axes of the ellipsis that this operand lacks.
  std::vector<int> extra(grad.dims().size() - own.size());
  std::iota(extra.begin(), extra.end(), dots == std::string::npos ? 0 : dots);
  if (!extra.empty()) grad = Apply("reduce_sum", grad, {{"dim", extra}});
  return SumLike(grad, x);
}

void EinsumGradient(const GradContext& ctx) {
  std::vector<DDim> shapes;
  for (const auto& [slot, operand] : ctx.Inputs()) {
    shapes.push_back(operand.dims());
  }
  const EinsumEquation equation(ctx.Attr<std::string>("equation"), shapes);
  for (size_t i = 0; i < shapes.size(); ++i) {
    ctx.SetInputGrad(
        "Operands", [&] { return EinsumGradOf(ctx, equation, i); }, i);
  }
}
REGISTER_OP_GRADIENT(einsum, EinsumGradient);

}  // namespace
}  // namespace oarlock
