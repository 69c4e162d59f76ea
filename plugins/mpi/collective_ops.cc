// Operators that all ranks run together.

#include <algorithm>

#include "oarlock/autodiff/gradient.h"
#include "world.h"

namespace oarlock::mpi {
namespace {

class CollectiveMaker : public OpProtoAndCheckerMaker {
 protected:
  void DeclareCommon(DataTypeSet dtypes) {
    // The result depends on more than the input, so it must not be folded.
    MarkRandom();
    AddTypeVar("T", dtypes);
    AddInput("X", "Of one dtype and shape in all ranks.").OfType("T");
    AddOutput("Out", "The same in all ranks.").OfType("T");
    AddAttr<int>("ring_id", "Must be 0: all ranks take part.")
        .SetDefault(0)
        .InEnum({0});
    AddAttr<bool>("use_calc_stream", "For Paddle's sake; it changes nothing.")
        .SetDefault(false);
  }
};

class AllReduceMaker : public CollectiveMaker {
 public:
  void Make() override {
    DeclareCommon(kSummable);
    AddComment("The sum of each rank's X.");
  }
};

class BroadcastMaker : public CollectiveMaker {
 public:
  void Make() override {
    DeclareCommon(kEveryType);
    AddAttr<int>("root", "The rank whose X it is.")
        .SetDefault(0)
        .EqualGreaterThan(0);
    AddComment("One rank's X.");
  }
};

class CollectiveOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    ctx->ShareDim("X", "Out");
  }
};

Tensor* CopyToOut(const ExecutionContext& ctx) {
  const Tensor& x = *ctx.Input("X");
  Tensor* out = ctx.Output("Out");
  std::copy_n(static_cast<const std::byte*>(x.raw_data()), x.byte_size(),
              static_cast<std::byte*>(out->raw_data()));
  return out;
}

template <typename T>
class AllReduceKernel : public OpKernel<T> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    SumOverRanks(CopyToOut(ctx));
  }
};

template <typename T>
class BroadcastKernel : public OpKernel<T> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    CopyFromRank(ctx.Attr<int>("root"), CopyToOut(ctx));
  }
};

// Of the sum of all ranks' losses.
class AllReduceGrad : public GradOpMaker {
 public:
  void Make(const GradContext& ctx) const override {
    ctx.SetInputGrad("X", Apply("c_allreduce_sum", ctx.OutputGrad("Out")));
  }
};

REGISTER_OPERATOR(c_allreduce_sum, CollectiveOp, AllReduceMaker, AllReduceGrad);
REGISTER_OP_KERNELS(c_allreduce_sum, AllReduceKernel, kSummable);
REGISTER_OPERATOR(c_broadcast, CollectiveOp, BroadcastMaker);
REGISTER_OP_KERNELS(c_broadcast, BroadcastKernel, kEveryType);

}  // namespace
}  // namespace oarlock::mpi
