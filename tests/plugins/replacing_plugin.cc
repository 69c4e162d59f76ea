// Replaces one built-in of each kind, on purpose.

#include "oarlock/autodiff/gradient.h"
#include "oarlock/framework/pass.h"
#include "oarlock/operators/elementwise.h"

namespace {

struct Negated {
  float operator()(float x) const { return -x; }
};

struct Sevens : oarlock::OpKernel<float> {
  void Compute(const oarlock::ExecutionContext& ctx) const override {
    oarlock::Tensor* out = ctx.Output("Out");
    for (int64_t i = 0; i < out->numel(); ++i) out->data<float>()[i] = 7;
  }
};

OARLOCK_REPLACE(REGISTER_ELEMENTWISE_OP(gelu, Negated, "Not Oarlock's.",
                                        oarlock::kTypes<float>));
REGISTER_OP_VERSION(gelu).AddCheckpoint("Changed the sign.",
                                        oarlock::OpVersionDesc());
OARLOCK_REPLACE(REGISTER_OP_CPU_KERNEL(relu, Sevens));
OARLOCK_REPLACE(REGISTER_ELEMENTWISE_GRADIENT(round, grad));
OARLOCK_REPLACE(REGISTER_PASS(fold_constants, 1,
                              [](oarlock::Program*, oarlock::Place) {
                                return false;
                              }));

}  // namespace
