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

TEST(FluidPort, KernelsMayNotContradictInference) {
  const auto program =
      Compile("input x: float32[2]\ny = fluid_misshapen(X=x)\noutput y");
  EXPECT_THAT(ErrorOf([&] { program.Run({{"x", Floats({1, -1})}}); }),
              HasSubstr("resized an output from [2] to [1]"));
}

}  // namespace
}  // namespace oarlock
