#include <array>

#include "oarlock/kernels/cpu/vectorized.h"
#include "oarlock/kernels/strided_space.h"
#include "oarlock/operators/elementwise/epilogue.h"
#include "oarlock/operators/shape_rules.h"

namespace oarlock {
namespace {

class RotaryMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kTypes<float>);
    AddInput("X", "Rows of an even length.").OfType("T");
    AddInput("Cos", "Rows of that length, which broadcast with X's.")
        .OfType("T");
    AddInput("Sin", "Likewise.").OfType("T");
    AddOutput("Out", "The rows, rotated.").OfType("T");
    AddSample({{"X", {2, 3, 6}}, {"Cos", {3, 6}}, {"Sin", {3, 6}}});
    AddComment(
        InternalOpComment("X * Cos + concat(-b, a) * Sin, where a and b are "
                          "the halves of X's rows."));
  }
};

constexpr std::array kRotarySlots = {"X", "Cos", "Sin"};

class RotaryOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    DDim out;
    for (const char* slot : kRotarySlots) {
      const DDim dims = ctx->GetInputDim(slot);
      const Dim size = dims[dims.Axis(-1)];
      OARLOCK_ENFORCE(
          (!size.is_known() || size % 2 == 0) &&
              (out.empty() || Compatible(size, out[out.size() - 1])),
          errors::InvalidArgument(
              "the rows of %s %s must have the one even length", slot, dims));
      out = BroadcastDims(out, dims);
    }
    ctx->SetOutputDim("Out", out);
  }
};

class RotaryKernel : public PreparedKernel<float> {
 public:
  Launch Prepare(const ExecutionContext& ctx) const override {
    Tensor* out = ctx.Output("Out");
    const int rank = out->dims().size();
    const DDim rows = out->dims().Slice(0, rank - 1);
    const int64_t half = out->dims()[rank - 1] / 2;
    std::array<const Tensor*, 3> in = {};
    std::array<Strides, 3> strides = {};
    for (size_t i = 0; i < in.size(); ++i) {
      in[i] = ctx.Input(kRotarySlots[i]);
      strides[i] = kernels::BroadcastStrides(in[i]->dims(), in[i]->strides(),
                                             rank - in[i]->dims().size());
    }
    const auto rotate = [=, space = kernels::StridedSpace::Make(
                                rows, RowMajorStrides(rows), strides)](
                            int64_t row, int64_t end) {
      for (; row < end; ++row) {
        const auto at = space.Offsets(row);
        RotateRow(in[0]->data<float>() + at[0], in[1]->data<float>() + at[1],
                  in[2]->data<float>() + at[2], half,
                  out->data<float>() + (row * 2 * half));
      }
    };
    return [=, count = rows.numel(),
            cpu = &ctx.device_context<CPUDeviceContext>()] {
      cpu->ParallelFor(count, 4 * half, rotate);
    };
  }

 private:
  static void RotateRow(const float* x, const float* cos, const float* sin,
                        int64_t half, float* out) {
    kernels::Vectorized([=] {
      for (int64_t i = 0; i < half; ++i) {
        out[i] = (x[i] * cos[i]) - (x[half + i] * sin[i]);
      }
      for (int64_t i = half; i < 2 * half; ++i) {
        out[i] = (x[i] * cos[i]) + (x[i - half] * sin[i]);
      }
    });
  }
};

REGISTER_OPERATOR(rotary_embedding, RotaryOp, RotaryMaker);
REGISTER_OP_CPU_KERNEL(rotary_embedding, RotaryKernel);

}  // namespace
}  // namespace oarlock
