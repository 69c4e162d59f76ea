#include <array>
#include <cstddef>

#include "oarlock/kernels/cpu/movement/strided_rows.h"
#include "oarlock/operators/common/gradients.h"
#include "oarlock/operators/common/integer_arguments.h"
#include "oarlock/operators/elementwise.h"

namespace oarlock {
namespace {

class WhereOpMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kEveryType);
    AddInput("Condition", "Which to take.").OfType(kTypes<bool>);
    AddInput("X", "Taken where it is true.").OfType("T");
    AddInput("Y", "Taken where it is false.").OfType("T");
    AddOutput("Out", "The elements taken.").OfType("T");
    AddComment("Picks elements from two tensors. All three inputs broadcast.");
  }
};

class WhereOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    ctx->SetOutputDim("Out",
                      BroadcastDims(ctx->GetInputDim("Condition"),
                                    BroadcastDims(ctx->GetInputDim("X"),
                                                  ctx->GetInputDim("Y"))));
    if (!ctx->IsRuntime()) ChooseInts(*ctx);
  }

 private:
  static void ChooseInts(const InferShapeContext& ctx) {
    std::vector<IntList> lists;
    for (const char* slot : {"X", "Y", "Condition"}) {
      auto ints = ctx.GetInputDim(slot).size() == 1 ? ctx.GetInputInts(slot)
                                                    : std::nullopt;
      if (!ints || (!lists.empty() && ints->size() != lists[0].size())) return;
      lists.push_back(*std::move(ints));
    }
    IntList chosen(lists[0].size());
    for (size_t i = 0; i < chosen.size(); ++i) {
      if (const auto truth = lists[2][i].value()) {
        chosen[i] = lists[*truth != 0 ? 0 : 1][i];
      }
    }
    ctx.SetOutputInts("Out", chosen);
  }
};

template <size_t kSize>
struct Choice {
  using Item = std::array<std::byte, kSize>;

  void Run(int64_t begin, int64_t end) const {
    const int64_t condition_step = kernels::RunStride(space, 0);
    const int64_t x_step = kernels::RunStride(space, 1);
    const int64_t y_step = kernels::RunStride(space, 2);
    kernels::ForEachRun(
        space, begin, end, [&](int64_t first, int64_t count, const auto& at) {
          const bool* flags = condition + at[0];
          const Item* if_true = x + at[1];
          const Item* if_false = y + at[2];
          Item* to = out + first;
          for (int64_t i = 0; i < count; ++i) {
            to[i] = *(flags[i * condition_step] ? if_true + (i * x_step)
                                                : if_false + (i * y_step));
          }
        });
  }

  static void RunDense(const void* /*functor*/, const kernels::MapInputs& in,
                       void* out, int64_t count) {
    const auto* flags = static_cast<const bool*>(in[0]);
    for (int64_t i = 0; i < count; ++i) {
      static_cast<Item*>(out)[i] =
          static_cast<const Item*>(in[flags[i] ? 1 : 2])[i];
    }
  }

  kernels::StridedSpace space;
  const bool* condition;
  const Item* x;
  const Item* y;
  Item* out;
};

template <size_t kSize>
class SizedWhereKernel : public internal::MapKernel<> {
 public:
  BoundLoop Loop(const ExecutionContext& /*ctx*/) const override {
    return {&Choice<kSize>::RunDense, nullptr};
  }

  Launch Prepare(const ExecutionContext& ctx) const override {
    Tensor* out = ctx.Output("Out");
    const auto operand = [&](std::string_view slot) {
      const Tensor& input = *ctx.Input(slot);
      return internal::LinedUp(input, out->dims().size() - input.dims().size());
    };
    const std::array<internal::MapOperand, 3> in = {operand("Condition"),
                                                    operand("X"), operand("Y")};
    return [=, space = internal::MapSpace(in, *out),
            cpu = &ctx.device_context<CPUDeviceContext>()] {
      using Item = typename Choice<kSize>::Item;
      const Choice<kSize> choice = {
          space, static_cast<const bool*>(in[0].tensor->raw_data()),
          static_cast<const Item*>(in[1].tensor->raw_data()),
          static_cast<const Item*>(in[2].tensor->raw_data()),
          static_cast<Item*>(out->raw_data())};
      cpu->ParallelFor(space.count, 1, [&](int64_t begin, int64_t end) {
        choice.Run(begin, end);
      });
    };
  }
};

template <typename T>
using WhereKernel = SizedWhereKernel<sizeof(T)>;

REGISTER_OPERATOR(where, WhereOp, WhereOpMaker);
REGISTER_OP_KERNELS(where, WhereKernel, kEveryType);
REGISTER_OP_SOURCE(cuda, where, "x ? y : z");

void WhereGradient(const GradContext& ctx) {
  const Expr grad = ctx.OutputGrad("Out");
  const Expr zero = NumberLike(grad, 0);
  ctx.SetInputGrad("X", [&] {
    return SumLike(ApplyAgain(ctx, {{"X", grad}, {"Y", zero}}), ctx.Input("X"));
  });
  ctx.SetInputGrad("Y", [&] {
    return SumLike(ApplyAgain(ctx, {{"X", zero}, {"Y", grad}}), ctx.Input("Y"));
  });
}
REGISTER_OP_GRADIENT(where, WhereGradient);

}  // namespace
}  // namespace oarlock
