// Operators that take running sums of the rows of X. All but `running_sum` have
// one fault, after which they are named.

#include <algorithm>
#include <csignal>
#include <stdexcept>
#include <vector>

#include "oarlock/autodiff/gradient.h"
#include "oarlock/operators/shape_rules.h"
#include "tests/support/mirror_device.h"

namespace oarlock {
namespace {

constexpr DataTypeSet kDeclared = kTypes<float16, float, double>;

class Maker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kDeclared);
    AddInput("X", "").OfType("T");
    AddOutput("Out", "").OfType("T");
    AddOutput("Spare", "").OfType("T").AsDispensable();
    AddAttr<bool>("quick", "").SetDefault(false);
    AddAttr<int>("axis", "").SetDefault(1);
  }
};

class Op : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    DDim dims = ctx->GetInputDim("X");
    if (ctx->Type() == "counts_with_minus_one" && dims.size() == 2) {
      dims[0] = std::abs(dims[0]);
    }
    ctx->SetOutputDim("Out", dims);
    ctx->SetOutputDim("Spare", {0});
  }
};

template <typename T>
class Kernel : public OpKernel<T> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    const auto is = [&](const char* name) { return ctx.Type() == name; };
    const Tensor& input = *ctx.Input("X");
    const DDim& dims = input.dims();
    const int64_t columns = dims.empty() && !is("needs_an_axis")
                                ? 1
                                : int64_t{dims[dims.size() - 1]};
    const int64_t count = input.numel();
    const T* x = input.data<T>();
    T* out = ctx.Output("Out")->data<T>();
    const bool is_lossy = is("sums_in_its_dtype");
    const bool forgets_begin = is("starts_each_range_at_zero");
    const T last = out[count - 1];

    ctx.device_context<CPUDeviceContext>().ParallelFor(
        count / columns, columns, [&](int64_t begin, int64_t end) {
          for (int64_t row = begin; row < end; ++row) {
            const T* in = x + ((forgets_begin ? row - begin : row) * columns);
            double sum = 0;
            for (int64_t i = 0; i < columns; ++i) {
              sum += in[i];
              out[(row * columns) + i] = static_cast<T>(sum);
              if (is_lossy) sum = static_cast<T>(sum);
            }
          }
        });

    if (is("skips_an_element")) out[count - 1] = last;
    if (is("skips_when_quick") && ctx.Attr<bool>("quick")) {
      out[count - 1] = last;
    }
    if (is("adds_to_its_output")) out[count - 1] = static_cast<T>(last + x[0]);
    if (is("spoils_a_long_tail") && sizeof(T) == 2 && count > 256) {
      out[count - 1] = T{};
    }
    if (is("throws_when_large") && count > 256) throw std::out_of_range("256");
    if (is("misnames_an_option") && ctx.Attr<bool>("quick")) {
      ctx.Attr<int>("pace");
    }
    if (is("skips_on_an_axis") && ctx.Attr<int>("axis") == 2) {
      out[count - 1] = last;
    }
    if (is("overruns_its_workspace")) ctx.Workspace(4)->data<uint8_t>()[4] = 0;
    if (is("writes_past_the_end")) out[count] = x[0];
    if (is("writes_to_its_input")) const_cast<T*>(x)[0] = out[count - 1];
    if (is("reads_past_the_end")) out[0] = static_cast<T>(x[count] + 1);
    if (is("resizes_its_output")) ctx.Output("Out")->Resize({count});
    if (is("needs_its_spare") && ctx.Output("Spare") == nullptr) {
      std::raise(SIGSEGV);
    }
  }
};

// Its output has an element even when X has none.
class FirstOp : public Op {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    Op::InferShape(ctx);
    ctx->SetOutputDim("Out", {});
  }
};
template <typename T>
class FirstKernel : public OpKernel<T> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    *ctx.Output("Out")->data<T>() = ctx.Input("X")->ToVector<T>().at(0);
  }
};
REGISTER_OPERATOR(needs_an_element, FirstOp, Maker);
REGISTER_OP_KERNELS(needs_an_element, FirstKernel, kDeclared);

template <typename T>
class StaleKernel : public PreparedKernel<T> {
 public:
  Launch Prepare(const ExecutionContext& ctx) const override {
    return [x = ctx.Input("X")->data<T>(), out = ctx.Output("Out")] {
      for (int64_t i = 0; i < out->numel(); ++i) {
        out->data<T>()[i] = static_cast<T>(x[i] + 1);
      }
    };
  }
};
REGISTER_OPERATOR(keeps_a_pointer, Op, Maker);
REGISTER_OP_KERNELS(keeps_a_pointer, StaleKernel, kDeclared);

template <typename T>
class EarlyCountKernel : public OpKernel<T> {
 public:
  explicit EarlyCountKernel(const ExecutionContext& ctx)
      : count_(ctx.Input("X")->numel()) {}
  void Compute(const ExecutionContext& ctx) const override {
    std::copy_n(ctx.Input("X")->data<T>(), count_,
                ctx.Output("Out")->data<T>());
  }

 private:
  int64_t count_;
};
REGISTER_OPERATOR(counts_when_compiled, Op, Maker);
REGISTER_OP_KERNELS(counts_when_compiled, EarlyCountKernel, kDeclared);

class PairMaker : public Maker {
 public:
  void Make() override {
    Maker::Make();
    AddInput("Y", "").OfType("T");
  }
};
template <typename T>
class CopyYKernel : public OpKernel<T> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    Tensor* out = ctx.Output("Out");
    for (int64_t i = 0; i < out->numel(); ++i) {
      out->data<T>()[i] = static_cast<T>(ctx.Input("Y")->data<T>()[i] + 1);
    }
  }
};
REGISTER_OPERATOR(trusts_its_shapes, Op, PairMaker);
REGISTER_OP_KERNELS(trusts_its_shapes, CopyYKernel, kDeclared);

// With a Count of 0 its kernel is not called, which must not pass for running.
class CountMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddInput("Count", "").OfType(DataType::kInt64).DecidesShape();
    AddOutput("Out", "");
  }
};
class CountOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    ctx->SetOutputDim("Out", {ReadSize(*ctx, "Count")});
  }
};
REGISTER_OPERATOR(misnames_a_slot, CountOp, CountMaker);
REGISTER_OP_CPU_KERNEL(misnames_a_slot, FirstKernel<int64_t>);

class CopyOnDevice : public OpKernel<float> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    ctx.device_context().Copy(ctx.Input("X")->raw_data(),
                              ctx.Output("Out")->raw_data(),
                              ctx.Input("X")->byte_size());
  }
};
REGISTER_DEVICE(MirrorDevice);
REGISTER_OP_DEVICE_KERNEL(differs_on_a_device, MirrorDevice, CopyOnDevice);

void RunningSumGradient(const GradContext& ctx) {
  const Expr grad = ctx.OutputGrad("Out");
  ctx.SetInputGrad(
      "X",
      grad.dims().empty()
          ? grad
          : Apply("cumsum", grad,
                  {{"axis", -1}, {"reverse", ctx.Type() == "running_sum"}}));
}
REGISTER_OP_GRADIENT(running_sum, RunningSumGradient);
REGISTER_OP_GRADIENT(forgets_to_reverse, RunningSumGradient);

#define REGISTER_RUNNING_SUM(name)    \
  REGISTER_OPERATOR(name, Op, Maker); \
  REGISTER_OP_KERNELS(name, Kernel, kDeclared)

REGISTER_RUNNING_SUM(running_sum);
REGISTER_RUNNING_SUM(forgets_to_reverse);
REGISTER_RUNNING_SUM(adds_to_its_output);
REGISTER_RUNNING_SUM(counts_with_minus_one);
REGISTER_RUNNING_SUM(differs_on_a_device);
REGISTER_RUNNING_SUM(hides_a_kernel);
REGISTER_RUNNING_SUM(misnames_an_option);
REGISTER_RUNNING_SUM(needs_an_axis);
REGISTER_RUNNING_SUM(needs_its_spare);
REGISTER_RUNNING_SUM(overruns_its_workspace);
REGISTER_RUNNING_SUM(reads_past_the_end);
REGISTER_RUNNING_SUM(resizes_its_output);
REGISTER_RUNNING_SUM(skips_an_element);
REGISTER_RUNNING_SUM(skips_on_an_axis);
REGISTER_RUNNING_SUM(skips_when_quick);
REGISTER_RUNNING_SUM(spoils_a_long_tail);
REGISTER_RUNNING_SUM(starts_each_range_at_zero);
REGISTER_RUNNING_SUM(sums_in_its_dtype);
REGISTER_RUNNING_SUM(throws_when_large);
REGISTER_RUNNING_SUM(writes_past_the_end);
REGISTER_RUNNING_SUM(writes_to_its_input);

REGISTER_OP_CPU_KERNEL(hides_a_kernel, Kernel<bfloat16>);
REGISTER_OPERATOR(lacks_a_kernel, Op, Maker);
REGISTER_OP_KERNELS(lacks_a_kernel, Kernel, kDeclared - kTypes<double>);

}  // namespace
}  // namespace oarlock
