#include <string>

#include "oarlock/framework/plugin.h"
#include "oarlock/framework/registry/registry.h"
#include "tests/support/command.h"
#include "tests/support/programs.h"

namespace oarlock {
namespace {

class Plugins : public CommandTest {
 protected:
  Plugins() {
    folder.Write("p.oar", R"(
        const x: float32[2] = [-1, 2]
        y = relu(X=x)
        z = shift(X=y, by=0.1)
        output z)");
  }

  const std::string sound = WithPlugin("sound");
};

TEST_F(Plugins, AddOperatorsToEveryCommand) {
  EXPECT_THAT(Refusal("run p.oar"), HasSubstr("unknown operator 'shift'"));
  EXPECT_THAT(Output("run p.oar" + sound), HasSubstr("[0.1, 2.1]"));
  EXPECT_THAT(Output(sound + " run p.oar"), HasSubstr("[0.1, 2.1]"));
  EXPECT_THAT(Output("inspect p.oar" + sound), HasSubstr("z: float32[2]"));
  EXPECT_THAT(Output("ops shift" + sound), HasSubstr("X + by."));
  EXPECT_THAT(Output("bench p.oar --runs 1" + sound), HasSubstr("median"));
  EXPECT_THAT(Refusal("new-op shift d" + sound), HasSubstr("already"));
}

TEST_F(Plugins, AreFoundByABareNameAndLoadOnce) {
  folder.Write("a.so", ReadFile(PluginPath("sound")));
  EXPECT_THAT(Output("ops shift --plugin a.so --plugin ./a.so"),
              HasSubstr("shift"));
}

TEST_F(Plugins, AddADtypeToAnOperator) {
  folder.Write("i.oar", "const x: int32[2] = [-1, 2]\ny = relu(X=x)\noutput y");
  EXPECT_THAT(Refusal("run i.oar"), HasSubstr("int32"));
  EXPECT_THAT(Output("run i.oar" + sound), HasSubstr("[0, 2]"));
}

TEST_F(Plugins, AddADeviceWithKernelsAndFallback) {
  EXPECT_THAT(Output("inspect p.oar --no-optimize --place mirror" + sound),
              HasSubstr("mirror/float32"));
  const Outcome outcome = Run("run p.oar --no-optimize --place mirror" + sound);
  EXPECT_THAT(outcome.out, HasSubstr("[0.1, 2.1]"));
  EXPECT_EQ(outcome.err,
            "oarlock: warning: these operators have no kernel for mirror:0 and "
            "fall back to the CPU: shift\n");
}

TEST_F(Plugins, AddAPass) {
  folder.Write("a.oar", "input x: float32[2]\ny = assign(X=x)\noutput y");
  EXPECT_THAT(Output("inspect a.oar --kernels" + sound),
              HasSubstr("# y = shift(x)"));
}

TEST_F(Plugins, OperatorsAreSavedWithTheirVersions) {
  Output("run p.oar -o expected" + sound);
  for (const std::string name : {"m.oar", "m.pdmodel"}) {
    Output("convert p.oar " + name + sound);
    Output("run -o actual " + name + sound);
    EXPECT_EQ(ReadFile(folder / "actual/output_0.npy"),
              ReadFile(folder / "expected/output_0.npy"));
    EXPECT_THAT(Refusal("run " + name), HasSubstr("shift"));
  }
  folder.Write(
      "old.oar",
      "versions shift=0\nconst x: float32[] = 1\ny = shift(X=x)\noutput y");
  EXPECT_THAT(Output("run old.oar" + sound), HasSubstr("11.0"));
}

TEST_F(Plugins, KeepTheirNamesakeClassesApart) {
  folder.Write("n.oar", R"(
      const x: float32[] = 0
      a = plus_one(X=x)
      b = plus_two(X=a)
      output b)");
  EXPECT_THAT(Output("run n.oar" + WithPlugin("namesake") +
                     WithPlugin("other_namesake")),
              HasSubstr("3.0"));
}

TEST_F(Plugins, ReplaceAnOperatorOnPurpose) {
  folder.Write("gelu.oar", R"(
      input x: float32[2]
      own = gelu(X=x)
      a = scale(X=x, scale=0.70710678)
      b = erf(X=a)
      c = scale(X=b, scale=0.5, bias=0.5)
      spelt = elementwise_mul(X=x, Y=c)
      output own, spelt)");
  WriteNpy(Floats({10, 20}), folder / "x.npy");
  EXPECT_THAT(Output("run gelu.oar -i x=x.npy" + WithPlugin("replacing")),
              AllOf(HasSubstr("[-10"), HasSubstr("[10")));
  EXPECT_THAT(
      Output("ops gelu" + WithPlugin("replacing")),
      AllOf(HasSubstr("Not Oarlock's."), testing::Not(HasSubstr("float64"))));
}

TEST_F(Plugins, HaveTheirReplacementOfAKernelRunWhereOursIsFused) {
  folder.Write("layer.oar", R"(
      input x: float32[1, 2]
      const w: float32[2, 1] = [0.3, 0.4]
      y = matmul_v2(X=x, Y=w)
      z = relu(X=y)
      output z)");
  WriteNpy(Tensor::FromVector<float>({1, 2}, {1, 2}), folder / "x.npy");
  EXPECT_THAT(Output("run layer.oar -i x=x.npy" + WithPlugin("replacing")),
              HasSubstr("[[7.0]]"));
}

TEST_F(Plugins, ReplaceAPassOnPurpose) {
  folder.Write("c.oar", "const x: float32[] = 1\ny = exp(X=x)\noutput y");
  EXPECT_THAT(Output("inspect --kernels c.oar"),
              testing::Not(HasSubstr("= exp(x)")));
  EXPECT_THAT(Output("inspect --kernels c.oar" + WithPlugin("replacing")),
              HasSubstr("= exp(x)"));
}

TEST_F(Plugins, HaveTheirElementwiseOperatorsFused) {
  folder.Write("chain.oar", R"(
      input x: float32[2]
      y = relu(X=x)
      z = shift(X=y, by=0.1)
      output z)");
  WriteNpy(Floats({-1, 2}), folder / "x.npy");
  EXPECT_THAT(Output("inspect --kernels chain.oar" + sound),
              HasSubstr("elementwise_chain"));
  EXPECT_THAT(Output("run chain.oar -i x=x.npy" + sound),
              HasSubstr("[0.1, 2.1]"));
}

TEST_F(Plugins, ThatClashWithEachOtherAreRefused) {
  EXPECT_THAT(
      Refusal("ops" + sound + WithPlugin("faulty")),
      AllOf(HasSubstr("libfaulty_plugin.so"),
            HasSubstr("device mirror is registered twice"),
            HasSubstr("sound_plugin.cc:"), HasSubstr("faulty_plugin.cc:")));
}

TEST(LoadOpLibrary, AClashLeavesTheRegistryAsItWas) {
  const auto before = AllOps();
  for (int attempt = 0; attempt < 2; ++attempt) {
    EXPECT_THAT(
        [] { LoadOpLibrary(PluginPath("clashing")); },
        ThrowsError("libclashing_plugin.so", "sigmoid", "registered twice"));
  }
  EXPECT_EQ(AllOps(), before);
  EXPECT_THAT(Compile("const x: float32[] = 0\ny = sigmoid(X=x)\noutput y")
                  .Run()[0]
                  .ToVector<float>(),
              ElementsAre(0.5));

  // It came in with the one that was refused, and is sound by itself.
  LoadOpLibrary(PluginPath("linked"));
  EXPECT_TRUE(HasOp("plus_one"));
  EXPECT_FALSE(HasOp("before_the_clash"));
}

TEST(LoadOpLibrary, ARebuiltPluginTakesTheOldOnesPlace) {
  const ScratchFolder folder;
  const auto install = [&](const char* name) {
    std::filesystem::remove(folder / "op.so");
    LoadOpLibrary(folder.Write("op.so", ReadFile(PluginPath(name))));
  };
  const auto compile = [] {
    return Compile("const x: float32[] = 0\ny = edited(X=x)\noutput y");
  };
  const auto result = [](const CompiledProgram& program) {
    return program.Run()[0].ToVector<float>()[0];
  };
  install("first_build");
  const CompiledProgram earlier = compile();
  EXPECT_TRUE(HasOp("dropped_later"));

  install("second_build");
  LoadOpLibrary(folder / "op.so");
  EXPECT_EQ(result(compile()), 2);
  EXPECT_EQ(result(earlier), 1);
  EXPECT_FALSE(HasOp("dropped_later"));

  EXPECT_THAT([&] { install("clashing"); }, ThrowsError("registered twice"));
  EXPECT_EQ(result(compile()), 2);
  install("first_build");
  EXPECT_EQ(result(compile()), 1);
}

TEST(LoadOpLibrary, RefusesAnotherVersionBeforeRunningIt) {
  EXPECT_THAT(
      [] { LoadOpLibrary(PluginPath("future")); },
      ThrowsError("libfuture_plugin.so", "built for Oarlock 98.76", "rebuild"));
}

TEST(LoadOpLibrary, RefusesAnotherStandardLibrary) {
  EXPECT_THAT([] { LoadOpLibrary(PluginPath("old_abi")); },
              ThrowsError("with _GLIBCXX_USE_CXX11_ABI=0"));
}

TEST(LoadOpLibrary, SpellsOutAMissingSymbol) {
  EXPECT_THAT(
      [] { LoadOpLibrary(PluginPath("incomplete")); },
      ThrowsError("vendor::Rewrite(oarlock::Program*, oarlock::Place)"));
}

TEST(LoadOpLibrary, RefusesWhatIsNoPlugin) {
  const ScratchFolder folder;
  const std::string whole = ReadFile(PluginPath("sound"));
  const std::pair<std::string, const char*> cases[] = {
      {PluginPath("idle"), "not an Oarlock plugin"},
      {folder / "missing.so", "No such file"},
      {folder.path(), "a folder"},
      {folder.Write("empty.so", ""), "not a shared library"},
      {folder.Write("source.so", "int main() {}"), "not a shared library"},
      {folder.Write("header.so", whole.substr(0, 20)), "truncated"},
      {folder.Write("start.so", whole.substr(0, 10000)), "truncated"}};
  for (const auto& bad : cases) {
    EXPECT_THAT([&] { LoadOpLibrary(bad.first); },
                ThrowsError(bad.first, bad.second));
  }
}

}  // namespace
}  // namespace oarlock
