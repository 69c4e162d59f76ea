// Embeddings: rows of a table, by their numbers.

#include <cstddef>
#include <cstring>

#include "oarlock/operators/common/gradients.h"
#include "oarlock/operators/gpu/gpu_gather.h"

namespace oarlock {
namespace {

template <bool kIsV2>
class LookupMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kEveryNumberType);
    AddInput("W", "The table: [rows, width].").OfType("T");
    AddInput("Ids",
             kIsV2 ? "Row numbers." : "Row numbers, with a last dim of 1.")
        .OfType(kIndexTypes);
    AddOutput("Out", "A row for each of Ids.").OfType("T");
    AddAttr<int64_t>("padding_idx", "The id that gives zeros, or -1 for none.")
        .SetDefault(-1);
    AddSample({{"W", {5, 3}}, {"Ids", {4, 1}, {4, 0, 2, 2}}});
    AddComment("Looks up rows of a table.");
  }
};

template <bool kIsV2>
class LookupOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const DDim table = ctx->GetInputDim("W");
    OARLOCK_ENFORCE_EQ(
        table.size(), 2,
        errors::InvalidArgument("W must have 2 dims, but has shape %s", table));
    DDim dims = ctx->GetInputDim("Ids");
    if (!kIsV2) {
      OARLOCK_ENFORCE(
          !dims.empty() && Compatible(dims[dims.size() - 1], 1),
          errors::InvalidArgument(
              "Ids must end in a dim of 1, but has shape %s", dims));
      dims = dims.Slice(0, dims.size() - 1);
    }
    dims.push_back(table[1]);
    ctx->SetOutputDim("Out", dims);
    ctx->ShareLoD("Ids", "Out");
  }
};

Error UnknownId(int64_t id, int64_t rows) {
  return errors::OutOfRange("id %d is not in [0, %d)", id, rows);
}

class LookupKernel : public PreparedKernel<> {
 public:
  Launch Prepare(const ExecutionContext& ctx) const override {
    const Tensor* table = ctx.Input("W");
    const Tensor* ids = ctx.Input("Ids");
    Tensor* out = ctx.Output("Out");
    const int64_t padding = ctx.Attr<int64_t>("padding_idx");
    const int64_t rows = table->dims()[0];
    if (!ctx.GetPlace().is_cpu()) {
      return PrepareGpuGather(
          ctx, table, ids,
          {.lanes = {1, rows, table->dims()[1]},
           .has_padding = padding != -1,
           .padding = padding},
          [rows](int64_t id) { return UnknownId(id, rows); });
    }
    const size_t bytes = table->dims()[1] * SizeOf(table->dtype());
    return [=, count = ids->numel()] {
      const auto* from = static_cast<const std::byte*>(table->raw_data());
      auto* to = static_cast<std::byte*>(out->raw_data());
      for (int64_t i = 0; i < count; ++i, to += bytes) {
        const auto id = ids->at(i).To<int64_t>();
        if (padding != -1 && id == padding) {
          std::memset(to, 0, bytes);
          continue;
        }
        OARLOCK_ENFORCE(id >= 0 && id < rows, UnknownId(id, rows));
        std::memcpy(to, from + (id * bytes), bytes);
      }
    };
  }
};

REGISTER_OPERATOR(lookup_table, LookupOp<false>, LookupMaker<false>);
REGISTER_OP_KERNELS(lookup_table, AnyDevice<LookupKernel>::Kernel,
                    kEveryNumberType);
REGISTER_OP_VERSION(lookup_table)
    .AddCheckpoint("Paddle added entry_config, for training.", OpVersionDesc());

REGISTER_OPERATOR(lookup_table_v2, LookupOp<true>, LookupMaker<true>);
REGISTER_OP_KERNELS(lookup_table_v2, AnyDevice<LookupKernel>::Kernel,
                    kEveryNumberType);
REGISTER_OP_VERSION(lookup_table_v2)
    .AddCheckpoint("Paddle let Ids be int32.", OpVersionDesc());

void LookupGradient(const GradContext& ctx) {
  Expr ids = CastTo(AsVector(ctx.Input("Ids")), DataType::kInt64);
  Expr rows = ctx.OutputGrad("Out");
  rows = AsMatrix(rows, rows.dims().size() - 1);
  if (const auto padding = ctx.Attr<int64_t>("padding_idx"); padding != -1) {
    const Expr counts = Holds("not_equal", ids, NumberLike(ids, padding));
    ids = ids * counts;
    rows = WherePositive(CastTo(Unsqueeze(counts, {1}), rows.dtype()), rows);
  }
  ctx.SetInputGrad("W", Apply("index_add", {{"X", FullLike(ctx.Input("W"), 0)},
                                            {"Index", ids},
                                            {"AddValue", rows}}));
}
REGISTER_OP_GRADIENT(lookup_table, LookupGradient);
REGISTER_OP_GRADIENT(lookup_table_v2, LookupGradient);

}  // namespace
}  // namespace oarlock
