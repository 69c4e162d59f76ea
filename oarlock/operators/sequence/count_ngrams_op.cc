#include <algorithm>
#include <map>
#include <vector>

#include "oarlock/operators/shape_rules.h"

namespace oarlock {
namespace {

class CountNgramsMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kTypes<int64_t>);
    RefuseTypes(kTypes<uint64_t>, "Tokens are int64 at most.");
    AddInput("X", "[rows, length]: tokens.").OfType("T");
    AddInput("Grams", "[count, n]: those to look for, which should differ.")
        .OfType("T");
    AddOutput("Out", "[rows, count]").OfType(kTypes<float>);
    AddAttr<int64_t>("max_skip",
                     "The most tokens between neighbours of an n-gram, whose "
                     "gaps are all equal.")
        .SetDefault(0)
        .EqualGreaterThan(0);
    AddSample({{"X", {2, 5}, {1, 2, 3}}, {"Grams", {2, 2}, {1, 2, 3, 1}}});
    AddComment("Counts how often each n-gram is in each row. Paddle lacks it.");
  }
};

class CountNgramsOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const DDim grams = MatchInputDim(*ctx, "Grams", DDim::Unknown(2));
    OARLOCK_ENFORCE(grams[1] != 0,
                    errors::InvalidArgument("the n-grams are empty"));
    ctx->SetOutputDim(
        "Out", {MatchInputDim(*ctx, "X", DDim::Unknown(2))[0], grams[0]});
  }
};

class CountNgramsKernel : public OpKernel<int64_t> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    const Tensor& x = *ctx.Input("X");
    const Tensor& grams = *ctx.Input("Grams");
    const int64_t length = x.dims()[1];
    const int64_t count = grams.dims()[0];
    const int64_t n = grams.dims()[1];
    std::map<std::vector<int64_t>, int64_t> columns;
    for (int64_t i = 0; i < count; ++i) {
      const int64_t* first = grams.data<int64_t>() + (i * n);
      columns.try_emplace({first, first + n}, i);
    }
    auto* out = ctx.Output("Out")->data<float>();
    std::fill_n(out, ctx.Output("Out")->numel(), 0);
    // A single token has no gaps.
    const int64_t most_step =
        n == 1 ? 1 : std::min(ctx.Attr<int64_t>("max_skip"), length) + 1;
    std::vector<int64_t> gram(n);
    for (int64_t at = 0; at < x.numel(); ++at) {
      for (int64_t step = 1;
           step <= most_step && (at % length) + ((n - 1) * step) < length;
           ++step) {
        for (int64_t i = 0; i < n; ++i) {
          gram[i] = x.data<int64_t>()[at + (i * step)];
        }
        const auto found = columns.find(gram);
        if (found != columns.end()) {
          ++out[(at / length * count) + found->second];
        }
      }
    }
  }
};

REGISTER_OP_WITHOUT_GRADIENT(count_ngrams, CountNgramsOp, CountNgramsMaker);
REGISTER_OP_CPU_KERNEL(count_ngrams, CountNgramsKernel);

}  // namespace
}  // namespace oarlock
