#include <algorithm>
#include <cstddef>
#include <cstring>

#include "oarlock/framework/op_registry.h"
#include "oarlock/operators/shape_rules.h"

namespace oarlock {
namespace {

class UpdateCacheMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kEveryType);
    AddInput("Cache", "[batch, heads, any length, size]").OfType("T");
    AddInput("X", "[batch, heads, new rows, size]").OfType("T");
    AddInput("Starts",
             "[batch]: how many rows of Cache come before those of X.")
        .OfType(kTypes<int64_t>);
    AddInput("Length", "One element: the length of Out.")
        .OfType(kIndexTypes)
        .DecidesShape();
    AddOutput("Out", "[batch, heads, Length, size]").OfType("T");
    AddSample({{"Cache", {2, 3, 4, 5}},
               {"X", {2, 3, 2, 5}},
               {"Starts", {2}, {4, 1}},
               {"Length", {1}, {6}}});
    AddComment(
        "Appends rows to a decoder's cache, at a place of its own for each "
        "sequence. The rows after them are "
        "zeros or, in a cache that a runner carries, what an earlier run left "
        "there.");
  }
};

class UpdateCacheOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    DDim dims = MatchInputDim(*ctx, "Cache", DDim::Unknown(4));
    dims[2] = Dim();
    dims = MatchInputDim(*ctx, "X", dims);
    MatchInputDim(*ctx, "Starts", {dims[0]});
    dims[2] = ReadSize(*ctx, "Length");
    ctx->SetOutputDim("Out", dims);
  }
};

class UpdateCacheKernel : public PreparedKernel<> {
 public:
  int GrowingAxis() const override { return 2; }

  Launch Prepare(const ExecutionContext& ctx) const override {
    return [cache = ctx.Input("Cache"), x = ctx.Input("X"),
            starts = ctx.Input("Starts"), out = ctx.Output("Out"),
            cpu = &ctx.device_context<CPUDeviceContext>()] {
      Update(*cpu, *cache, *x, starts->data<int64_t>(), out);
    };
  }

 private:
  static void Update(const CPUDeviceContext& cpu, const Tensor& cache,
                     const Tensor& x, const int64_t* starts, Tensor* out) {
    const int64_t heads = x.dims()[1];
    const int64_t old_rows = cache.dims()[2];
    const int64_t new_rows = x.dims()[2];
    const int64_t rows = out->dims()[2];
    for (int64_t item = 0; item < x.dims()[0]; ++item) {
      OARLOCK_ENFORCE(
          starts[item] >= 0 &&
              starts[item] <= std::min(old_rows, rows - new_rows),
          errors::OutOfRange("%d rows cannot follow the first %d, of a cache "
                             "of %d that becomes %d long",
                             new_rows, starts[item], old_rows, rows));
    }
    const auto size = static_cast<int64_t>(SizeOf(x.dtype()));
    const int64_t row_bytes = x.dims()[3] * size;
    const int64_t from_step = cache.strides()[1] * size;
    const int64_t to_step = out->strides()[1] * size;
    const bool is_in_place = cache.raw_data() == out->raw_data();
    cpu.ParallelFor(
        x.dims()[0] * heads, (is_in_place ? new_rows : rows) * row_bytes / 8,
        [&](int64_t head, int64_t end) {
          for (; head < end; ++head) {
            const int64_t start = starts[head / heads];
            std::byte* to =
                static_cast<std::byte*>(out->raw_data()) + (head * to_step);
            if (!is_in_place) {
              std::memcpy(to,
                          static_cast<const std::byte*>(cache.raw_data()) +
                              (head * from_step),
                          start * row_bytes);
            }
            std::memcpy(to + (start * row_bytes),
                        static_cast<const std::byte*>(x.raw_data()) +
                            (head * new_rows * row_bytes),
                        new_rows * row_bytes);
            const int64_t written = std::max(
                start + new_rows, is_in_place ? std::min(old_rows, rows) : 0);
            std::memset(to + (written * row_bytes), 0,
                        (rows - written) * row_bytes);
          }
        });
  }
};

REGISTER_OPERATOR(update_cache, UpdateCacheOp, UpdateCacheMaker);
REGISTER_OP_KERNELS(update_cache, UpdateCacheKernel, kEveryType);

}  // namespace
}  // namespace oarlock
