// The operators that work on each sequence of a LoD.

#include <cmath>
#include <string>
#include <vector>

#include "oarlock/framework/op_registry.h"
#include "oarlock/kernels/cpu/reduce/softmax.h"

namespace oarlock {
namespace {

// The LoD is checked only in a run, since a kernel may give its result a LoD.
void CheckSequences(const InferShapeContext& ctx) {
  OARLOCK_ENFORCE(!ctx.GetInputDim("X").empty() &&
                      (!ctx.IsRuntime() || !ctx.GetInputLoD("X").empty()),
                  errors::InvalidArgument("X must have a LoD"));
}

class PoolMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kWideFloatTypes);
    AddInput("X", "Rows, in sequences.").OfType("T");
    AddOutput(
        "Out",
        "A row for each sequence of the last level, with the other levels.")
        .OfType("T");
    AddOutput("MaxIndex", "The row that each element came from, or -1.")
        .OfType(kTypes<int32_t>)
        .AsDispensable();
    AddAttr<std::string>("pooltype",
                         "SQRT is the sum over the root of the length.")
        .SetDefault("AVERAGE")
        .InEnum({"AVERAGE", "SUM", "SQRT", "MAX", "FIRST", "LAST"});
    AddAttr<float>("pad_value", "The result for an empty sequence.")
        .SetDefault(0);
    AddComment("Makes one row of each sequence. NaN wins a maximum.");
  }
};

class PoolOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    CheckSequences(*ctx);
    DDim dims = ctx->GetInputDim("X");
    dims[0] =
        ctx->IsRuntime() ? Dim(ctx->GetInputLoD("X").back().size() - 1) : Dim();
    ctx->SetOutputDim("Out", dims);
    ctx->SetOutputDim("MaxIndex", dims);
  }
};

template <typename T>
struct Pooled {
  T value;
  int64_t row = -1;
};

// Rows `first` to `end` of a column whose elements are `stride` apart.
template <typename T>
Pooled<T> PoolColumn(const std::string& type, const T* column, int64_t stride,
                     int64_t first, int64_t end) {
  const auto at = [&](int64_t row) { return column[row * stride]; };
  int64_t chosen = type == "LAST" ? end - 1 : first;
  if (type == "MAX") {
    for (int64_t row = first; row < end && !std::isnan(at(chosen)); ++row) {
      if (!(at(row) <= at(chosen))) chosen = row;
    }
  }
  if (type == "MAX" || type == "FIRST" || type == "LAST") {
    return {at(chosen), chosen};
  }
  double sum = 0;
  for (int64_t row = first; row < end; ++row) sum += at(row);
  const auto length = static_cast<double>(end - first);
  return {static_cast<T>(
      type == "SUM" ? sum
                    : sum / (type == "SQRT" ? std::sqrt(length) : length))};
}

template <typename T>
class PoolKernel : public PreparedKernel<T> {
 public:
  Launch Prepare(const ExecutionContext& ctx) const override {
    const Tensor* x = ctx.Input("X");
    Tensor* out = ctx.Output("Out");
    out->set_lod({x->lod().begin(), x->lod().end() - 1});
    return [x, out, rows = ctx.Output("MaxIndex"),
            type = ctx.Attr<std::string>("pooltype"),
            empty = Pooled<T>{ctx.Attr<float>("pad_value")},
            count = out->numel()] {
      const std::vector<size_t>& offsets = x->lod().back();
      const int64_t width = count / out->dims()[0];
      for (int64_t i = 0; i < count; ++i) {
        const auto first = static_cast<int64_t>(offsets[i / width]);
        const auto end = static_cast<int64_t>(offsets[(i / width) + 1]);
        const Pooled<T> pooled =
            first == end ? empty
                         : PoolColumn(type, x->data<T>() + (i % width), width,
                                      first, end);
        out->data<T>()[i] = pooled.value;
        if (rows != nullptr) {
          rows->data<int32_t>()[i] = static_cast<int32_t>(pooled.row);
        }
      }
    };
  }
};

class SoftmaxMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kWideFloatTypes);
    AddInput("X", "Rows of one element, in sequences.").OfType("T");
    AddOutput("Out", "The probabilities.").OfType("T");
    AddSample({{"X", {5, 1}}});
    AddComment("The softmax of each sequence of the last level.");
  }
};

class SoftmaxOp : public UnchangedShapeOp {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    CheckSequences(*ctx);
    const DDim x = ctx->GetInputDim("X");
    OARLOCK_ENFORCE(
        Compatible(x.Slice(1, x.size()).numel(), 1),
        errors::InvalidArgument(
            "the rows of X must have one element, but its shape is %s", x));
    UnchangedShapeOp::InferShape(ctx);
  }
};

template <typename T>
class SoftmaxKernel : public OpKernel<T> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    const Tensor& x = *ctx.Input("X");
    T* out = ctx.Output("Out")->data<T>();
    const auto& cpu = ctx.device_context<CPUDeviceContext>();
    const std::vector<size_t>& offsets = x.lod().back();
    for (size_t i = 1; i < offsets.size(); ++i) {
      const size_t first = offsets[i - 1];
      if (offsets[i] == first) continue;
      kernels::Softmax(cpu, 1, static_cast<int64_t>(offsets[i] - first), 1,
                       x.data<T>() + first, out + first);
    }
  }
};

REGISTER_OPERATOR(sequence_pool, PoolOp, PoolMaker);
REGISTER_OP_KERNELS(sequence_pool, PoolKernel, kWideFloatTypes);
REGISTER_OPERATOR(sequence_softmax, SoftmaxOp, SoftmaxMaker);
REGISTER_OP_KERNELS(sequence_softmax, SoftmaxKernel, kWideFloatTypes);

}  // namespace
}  // namespace oarlock
