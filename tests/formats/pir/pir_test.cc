// The programs here are spelled out by hand. tests/peers has Paddle's own.

#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "oarlock/autodiff/eager.h"
#include "oarlock/framework/op_registry.h"
#include "tests/support/files.h"
#include "tests/support/programs.h"

namespace oarlock {
namespace {

using Texts = std::vector<std::string>;

std::string List(const Texts& items) {
  return "[" + absl::StrJoin(items, ",") + "]";
}

std::string PirAttr(const std::string& name, const std::string& tag,
                    const std::string& value) {
  return absl::StrCat(R"({"N":")", name, R"(","AT":{"#":")", tag, R"(",)",
                      value, "}}");
}

std::string Name(const std::string& name) {
  return PirAttr("name", "0.a_str", R"("D":")" + name + '"');
}

std::string Result(int id, const char* dtype = "f32", const DDim& dims = {1}) {
  return absl::StrCat(R"({"%":)", id,
                      R"(,"TT":{"#":"0.t_dtensor","D":[{"#":"0.t_)", dtype,
                      R"("},)", dims.ToString(), R"(,"NCHW",[],0]}})");
}

std::string PirOp(const std::string& type, const std::vector<int>& operands,
                  const Texts& results, const Texts& attrs = {},
                  const std::string& more = "") {
  Texts ids;
  for (const int id : operands) {
    ids.push_back(absl::StrCat(R"({"%":)", id, "}"));
  }
  return absl::StrCat(R"({"#":")", type, R"(","I":)", List(ids), R"(,"O":)",
                      List(results), R"(,"A":)", List(attrs), more, "}");
}

std::string Region(const Texts& ops, const Texts& arguments = {}) {
  return absl::StrCat(R"({"blocks":[{"args":)", List(arguments), R"(,"ops":)",
                      List(ops), "}]}");
}

std::string PirFetch(int id) {
  return PirOp("1.fetch", {id}, {Result(99)},
               {Name("out"), PirAttr("col", "0.a_i32", R"("D":0)")});
}

const std::string kInput = PirOp("1.data", {}, {Result(1)}, {Name("x")});
const std::string kParameter =
    R"({"#":"p","A":[0,1,1,"w"],"O":)" + Result(2) + "}";

class Pir : public testing::Test {
 protected:
  Program Load(const Texts& ops, int version = 1) const {
    scratch.Write("config.json", "{}");
    scratch.Write(
        "m.json",
        absl::StrCat(R"({"base_code":{"magic":"pir","version":)", version,
                     R"(},"program":{"regions":[)", Region(ops), "]}}"));
    return LoadProgram(scratch.path());
  }

  void SaveWeights(const std::string& constants) const {
    const ScratchFolder other;
    Save(ParseProgram(constants), other / "m.pdmodel");
    scratch.Write("m.pdiparams", ReadFile(other / "m.pdiparams"));
  }

  static float RunOn(const Program& program, float x) {
    return Executor().Run(program, {{"x", Floats({x})}})[0].at(0).To<float>();
  }

  ScratchFolder scratch;
};

TEST_F(Pir, ReadsVersionsUpToTheNewest) {
  const Texts ops = {kInput, PirOp("1.relu", {1}, {Result(2)}), PirFetch(2)};
  for (const int version : {1, 2, 3, 4}) {
    EXPECT_EQ(RunOn(Load(ops, version), -3), 0);
  }
  EXPECT_THAT([&] { Load(ops, 5); },
              ThrowsError("version 5", "newest known here is 4"));
}

TEST_F(Pir, AnInPlaceOperatorChangesItsOperand) {
  EXPECT_EQ(
      RunOn(Load({kInput, PirOp("1.relu_", {1}, {Result(2)}), PirFetch(1)}),
            -3),
      0);
}

TEST_F(Pir, ABranchCanChangeAValueAroundIt) {
  const std::string branches =
      R"(,"regions":)" + List({Region({PirOp("1.relu_", {1}, {Result(4)}),
                                       PirOp("2.yield", {4}, {})}),
                               Region({PirOp("2.yield", {1}, {})})});
  Texts ops = {kInput, PirOp("1.data", {}, {Result(2, "bool")}, {Name("c")}),
               PirOp("1.if", {2}, {Result(3)}, {}, branches), PirFetch(1)};
  for (const bool taken : {false, true}) {
    const Scope feeds = {{"x", Floats({-3})},
                         {"c", Tensor::FromVector<bool>({1}, {taken})}};
    EXPECT_THAT(Executor().Run(Load(ops), feeds)[0].ToVector<float>(),
                ElementsAre(taken ? 0 : -3));
  }
}

TEST_F(Pir, ADetachedValueAndItsSourceSeeEachOthersWrites) {
  const std::string detach = PirOp("1.share_data_", {1}, {Result(2)});
  for (const int written : {1, 2}) {
    const std::string write = PirOp("1.relu_", {written}, {Result(3)});
    const std::string fetch = PirFetch(3 - written);
    EXPECT_EQ(RunOn(Load({kInput, detach, write, fetch}), -3), 0);

    const std::string branches =
        R"(,"regions":)" + List({Region({PirOp("2.yield", {}, {})}),
                                 Region({write, PirOp("2.yield", {}, {})})});
    const Program program =
        Load({kInput, detach, PirOp("1.isnan", {1}, {Result(4, "bool")}),
              PirOp("1.if", {4}, {}, {}, branches), fetch});
    EXPECT_EQ(RunOn(program, -3), 0);
  }
}

TEST_F(Pir, ADetachedValueSeesAWriteToALoopsArgument) {
  const std::string argument =
      R"({"#":-1,"TT":{"#":"0.t_dtensor","D":[{"#":"0.t_f32"},[1],"NCHW",[],0]}})";
  for (const int written : {1, 2}) {
    for (const bool in_place : {false, true}) {
      // It makes one pass.
      const std::string body =
          Region({PirOp(in_place ? "1.relu_" : "1.relu", {-1}, {Result(4)}),
                  PirOp("1.isnan", {4}, {Result(5, "bool")}),
                  PirOp("2.yield", {5, 4}, {})},
                 {argument});
      const Program program =
          Load({kInput, PirOp("1.share_data_", {1}, {Result(2)}),
                PirOp("1.isfinite", {1}, {Result(3, "bool")}),
                PirOp("1.while", {3, written}, {Result(6)}, {},
                      R"(,"regions":)" + List({body})),
                PirFetch(3 - written)});
      EXPECT_EQ(RunOn(program, -3), in_place ? 0 : -3);
    }
  }
}

TEST_F(Pir, FrozenParametersCountOnlyBesideTrainableOnes) {
  const auto frozen = [&](const char* flags_of_v) {
    const auto parameter = [](const char* name, int id, const char* flags) {
      return absl::StrCat(R"({"#":"p","A":[0,1,1,")", name, R"("],"OA":)",
                          flags, R"(,"O":)", Result(id), "}");
    };
    const Program program =
        Load({parameter("v", 1, flags_of_v), parameter("w", 2, "[1,1,0]"),
              PirOp("1.add", {1, 2}, {Result(3)}), PirFetch(3)});
    Texts names;
    for (const VarDesc& var : program.main().vars) {
      if (var.stop_gradient) names.push_back(var.name);
    }
    return names;
  };
  EXPECT_THAT(frozen("[1,0,1]"), ElementsAre("w"));
  EXPECT_THAT(frozen("[1,1,0]"), ElementsAre());
}

TEST_F(Pir, AnOperatorOfHalvesRoundsOnce) {
  using Inputs = std::vector<std::pair<DDim, float>>;
  const auto run = [&](const char* type, const Inputs& inputs,
                       const Texts& attrs = {}) {
    Texts ops;
    std::vector<int> ids;
    Scope feeds;
    for (const auto& [dims, value] : inputs) {
      ids.push_back(static_cast<int>(ids.size()) + 1);
      const std::string name = absl::StrCat("x", ids.back());
      ops.push_back(
          PirOp("1.data", {}, {Result(ids.back(), "f16", dims)}, {Name(name)}));
      feeds.Var(name) = Tensor::FromVector<float16>(dims, {float16(value)});
    }
    ops.push_back(PirOp(type, ids, {Result(9, "f16", inputs[0].first)}, attrs));
    ops.push_back(PirFetch(9));
    return Executor().Run(Load(ops), feeds)[0].at(0).To<float>();
  };
  // 33 * 63 is 2079, which float16 would round to 2080.
  const DDim matrix = {1, 1};
  for (const DDim& bias : {DDim{1}, matrix}) {
    EXPECT_EQ(run("1.linear_v2", {{matrix, 33}, {matrix, 63}, {bias, -2048}}),
              31);
  }
  const DDim batch = {1, 1, 1};
  EXPECT_EQ(run("1.baddbmm", {{batch, -2048}, {batch, 33}, {batch, 63}},
                {PirAttr("alpha", "0.a_f32", R"("D":1.0)"),
                 PirAttr("beta", "0.a_f32", R"("D":1.0)")}),
            31);
  // The quotient is 1364.67, which float16 would round to 1365.
  EXPECT_EQ(run("1.trunc_divide", {{matrix, 4094}, {matrix, 3}}), 1364);
}

TEST_F(Pir, ReadsFillValuesAsExportersMeanThem) {
  const auto fill = [&](const char* dtype, const char* value) {
    const Texts attrs = {
        PirAttr("shape", "1.a_intarray", R"("D":[1])"),
        PirAttr("value", "0.a_f64", value),
        PirAttr("dtype", "1.a_dtype", absl::StrCat(R"("D":")", dtype, "\""))};
    return Executor()
        .Run(Load({PirOp("1.full", {}, {Result(1)}, attrs), PirFetch(1)}))[0]
        .at(0)
        .ToString();
  };
  EXPECT_EQ(fill("float32", R"("VD":"-INF")"), "-inf");
  EXPECT_EQ(fill("float16", R"("D":-1e9)"), "-inf");
  EXPECT_EQ(fill("int64", R"("D":9.223372036854776e18)"),
            "9223372036854775807");
}

TEST_F(Pir, NamesAllThatItLacks) {
  EXPECT_THAT(
      [&] {
        Load({kInput, PirOp("1.warp", {1}, {Result(2)}),
              PirOp("1.relu", {2}, {Result(3)},
                    {PirAttr("mode", "0.a_i32", R"("D":7)")}),
              PirOp("3.weft", {3}, {Result(4)}), PirFetch(4)});
      },
      ThrowsError("not supported: warp, weft", "relu: no attribute 'mode'",
                  "new-op"));
}

TEST_F(Pir, NamesWhatIsWrongWithTheWeights) {
  const Texts ops = {kInput, kParameter, PirOp("1.add", {1, 2}, {Result(3)}),
                     PirFetch(3)};
  EXPECT_THAT(ToText(Load(ops)), HasSubstr("param w: float32[1]"));
  SaveWeights("const w: float32[1] = [5]");
  EXPECT_EQ(RunOn(Load(ops), 2), 7);
  for (const char* other :
       {"const w: float32[2] = [5, 6]",
        "const v: float32[1] = [5]\nconst w: float32[1] = [5]"}) {
    SaveWeights(other);
    EXPECT_THAT([&] { Load(ops); },
                ThrowsError("m.pdiparams", "not this program's weights"));
  }
  scratch.Write("m.pdiparams", "version https://git-lfs.github.com/spec/v1\n");
  EXPECT_THAT([&] { Load(ops); },
              ThrowsError("m.pdiparams", "Git LFS pointer"));
}

TEST_F(Pir, TakesWeightsAsQuantizationToolsStoreThem) {
  const Texts ops = {kParameter, PirFetch(2)};
  for (const char* stored :
       {"const w: float32[] = 5", "const w: float32[1, 1] = [[5]]"}) {
    SaveWeights(stored);
    EXPECT_THAT(ToText(Load(ops)), HasSubstr("float32[1] = [5.0]"));
  }
  SaveWeights("const w: int8[1] = [5]");
  EXPECT_THAT(ToText(Load(ops)), HasSubstr("int8[1] = [5]"));
}

class EagerSquareMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kTypes<int64_t>);
    AddInput("X", "One number.").OfType("T");
    AddOutput("Out", "Its square.").OfType("T");
    AddComment("Squares X by an eager call.");
  }
};

class EagerSquareOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    ctx->SetOutputDim("Out", {1});
  }
};

template <typename T>
class EagerSquareKernel : public OpKernel<T> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    const Expr x(*ctx.Input("X"));
    *ctx.Output("Out")->data<T>() = *eager::Value(x * x).data<T>();
  }
};

REGISTER_OPERATOR(eager_square, EagerSquareOp, EagerSquareMaker);
REGISTER_OP_KERNELS(eager_square, EagerSquareKernel, kTypes<int64_t>);

TEST_F(Pir, AKernelThatIsFoldedCanMakeEagerCalls) {
  SaveWeights("const w: int64[1] = [5]");
  const Program program =
      Load({R"({"#":"p","A":[0,1,1,"w"],"O":)" + Result(2, "i64") + "}",
            PirOp("1.eager_square", {2}, {Result(3, "i64")}), PirFetch(3)});
  EXPECT_THAT(program.main().ops, testing::IsEmpty());
  EXPECT_THAT(Executor().Run(program, {})[0].ToVector<int64_t>(),
              ElementsAre(25));
}

TEST_F(Pir, RefusesOtherJson) {
  const auto load = [&](const std::string& text) {
    return ErrorOf([&] { LoadProgram(scratch.Write("m.json", text)); });
  };
  EXPECT_THAT(load("{}"), HasSubstr("no Paddle program"));
  EXPECT_THAT(load(R"({"base_code":{"version":1},"pro)"),
              HasSubstr("truncated"));
  EXPECT_THAT(load(std::string(100000, '[')), HasSubstr("nests more than"));
}

}  // namespace
}  // namespace oarlock
