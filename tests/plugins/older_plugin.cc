// Written when Oarlock had no gelu, no integer products and no passes of these
// names.

#include "oarlock/framework/pass.h"
#include "oarlock/operators/elementwise.h"

namespace {

struct Negated {
  float operator()(float x) const { return -x; }
};

struct Sevens : oarlock::OpKernel<int> {
  void Compute(const oarlock::ExecutionContext& ctx) const override {
    oarlock::Tensor* out = ctx.Output("Out");
    for (int64_t i = 0; i < out->numel(); ++i) out->data<int>()[i] = 7;
  }
};

REGISTER_OP_VERSION(gelu).AddCheckpoint("Changed the sign.",
                                        oarlock::OpVersionDesc());
REGISTER_ELEMENTWISE_OP(gelu, Negated, "Not Oarlock's.",
                        oarlock::kTypes<float>);
REGISTER_OP_CPU_KERNEL(matmul_v2, Sevens);
REGISTER_PASS(fold_constants, 1,
              [](oarlock::Program*, oarlock::Place) { return false; });

}  // namespace
