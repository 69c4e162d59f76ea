// The operators that draw whole numbers.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "oarlock/kernels/random.h"
#include "oarlock/operators/creation/creation.h"

namespace oarlock {
namespace {

void DeclareSeed(OpProtoAndCheckerMaker* maker) {
  maker->MarkRandom();
  maker
      ->AddAttr<int64_t>(
          "seed",
          "0 draws other numbers on each run, and any other seed the same, "
          "but others in each pass of a loop and each step of a trainer.")
      .SetDefault(0);
}

class RandintOpMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kIndexTypes | kTypes<uint64_t>);
    kOutputShape.Declare(this, "the shape");
    AddOutput("Out", "The random numbers.").OfType("T");
    AddDtypeAttr("dtype", "T", "The dtype of Out.")
        .SetDefault(DataType::kInt64);
    AddAttr<int64_t>("low", "The least.");
    AddAttr<int64_t>("high", "One more than the greatest.");
    DeclareSeed(this);
    AddSample({}, {{"low", 2}, {"high", 9}, {"shape", {4, 5}}});
    AddComment("Draws integers uniformly.");
  }
};

class RandintOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const int64_t low = ctx->Attr<int64_t>("low");
    const int64_t high = ctx->Attr<int64_t>("high");
    OARLOCK_ENFORCE_LT(
        low, high,
        errors::InvalidArgument("low %d is not below high %d", low, high));
    CheckFitsDtype(*ctx, "low", low);
    CheckFitsDtype(*ctx, "high - 1", high - 1);
    ctx->SetOutputDim("Out", ShapeOf(kOutputShape.Read(*ctx)));
  }
};

template <typename T>
class RandintKernel : public OpKernel<T> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    const auto low = static_cast<uint64_t>(ctx.Attr<int64_t>("low"));
    const uint64_t range =
        static_cast<uint64_t>(ctx.Attr<int64_t>("high")) - low;
    const uint64_t seed = KeyOfRun(ctx.Attr<int64_t>("seed"));
    T* out = ctx.Output("Out")->data<T>();
    for (int64_t i = 0, count = ctx.Output("Out")->numel(); i < count; ++i) {
      // 106 random bits leave no bias to speak of in any range.
      const auto [upper, lower] = kernels::UniformPair(seed, i);
      const __uint128_t bits =
          (static_cast<__uint128_t>(upper * 0x1p53) << 53) |
          static_cast<uint64_t>(lower * 0x1p53);
      out[i] = static_cast<T>(low + static_cast<uint64_t>(bits % range));
    }
  }
};

REGISTER_OP_WITHOUT_GRADIENT(randint, RandintOp, RandintOpMaker);
REGISTER_OP_KERNELS(randint, RandintKernel, kIndexTypes);

class BernoulliOpMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kWideFloatTypes);
    AddInput("X", "The chance of each 1, from 0 to 1.").OfType("T");
    AddOutput("Out", "Zeros and ones.").OfType("T");
    DeclareSeed(this);
    AddSample({{"X", {4, 5}, {0.25}}});
    AddComment("Tosses a coin for each element.");
  }
};

template <typename T>
class BernoulliKernel : public OpKernel<T> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    const uint64_t seed = KeyOfRun(ctx.Attr<int64_t>("seed"));
    const T* chances = ctx.Input("X")->data<T>();
    T* out = ctx.Output("Out")->data<T>();
    for (int64_t i = 0, count = ctx.Output("Out")->numel(); i < count; ++i) {
      OARLOCK_ENFORCE(
          chances[i] >= 0 && chances[i] <= 1,
          errors::OutOfRange("the chance %s is not from 0 to 1", chances[i]));
      out[i] = kernels::UniformPair(seed, i)[0] < chances[i] ? 1 : 0;
    }
  }
};

REGISTER_OP_WITHOUT_GRADIENT(bernoulli, UnchangedShapeOp, BernoulliOpMaker);
REGISTER_OP_KERNELS(bernoulli, BernoulliKernel, kWideFloatTypes);

class MultinomialOpMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kWideFloatTypes);
    AddInput("X", "Rows of weights, one for each class.").OfType("T");
    AddOutput("Out", "The classes drawn for each row.").OfType(kTypes<int64_t>);
    AddAttr<int>("num_samples", "How many to draw.")
        .SetDefault(1)
        .GreaterThan(0);
    AddAttr<bool>("replacement", "Whether a class can be drawn again.")
        .SetDefault(false);
    DeclareSeed(this);
    AddSample({{"X", {4, 5}, {1, 2}}});
    AddComment("Draws classes in proportion to their weights.");
  }
};

class MultinomialOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    DDim out = ctx->GetInputDim("X");
    out[out.Axis(-1)] = ctx->Attr<int>("num_samples");
    ctx->SetOutputDim("Out", out);
  }
};

template <typename T>
class MultinomialKernel : public OpKernel<T> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    const uint64_t seed = KeyOfRun(ctx.Attr<int64_t>("seed"));
    const Tensor& x = *ctx.Input("X");
    Tensor& out = *ctx.Output("Out");
    const int64_t classes = x.dims()[x.dims().Axis(-1)];
    const int samples = ctx.Attr<int>("num_samples");
    const bool replaces = ctx.Attr<bool>("replacement");
    std::vector<double> weights;
    std::vector<double> totals(classes);
    for (int64_t i = 0; i < out.numel(); ++i) {
      if (i % samples == 0) {
        const T* row = x.data<T>() + (i / samples * classes);
        weights.assign(row, row + classes);
      }
      if (i % samples == 0 || !replaces) {
        std::partial_sum(weights.begin(), weights.end(), totals.begin());
        OARLOCK_ENFORCE(
            classes > 0 && std::isnormal(totals.back()) &&
                std::ranges::min(weights) >= 0,
            errors::InvalidArgument("weights must be finite and not negative, "
                                    "and enough must be positive"));
      }
      const double point =
          std::min(kernels::UniformPair(seed, i)[0] * totals.back(),
                   std::nextafter(totals.back(), 0));
      const int64_t drawn =
          std::ranges::upper_bound(totals, point) - totals.begin();
      out.data<int64_t>()[i] = drawn;
      weights[drawn] = 0;
    }
  }
};

REGISTER_OP_WITHOUT_GRADIENT(multinomial, MultinomialOp, MultinomialOpMaker);
REGISTER_OP_KERNELS(multinomial, MultinomialKernel, kWideFloatTypes);

}  // namespace
}  // namespace oarlock
