// Operators written as they would be in Paddle Fluid.

#include <algorithm>

#include "oarlock/framework/fluid.h"
#include "tests/support/programs.h"

namespace oarlock::operators {
namespace {

class RowCountOp : public framework::OperatorWithKernel {
 public:
  using framework::OperatorWithKernel::OperatorWithKernel;

  void InferShape(framework::InferShapeContext* ctx) const override {
    OP_INOUT_CHECK(ctx->HasInput("X"), "Input", "X", "fluid_row_count");
    OP_INOUT_CHECK(ctx->HasOutput("Out"), "Output", "Out", "fluid_row_count");
    auto dims = ctx->GetInputDim("X");
    PADDLE_ENFORCE_EQ(
        dims.size(), 2,
        platform::errors::InvalidArgument("X has rank %d.", dims.size()));
    ctx->SetOutputDim(
        "Out", framework::make_ddim({dims[0], ctx->Attrs().Get<int>("width")}));
    ctx->ShareLoD("X", /*->*/ "Out");
  }

 protected:
  framework::OpKernelType GetExpectedKernelType(
      const framework::ExecutionContext& ctx) const override {
    framework::OpKernelType type =
        OperatorWithKernel::GetExpectedKernelType(ctx);
    if (ctx.Attr<int>("dtype") >= 0) {
      type.data_type_ =
          static_cast<framework::proto::VarType::Type>(ctx.Attr<int>("dtype"));
    }
    return type;
  }

  framework::OpKernelType GetKernelTypeForVar(
      const std::string& /*var_name*/, const framework::Tensor& tensor,
      const framework::OpKernelType& expected) const override {
    return {expected.data_type_, expected.place_, tensor.layout()};
  }
};

class RowCountOpMaker : public framework::OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddInput("X", "(Tensor) A matrix.");
    AddOutput("Out", "(Tensor) Its number of rows, repeated.");
    AddAttr<int>("width", "Columns of Out.").SetDefault(1).GreaterThan(0);
    AddAttr<int>("dtype", "Of Out.").SetDefault(-1);
    AddComment(R"DOC(
Counts rows.
)DOC");
  }
};

class RowCountVarTypeInference : public framework::VarTypeInference {
 public:
  void operator()(framework::InferVarTypeContext* ctx) const override {
    const int code = BOOST_GET_CONST(int, ctx->GetAttr("dtype"));
    ctx->SetOutputDataType(
        "Out", code < 0 ? ctx->GetInputDataType("X")
                        : static_cast<framework::proto::VarType::Type>(code));
  }
};

template <typename DeviceContext, typename T>
class RowCountKernel : public framework::OpKernel<T> {
 public:
  void Compute(const framework::ExecutionContext& context) const override {
    auto* out = context.Output<framework::LoDTensor>("Out");
    T* data = out->mutable_data<T>(context.GetPlace());
    const auto& device = context.template device_context<DeviceContext>();
    PADDLE_ENFORCE_EQ(platform::is_cpu_place(device.GetPlace()), true,
                      platform::errors::Unimplemented("CPU only."));
    std::fill_n(
        data, out->numel(),
        static_cast<T>(context.Input<framework::Tensor>("X")->dims()[0]));
  }
};

// Leaves its size to the kernel.
class PositivesOp : public framework::OperatorWithKernel {
 public:
  void InferShape(framework::InferShapeContext* ctx) const override {
    ctx->SetOutputDim("Out", {-1});
  }
};

class PositivesOpMaker : public framework::OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddInput("X", "(Tensor) Anything.");
    AddOutput("Out", "(Tensor) Its positive elements.");
  }
};

class PositivesKernel : public framework::OpKernel<float> {
 public:
  void Compute(const framework::ExecutionContext& context) const override {
    std::vector<float> kept =
        context.Input<framework::Tensor>("X")->ToVector<float>();
    std::erase_if(kept, [](float x) { return x <= 0; });
    auto* out = context.Output<framework::Tensor>("Out");
    out->Resize(framework::make_ddim({kept.size()}));
    std::ranges::copy(kept, out->mutable_data<float>(context.GetPlace()));
  }
};

}  // namespace
}  // namespace oarlock::operators

namespace ops = oarlock::operators;
REGISTER_OPERATOR(
    fluid_row_count, ops::RowCountVarTypeInference, ops::RowCountOpMaker,
    oarlock::framework::EmptyGradOpMaker<oarlock::framework::OpDesc>,
    ops::RowCountOp,
    oarlock::framework::EmptyGradOpMaker<oarlock::imperative::OpBase>);
REGISTER_OP_CPU_KERNEL(
    fluid_row_count,
    ops::RowCountKernel<oarlock::platform::CPUDeviceContext, float>,
    ops::RowCountKernel<oarlock::platform::CPUDeviceContext, int64_t>);
REGISTER_OP_VERSION(fluid_row_count)
    .AddCheckpoint("Added width.",
                   oarlock::framework::compatible::OpVersionDesc()
                       .NewAttr("width", "It used to be 2.", 2)
                       .DeleteAttr("old", "It did nothing."));

REGISTER_OP_CPU_KERNEL(fluid_positives, ops::PositivesKernel);
REGISTER_OP_WITHOUT_GRADIENT(fluid_positives, ops::PositivesOp,
                             ops::PositivesOpMaker);

REGISTER_OPERATOR(fluid_misshapen, oarlock::UnchangedShapeOp,
                  ops::PositivesOpMaker);
REGISTER_OP_CPU_KERNEL(fluid_misshapen, ops::PositivesKernel);

namespace oarlock {
namespace {

TEST(FluidPort, InfersCarriesNamesAndRuns) {
  const CompiledProgram program = Compile(R"(
      input x: float32[batch, 1]
      same = fluid_row_count(X=x)
      wide = fluid_row_count(X=x, width=2, dtype=3)
      output same, wide)");
  EXPECT_EQ(program.outputs()[1].dims.ToString(), "[batch, 2]");
  Tensor x = Floats({0, 0}).Resize({2, 1});
  x.set_lod({{0, 1, 2}});
  const auto outputs = program.Run({{"x", x}});
  EXPECT_THAT(outputs[0].ToVector<float>(), ElementsAre(2, 2));
  EXPECT_THAT(outputs[1].ToVector<int64_t>(), ElementsAre(2, 2, 2, 2));
  EXPECT_EQ(outputs[1].lod(), x.lod());
}

TEST(FluidPort, AMissingKernelListsTheOthers) {
  EXPECT_THAT(
      ErrorOf([] {
        Compile("input x: bool[1, 1]\ny = fluid_row_count(X=x)\noutput y");
      }),
      AllOf(HasSubstr(":2:"),
            HasSubstr("fluid_row_count: no kernel for cpu/bool; it has "
                      "cpu/float32, cpu/int64")));
}

TEST(FluidPort, CheckpointsApplyToOlderProgramsOnly) {
  OpDesc old = {.type = "fluid_row_count", .attrs = {{"old", 1}}};
  UpgradeOp(0, &old);
  EXPECT_EQ(old.attrs, (AttributeMap{{"width", 2}}));
  OpDesc current = {.type = "fluid_row_count"};
  UpgradeOp(1, &current);
  EXPECT_TRUE(current.attrs.empty());
  EXPECT_THAT(ErrorOf([&] { UpgradeOp(2, &current); }),
              HasSubstr("version 2 of operator fluid_row_count"));
}

TEST(FluidPort, KernelsMaySizeWhatInferenceLeavesOpen) {
  Runner runner(Compile(R"(
      input x: float32[n]
      doubled = elementwise_add(X=x, Y=x)
      kept = fluid_positives(X=doubled)
      squares = elementwise_mul(X=kept, Y=kept)
      sum = elementwise_add(X=squares, Y=kept)
      again = elementwise_add(X=doubled, Y=x)
      output kept, sum, again)"));
  std::vector<Tensor> outputs;
  runner.Run({{"x", Floats({1, -1, -2})}}, &outputs);
  EXPECT_THAT(outputs[1].ToVector<float>(), ElementsAre(6));
  runner.Run({{"x", Floats({1, 2, 3})}}, &outputs);
  EXPECT_THAT(outputs[0].ToVector<float>(), ElementsAre(2, 4, 6));
  EXPECT_THAT(outputs[1].ToVector<float>(), ElementsAre(6, 20, 42));
  EXPECT_THAT(outputs[2].ToVector<float>(), ElementsAre(3, 6, 9));
  runner.Run({{"x", Floats({-1, -1, -1})}}, &outputs);
  EXPECT_EQ(outputs[1].dims(), DDim{0});
}

class ShareOpMaker : public framework::OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddInput("X", "");
    AddOutput("Out", "");
    AddAttr<bool>("late", "").SetDefault(false);
    AddAttr<bool>("use_mkldnn", "").SetDefault(false).AsExtra();
    AddAttr<int>("dtype", "").SetDefault(-1);
  }
};

class ShareOp : public framework::OperatorWithKernel {
 public:
  void InferShape(framework::InferShapeContext* ctx) const override {
    PADDLE_ENFORCE_EQ(ctx->Inputs("X").size(), 1,
                      platform::errors::Fatal("no X"));
    if (!ctx->Attrs().Get<bool>("late")) ctx->ShareDim("X", "Out");
  }

  framework::OpKernelType GetExpectedKernelType(
      const framework::ExecutionContext& ctx) const override {
    return {IndicateVarDataType(ctx, "X"), ctx.GetPlace(),
            DataLayout::kAnyLayout,
            ctx.Attr<bool>("use_mkldnn") ? LibraryType::kMKLDNN
                                         : LibraryType::kPlain};
  }
};

class ShareVarTypeInference : public framework::VarTypeInference {
 public:
  void operator()(framework::InferVarTypeContext* ctx) const override {
    auto dtype = static_cast<framework::proto::VarType::Type>(
        BOOST_GET_CONST(int, ctx->GetAttr("dtype")));
    ctx->SetOutputType("Out", framework::proto::VarType::LOD_TENSOR);
    ctx->SetOutputDataType("Out",
                           dtype < 0 ? ctx->GetInputDataType("X") : dtype);
  }
};

template <typename T, LibraryType kUsed = LibraryType::kPlain>
class ShareKernel : public framework::OpKernel<T> {
 public:
  static constexpr LibraryType kLibrary = kUsed;

  void Compute(const framework::ExecutionContext& ctx) const override {
    ctx.Output<Tensor>("Out")->ShareDataWith(*ctx.Input<Tensor>("X"));
  }
};

REGISTER_OPERATOR(fluid_share, ShareOp, ShareOpMaker, ShareVarTypeInference)
REGISTER_OP_CPU_KERNEL(fluid_share, ShareKernel<float>, ShareKernel<double>,
                       ShareKernel<double, LibraryType::kMKLDNN>)

TEST(FluidPort, ASharedOutputOutlivesItsInput) {
  for (const std::string late : {"false", "true"}) {
    Runner runner(Compile(R"(
        input x: float32[2]
        a = scale(X=x)
        shared = fluid_share(X=a, late=)" +
                          late + R"()
        b = scale(X=x, scale=100)
        sum = elementwise_add(X=shared, Y=b)
        fed = fluid_share(X=x, late=)" +
                          late + R"()
        output sum, fed)"));
    std::vector<Tensor> outputs;
    for (const float value : {1, 2}) {
      const Tensor x = Floats({value, 0});
      runner.Run({{"x", x}}, &outputs);
      EXPECT_THAT(outputs[0].ToVector<float>(), ElementsAre(101 * value, 0));
      EXPECT_NE(outputs[1].raw_data(), x.raw_data());
    }
  }
}

TEST(FluidPort, AMissingLibraryFallsBackToThePlainKernel) {
  EXPECT_THAT(
      StepsOf(Compile(R"(
      input x: float32[2]
      input y: float64[2]
      a = fluid_share(X=x, use_mkldnn=true)
      b = fluid_share(X=y, use_mkldnn=true)
      c = fluid_share(X=y)
      output a, b, c)")),
      ElementsAre("fluid_share cpu/float32", "fluid_share cpu/float64/mkldnn",
                  "fluid_share cpu/float64"));
}

TEST(FluidPort, KernelsMayNotContradictInference) {
  const auto program =
      Compile("input x: float32[2]\ny = fluid_misshapen(X=x)\noutput y");
  EXPECT_THAT(ErrorOf([&] { program.Run({{"x", Floats({1, -1})}}); }),
              HasSubstr("output Out of float32[2] into float32[1]"));
}

}  // namespace
}  // namespace oarlock
