#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <numeric>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/ascii.h"
#include "oarlock/kernels/arithmetic.h"
#include "oarlock/kernels/cpu/gemm/matmul.h"
#include "oarlock/operators/common/gradients.h"
#include "oarlock/operators/shape_rules.h"
#include "oarlock/platform/ddim.h"

namespace oarlock {
namespace {

// An equation such as "...ij,jk->...ik", with one label for every axis: those
// that an ellipsis stands for get digits.
struct EinsumEquation {
  // Throws unless `text` suits operands of these shapes.
  EinsumEquation(std::string_view text, std::span<const DDim> shapes);

  DDim DimsOf(std::string_view labels) const;

  std::vector<std::string> inputs;
  std::string output;
  std::map<char, Dim> sizes;
};

constexpr std::string_view kEllipsis = "...";
// Ellipses line up at their last axes, so they take the last of these.
constexpr std::string_view kDigits = "012345678";
static_assert(kDigits.size() == kMaxRank);

// The labels of `term`, with its ellipsis standing for `count` axes.
std::string Spelt(std::string term, size_t count) {
  const size_t at = term.find(kEllipsis);
  if (at != std::string::npos) term.erase(at, kEllipsis.size());
  OARLOCK_ENFORCE(
      std::ranges::all_of(term, absl::ascii_isalpha),
      errors::InvalidArgument("the labels '%s' are not all letters", term));
  if (at != std::string::npos) {
    term.insert(at, kDigits.substr(kMaxRank - count));
  }
  return term;
}

EinsumEquation::EinsumEquation(std::string_view text,
                               std::span<const DDim> shapes) {
  std::string equation(text);
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  inputs.emplace_back();
  for (const char letter : equation.substr(0, arrow)) {
    if (letter == ',') {
      inputs.emplace_back();
    } else {
      inputs.back() += letter;
    }
  }
  OARLOCK_ENFORCE_EQ(
      inputs.size(), shapes.size(),
      errors::InvalidArgument("'%s' takes %d operands, but there are %d", text,
                              inputs.size(), shapes.size()));
  size_t widest = 0;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const size_t rank = shapes[i].size();
    const size_t spare = rank - std::min(rank, Spelt(inputs[i], 0).size());
    inputs[i] = Spelt(inputs[i], spare);
    OARLOCK_ENFORCE_EQ(
        inputs[i].size(), rank,
        errors::InvalidArgument("'%s' does not suit operand %d, of shape %s",
                                text, i, shapes[i]));
    widest = std::max(widest, spare);
    for (int axis = 0; axis < shapes[i].size(); ++axis) {
      Dim& size = sizes.try_emplace(inputs[i][axis], 1).first->second;
      size = BroadcastDims({size}, {shapes[i][axis]})[0];
    }
  }
  if (arrow == std::string::npos) {
    output = kDigits.substr(kMaxRank - widest);
    for (const auto& [label, size] : sizes) {
      if (std::ranges::count(equation, label) == 1) output += label;
    }
    return;
  }
  output = Spelt(equation.substr(arrow + 2), widest);
  for (const char label : output) {
    OARLOCK_ENFORCE(
        sizes.contains(label) && std::ranges::count(output, label) == 1,
        errors::InvalidArgument(
            "in '%s', the result repeats '%s' or no operand has it", text,
            label));
  }
}

DDim EinsumEquation::DimsOf(std::string_view labels) const {
  DDim dims;
  for (const char label : labels) dims.push_back(sizes.at(label));
  return dims;
}

constexpr DataTypeSet kWideTypes = kWideFloatTypes | kIndexTypes;

class EinsumOpMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kWideTypes | kTypes<uint64_t>);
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
