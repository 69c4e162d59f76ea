#include <cstdint>

#include "oarlock/kernels/cpu/rows.h"
#include "oarlock/kernels/math.h"
#include "oarlock/operators/composite.h"

namespace {

using oarlock::Expr;
namespace kernels = oarlock::kernels;

// What it means. That gives its shape, its gradient and the pattern to find.
Expr BiasSwiglu(const Expr& x, const Expr& bias) {
  const Expr sum = x + bias;
  OARLOCK_ENFORCE(
      bias.dims().size() == 1 && Compatible(sum.dims(), x.dims()) &&
          Compatible(sum.dims()[sum.dims().Axis(-1)], bias.dims()[0]),
      "Y must have one value for each column of X");
  const auto halves = oarlock::ApplyForResults(
      "split", {{"X", sum}}, {{"axis", -1}, {"num", 2}}, {"Out", "Out"});
  return oarlock::Apply("silu", halves[0]) * halves[1];
}

template <typename T>
struct Kernel : oarlock::OpKernel<T> {
  void Compute(const oarlock::ExecutionContext& ctx) const override {
    oarlock::Tensor& out = *ctx.Output("Out");
    const int64_t n = ctx.Input("Y")->numel() / 2;
    kernels::ForEachRow(
        ctx.device_context<oarlock::CPUDeviceContext>(), out.numel() / n,
        [n](const auto* x, const auto* bias, auto* y) {
          for (int64_t i = 0; i < n; ++i) {
            const auto gate = x[i] + bias[i];
            y[i] = gate / (1 + oarlock::math::Exp(-gate)) *
                   (x[n + i] + bias[n + i]);
          }
        },
        kernels::EachRow(ctx.Input("X")->data<T>(), 2 * n),
        kernels::SameRow(ctx.Input("Y")->data<T>(), 2 * n),
        kernels::EachRow(out.data<T>(), n));
  }
};

REGISTER_COMPOSITE_OP(bias_swiglu, BiasSwiglu,
                      "silu(a) * b, of X + Y = [a, b].");
REGISTER_OP_KERNELS(bias_swiglu, Kernel, oarlock::kFloatTypes);

}  // namespace
