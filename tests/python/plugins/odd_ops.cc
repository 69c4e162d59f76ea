// Operators that let the Python tests see what a kernel sees.

#include <unistd.h>

#include <cstdint>

#include "oarlock/framework/op_registry.h"

namespace oarlock {
namespace {

class Maker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kTypes<float, bfloat16>);
    AddInput("X", "Any tensor.").OfType("T");
    AddOutput("Out", "One number.").OfType(DataType::kInt64);
    AddAttr<int>("in", "A file descriptor to read a byte from.").SetDefault(-1);
    AddAttr<int>("out-fd", "One to write a byte to, first.").SetDefault(-1);
    AddComment("Tells \"\"\" something \\ about a run.");
  }
};

class Op : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    ctx->SetOutputDim("Out", {});
  }
};

class AddressKernel : public OpKernel<void> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    *ctx.Output("Out")->data<int64_t>() =
        reinterpret_cast<int64_t>(ctx.Input("X")->raw_data());
  }
};

class HandshakeKernel : public OpKernel<void> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    char byte = 0;
    int64_t count = write(ctx.Attr<int>("out-fd"), &byte, 1);
    count += read(ctx.Attr<int>("in"), &byte, 1);
    *ctx.Output("Out")->data<int64_t>() = count;
  }
};

class IdleKernel : public OpKernel<void> {
 public:
  void Compute(const ExecutionContext& /*ctx*/) const override {}
};

REGISTER_OPERATOR(address_of, Op, Maker);
REGISTER_OP_KERNELS(address_of, AddressKernel, float, bfloat16);
REGISTER_OPERATOR(handshake, Op, Maker);
REGISTER_OP_KERNELS(handshake, HandshakeKernel, float);
REGISTER_OPERATOR(writes_nothing, Op, Maker);
REGISTER_OP_KERNELS(writes_nothing, IdleKernel, float);

}  // namespace
}  // namespace oarlock
