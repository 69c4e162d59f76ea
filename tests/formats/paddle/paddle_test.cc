// The files here are spelled out from the field numbers of Paddle's
// framework.proto, so that they owe nothing to our writer.

#include <cmath>
#include <string>
#include <vector>

#include "tests/support/files.h"
#include "tests/support/programs.h"

namespace oarlock {
namespace {

std::string Varint(uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes + static_cast<char>(value);
}
std::string Field(int number, int64_t value) {
  return Varint(number << 3) + Varint(value);
}
std::string Field(int number, const std::string& bytes) {
  return Varint(number << 3 | 2) + Varint(bytes.size()) + bytes;
}

std::string TensorDesc(int dtype, const std::vector<int64_t>& dims) {
  std::string desc = Field(1, dtype);
  for (const int64_t dim : dims) desc += Field(2, dim);
  return desc;
}
std::string Var(const std::string& name, int dtype,
                const std::vector<int64_t>& dims, bool persistable = false) {
  const std::string type =
      Field(1, 7) + Field(3, Field(1, TensorDesc(dtype, dims)));
  return Field(3, Field(1, name) + Field(2, type) + Field(3, persistable));
}

std::string In(const std::string& slot, const std::string& var) {
  return Field(1, Field(1, slot) + Field(2, var));
}
std::string Out(const std::string& var) {
  return Field(2, Field(1, "Out") + Field(2, var));
}
std::string Attr(const std::string& name, int type, const std::string& value) {
  return Field(4, Field(1, name) + Field(2, type) + value);
}
std::string Int(const std::string& name, int value) {
  return Attr(name, 0, Field(3, value));
}
std::string Float(const std::string& name, float value) {
  return Attr(name, 1, Varint(4 << 3 | 5) + Bytes({value}));
}
std::string Op(const std::string& type, const std::string& parts) {
  return Field(4, parts + Field(3, type));
}
std::string Feed(const std::string& var, int column) {
  return Op("feed", In("X", "feed") + Out(var) + Int("col", column));
}
std::string Fetch(const std::string& var, int column = 0) {
  return Op("fetch", In("X", var) + Out("fetch") + Int("col", column));
}

std::string Block(const std::string& parts) {
  return Field(1, Field(1, 0) + Field(2, -1) + parts);
}
std::string OpVersion(const std::string& type, int version) {
  return Field(5, Field(1, Field(1, type) + Field(2, Field(1, version))));
}

std::string Record(float value) {
  const std::string desc = TensorDesc(5, {1});
  return std::string(16, '\0') + Bytes({static_cast<int>(desc.size())}) + desc +
         Bytes({value});
}

// w2 - w10, where w10 comes first in a combined file.
std::string Difference() {
  return Block(
      Var("w2", 5, {1}, true) + Var("w10", 5, {1}, true) +
      Op("elementwise_sub", In("X", "w2") + In("Y", "w10") + Out("d")) +
      Fetch("d"));
}

class Paddle : public testing::Test {
 protected:
  Program Load(const std::string& bytes) const {
    return LoadProgram(folder.Write("m.pdmodel", bytes));
  }
  Scalar RunFolder() const {
    return Executor().Run(LoadProgram(folder.path()))[0].at(0);
  }
  Scalar Fill(int dtype, float value) const {
    Load(Block(Op("fill_constant",
                  Out("y") + Int("dtype", dtype) + Float("value", value)) +
               Fetch("y")));
    return RunFolder();
  }

  ScratchFolder folder;
};

TEST_F(Paddle, ReadsAFilePerParameter) {
  folder.Write("__model__", Difference());
  folder.Write("w2", Record(5));
  folder.Write("w10", Record(2));
  EXPECT_EQ(RunFolder(), Scalar(3.0));
}

TEST_F(Paddle, FrozenParametersCountOnlyBesideTrainableOnes) {
  const auto parameter = [](const std::string& name, bool is_frozen) {
    const std::string type =
        Field(1, 7) + Field(3, Field(1, TensorDesc(5, {1})));
    return Field(
        3, Field(1, name) + Field(2, type) + Field(3, 1) + Field(6, is_frozen));
  };
  for (const bool are_all_frozen : {false, true}) {
    const Program program = Load(Block(parameter("v", are_all_frozen) +
                                       parameter("w", true) + Fetch("w")));
    EXPECT_FALSE(program.main().FindVar("v")->stop_gradient);
    EXPECT_EQ(program.main().FindVar("w")->stop_gradient, !are_all_frozen);
  }
}

TEST_F(Paddle, ACustomOperatorIsNotOurNamesake) {
  const std::string block =
      Block(Var("x", 5, {1}) + Feed("x", 0) +
            Op("resize", In("X", "x") + Out("y")) + Fetch("y"));
  EXPECT_THAT([&] { Load(block); },
              ThrowsError("not supported: resize", "--plugin"));
  EXPECT_EQ(Load(block + OpVersion("resize", 0)).main().ops[0].type, "resize");
}

TEST_F(Paddle, ADetachedVariableSeesALaterWrite) {
  Load(Block(Op("fill_constant", Out("y") + Float("value", 2)) +
             Op("share_data", In("X", "y") + Out("z")) +
             Op("increment", In("X", "y") + Out("y")) + Fetch("z")));
  EXPECT_EQ(RunFolder(), Scalar(3.0));
}

// Sets all of `from` to `value`, as `to`.
std::string SetValue(const std::string& from, const std::string& to,
                     float value) {
  return Op("fill_constant", Out("value") + Float("value", value)) +
         Op("set_value",
            In("Input", from) + In("ValueTensor", "value") + Out(to));
}

TEST_F(Paddle, AnItemAssignmentReachesAllThatSharesItsMemory) {
  const std::string start = Op("fill_constant", Out("y") + Float("value", 2)) +
                            Op("share_data", In("X", "y") + Out("z"));
  for (const auto& [writes, read] :
       {std::pair(SetValue("z", "z1", 7), "y"),
        {SetValue("y", "y1", 7), "z"},
        {SetValue("y", "y1", 5) + SetValue("y1", "y2", 7), "z"},
        {SetValue("y", "y1", 5) + SetValue("z", "z1", 7), "y1"}}) {
    Load(Block(start + writes + Fetch(read)));
    EXPECT_EQ(RunFolder(), Scalar(7.0)) << read;
  }
}

TEST_F(Paddle, OurOwnSetValueStillWritesToACopy) {
  Save(ParseProgram(R"(
      y = fill_constant(shape=[1], value=2)
      z = share_data(X=y)
      w = set_value(Input=z, axes=[0], starts=[0], ends=[1], steps=[1],
                    values=[7.0], shape=[1])
      output y)"),
       folder / "m.pdmodel");
  EXPECT_EQ(RunFolder(), Scalar(2.0));
}

TEST_F(Paddle, ReadsFluidsCombinedFile) {
  folder.Write("__model__", Difference());
  folder.Write("__params__", Record(2) + Record(5));
  EXPECT_EQ(RunFolder(), Scalar(3.0));
}

TEST_F(Paddle, ReadsPdiparamsBesideTheTwinsThatMacOsAdds) {
  folder.Write("m.pdmodel", Difference());
  folder.Write("._m.pdmodel", "metadata");
  folder.Write("m.pdiparams", Record(2) + Record(5));
  EXPECT_EQ(RunFolder(), Scalar(3.0));
}

TEST_F(Paddle, MergesAMessageThatOccursTwice) {
  const std::string first =
      Field(1, 7) + Field(3, Field(1, TensorDesc(5, {2})));
  const std::string second = Field(3, Field(1, Field(2, 3)));
  const std::string var =
      Field(3, Field(1, "x") + Field(2, first) + Field(2, second));
  EXPECT_EQ(Load(Block(var + Feed("x", 0) + Fetch("x"))).main().vars[0].dims,
            DDim({2, 3}));
}

TEST_F(Paddle, DisregardsAFingerprintThatProtobufHasOnlyPassedOn) {
  folder.Write("m.pdiparams", Record(2) + Record(5));
  const std::string fingerprint = Field(7001, "0123456789abcdef");
  const std::string release = Field(4, Field(1, 2'006'000));
  EXPECT_THAT([&] { Load(Difference() + fingerprint + release); },
              ThrowsError("does not hold the weights"));
  Load(Difference() + release + fingerprint);
  EXPECT_EQ(RunFolder(), Scalar(3.0));
}

TEST_F(Paddle, InspectsButDoesNotRunWithoutWeights) {
  EXPECT_EQ(InferTypes(Load(Difference())).main().FindVar("d")->dims,
            DDim({1}));
  EXPECT_THAT([&] { RunFolder(); }, ThrowsError("w10"));
}

TEST_F(Paddle, RefusesWeightsOfAnotherLength) {
  const std::string whole = Record(2) + Record(5);
  for (size_t size = 0; size < whole.size(); ++size) {
    folder.Write("m.pdiparams", whole.substr(0, size));
    EXPECT_THAT([&] { Load(Difference()); },
                ThrowsError("m.pdiparams", "truncated"));
  }
  folder.Write("m.pdiparams", whole + Record(1));
  EXPECT_THAT([&] { Load(Difference()); }, ThrowsError("bytes are left"));
}

TEST_F(Paddle, RefusesEveryTruncationOfAProgram) {
  const std::string whole = Difference();
  for (size_t size = 1; size < whole.size(); ++size) {
    EXPECT_THAT([&] { Load(whole.substr(0, size)); }, ThrowsError("truncated"));
  }
}

TEST_F(Paddle, KeepsAParametersNameInsideTheFolder) {
  folder.Write("outside", Record(1));
  const auto path = folder.Write(
      "model/__model__",
      Block(Var("../outside", 5, {1}, true) + Fetch("../outside")));
  EXPECT_THAT([&] { LoadProgram(path); },
              ThrowsError("not a file inside the program's folder"));
}

TEST_F(Paddle, OrdersFeedsAndFetchesByColumnAndTakesOtherSizes) {
  const Program program =
      Load(Block(Var("a", 5, {1}) + Var("b", 5, {1}) + Feed("a", 1) +
                 Feed("b", 0) + Fetch("a", 1) + Fetch("b", 0)));
  EXPECT_THAT(program.inputs, ElementsAre("b", "a"));
  const auto outputs =
      Executor().Run(program, {{"a", Floats({1})}, {"b", Floats({2, 3})}});
  EXPECT_THAT(outputs[0].ToVector<float>(), ElementsAre(2, 3));
}

TEST_F(Paddle, AppliesCheckpointsAndRefusesNewerOperators) {
  const std::string block =
      Block(Var("a", 2, {1}) + Feed("a", 0) +
            Op("linspace",
               In("Start", "a") + In("Stop", "a") + In("Num", "a") + Out("y")));
  EXPECT_EQ(Load(block).main().ops[0].attrs.at("dtype"), Attribute(5));
  EXPECT_THAT([&] { Load(block + OpVersion("linspace", 2)); },
              ThrowsError("linspace", "version 2"));
}

TEST_F(Paddle, ReadsWhatExportersMeanByHugeFillValues) {
  EXPECT_EQ(Fill(2, 0x1p31F), Scalar(INT32_MAX));
  EXPECT_EQ(Fill(3, 0x1p63F), Scalar(INT64_MAX));
  EXPECT_EQ(Fill(4, -1e9F), Scalar(-INFINITY));
  EXPECT_THAT([&] { Fill(20, 300); }, ThrowsError("does not fit in uint8"));
}

TEST_F(Paddle, DropsBackEndSwitchesUnlessTheyChangeResults) {
  const auto relu = [&](const std::string& name) {
    return Load(Block(
        Op("relu", In("X", "x") + Out("y") + Attr(name, 6, Field(10, 1)))));
  };
  EXPECT_TRUE(relu("use_mkldnn").main().ops[0].attrs.empty());
  EXPECT_THAT([&] { relu("fuse_relu"); }, ThrowsError("fuse_relu=true"));
}

TEST_F(Paddle, NamesAllOperatorsThatItLacks) {
  const std::string ops = Op("weft", "") + Op("warp", "") +
                          Op("dropout", Attr("is_test", 6, Field(10, 0)));
  EXPECT_THAT([&] { Load(Block(ops)); },
              ThrowsError("not supported: warp, weft",
                          "dropout: attribute 'is_test'", "new-op"));
}

}  // namespace
}  // namespace oarlock
