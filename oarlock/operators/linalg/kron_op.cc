#include <algorithm>
#include <utility>
#include <vector>

#include "oarlock/framework/op_registry.h"
#include "oarlock/kernels/arithmetic.h"

namespace oarlock {
namespace {

constexpr DataTypeSet kKronTypes =
    kWideFloatTypes | kIndexTypes | kTypes<uint64_t>;

class KronMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kKronTypes);
    AddInput("X", "A factor for each block.").OfType("T");
    AddInput("Y", "The block.").OfType("T");
    AddOutput("Out", "Each size is the product of theirs, lined up at the end.")
        .OfType("T");
    AddComment("The Kronecker product.");
  }
};

// Both, with leading axes of size 1 to make their ranks equal.
std::pair<DDim, DDim> OfOneRank(const DDim& x, const DDim& y) {
  const auto padded = [rank = std::max(x.size(), y.size())](const DDim& dims) {
    DDim longer(std::vector<int64_t>(rank - dims.size(), 1));
    for (const Dim size : dims) longer.push_back(size);
    return longer;
  };
  return {padded(x), padded(y)};
}

class KronOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    auto [out, y] = OfOneRank(ctx->GetInputDim("X"), ctx->GetInputDim("Y"));
    for (int axis = 0; axis < out.size(); ++axis) out[axis] *= y[axis];
    ctx->SetOutputDim("Out", out);
  }
};

template <typename T>
class KronKernel : public OpKernel<T> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    const T* x = ctx.Input("X")->data<T>();
    const T* y = ctx.Input("Y")->data<T>();
    Tensor* out = ctx.Output("Out");
    if (out->numel() == 0) return;
    const auto [blocks, block] =
        OfOneRank(ctx.Input("X")->dims(), ctx.Input("Y")->dims());
    const Strides strides = out->strides();
    // Where element `index` of a tensor of `dims` starts, if each takes
    // `steps`.
    const auto offset = [&](int64_t index, const DDim& dims,
                            const DDim* steps) {
      int64_t sum = 0;
      for (int axis = dims.size() - 1; axis >= 0; index /= dims[axis--]) {
        sum += index % dims[axis] * strides[axis] *
               (steps == nullptr ? 1 : int64_t{(*steps)[axis]});
      }
      return sum;
    };
    std::vector<int64_t> within(block.numel());
    for (int64_t j = 0; j < block.numel(); ++j) {
      within[j] = offset(j, block, nullptr);
    }
    for (int64_t i = 0; i < blocks.numel(); ++i) {
      T* corner = out->data<T>() + offset(i, blocks, &block);
      for (size_t j = 0; j < within.size(); ++j) {
        corner[within[j]] = kernels::Times(x[i], y[j]);
      }
    }
  }
};

REGISTER_OPERATOR(kron, KronOp, KronMaker);
REGISTER_OP_KERNELS(kron, KronKernel, kKronTypes);

}  // namespace
}  // namespace oarlock
