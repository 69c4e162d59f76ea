#include <cmath>
#include <string>

#include "absl/strings/str_replace.h"
#include "tests/support/programs.h"

namespace oarlock {
namespace {

constexpr std::string_view kClean = R"(# a comment
input x: float32[batch, 3]
const start: float32[1] = [0]
y = fill_any_like(X=x, value=1.5)
n = fill_any_like(X=x, value=7, dtype=int64)
output y, n
)";

std::string Reprinted(std::string_view text) {
  return ToText(ParseProgram(text));
}

TEST(Text, MeansWhatItSays) {
  const std::vector<Tensor> outputs =
      Compile(kClean).Run({{"x", Tensor(DataType::kFloat32, {1, 3})}});
  EXPECT_THAT(outputs[0].ToVector<float>(), ElementsAre(1.5, 1.5, 1.5));
  EXPECT_THAT(outputs[1].ToVector<int64_t>(), ElementsAre(7, 7, 7));
}

TEST(Text, ReadsAlikeHoweverItWasSavedOrTyped) {
  const std::pair<const char*, const char*> changes[] = {
      {"\n", "\r\n"},
      {"\n", "\r"},
      {"# a", "\xEF\xBB\xBF# a"},
      {" ", "\t"},
      {" ", "\xC2\xA0"},
      {"\n", "  \n\n\t\n"},
      {"float32", "FLOAT32"},
      {"int64", "Int64"},
      {"n\n", "n"},
      {"(X", "(\n  X"},
      {")", ",)"},
      {"\n", " # caf\xE9\n"}};
  for (const auto& [from, to] : changes) {
    EXPECT_EQ(Reprinted(absl::StrReplaceAll(std::string(kClean), {{from, to}})),
              Reprinted(kClean))
        << testing::PrintToString(to);
  }
}

TEST(Text, PrintsWhatItParses) {
  constexpr std::string_view kText = R"(oarlock 2
versions concat=0, pool2d=0, reshape2=0, split=0

input x: float32[batch(1..64), 4, ?, 2] lod 1 resizable
input "a b\"\x0a": bool[...]
param w: float16[]
const c: int64[2, 1] lod [[0, 2]] = [[9223372036854775807], [-1]]
const e: float64[0, 2] = []

a, b = split(X=x, axis=1, num=2)
j: float32[batch, 4, ?, 2] = concat(X=[a, b], axis=1)
r, unused = reshape2(X=j, shape=[0, -1])
j = pool2d(X=j, pooling_type="max", ceil_mode=true)

output j, r, "a b\"\x0a"
)";
  EXPECT_EQ(Reprinted(kText), kText);
}

TEST(Text, KeepsEveryValue) {
  const auto round_trip = [](const Tensor& tensor) {
    Program program;
    program.main().vars = {VarDesc::Constant("c", tensor)};
    const Tensor back = ParseProgram(ToText(program)).main().vars[0].value;
    for (int64_t i = 0; i < tensor.numel(); ++i) {
      ASSERT_EQ(back.at(i), tensor.at(i));
    }
  };
  round_trip(Floats({0.1F, -0.0F, 1e-45F, 7.038531e-26F, INFINITY, NAN}));
  round_trip(
      Tensor::FromVector<double>({3}, {0.1, 5e-324, 1.7976931348623157e308}));
  round_trip(Ints({INT64_MIN, 9007199254740993}));
  Tensor halves(DataType::kFloat16, {1 << 16});
  for (int i = 0; i < 1 << 16; ++i) {
    static_cast<uint16_t*>(halves.raw_data())[i] = i;
  }
  round_trip(halves);
}

TEST(Text, ErrorsGiveLineColumnAndCause) {
  const std::pair<const char*, const char*> cases[] = {
      {"y = rel(X=x)", "2:5: unknown operator 'rel'; did you mean 'relu'?"},
      {"y = relu(X=z)", "2:12: 'z' is not defined"},
      {"y = relu(x)", "2:10: an argument starts with its name"},
      {"y = relu(X=x, X=x)", "2:15: 'X' is given twice"},
      {"y = scale(X=x, bais=1)", "did you mean 'bias'?"},
      {"y = scale(X=x, bias=1.5f)", "2:21: '1.5f' is not a number"},
      {"y = softmax(X=x, axis=0.5)", "2:23: attribute 'axis'"},
      {"y = relu(X=x", "the ')' that closes the '(' of line 2"},
      {"y, z = relu(X=x)", "2:4: too many results"},
      {"y = relu(X=x) z", "2:15: expected the end of the line"},
      {"input x: int8[]", "2:7: 'x' is declared twice"},
      {"input y: flaot32[]", "did you mean 'float32'?"},
      {"input y: int8[4294967296, 4294967296]", "overflows"},
      {"input y: int8[1,1,1,1,1,1,1,1,1,1]", "2:33: "},
      {"const c: int8[2] = [1]", "needs 2 items in this list, but it has 1"},
      {"const c: int8[1] = [2.5]", "2:21: the value 2.5 does not fit in int8"},
      {"ouput x", "did you mean 'output'?"},
      {"output \u201Cx\u201D", "2:8: unexpected character '\u201C'"},
      {"oarlock 1", "the format's version must come first"}};
  for (const auto& [line, message] : cases) {
    const std::string text = std::string("input x: float32[2]\n") + line;
    EXPECT_THAT([&] { ParseProgram(text, "p.oar"); },
                ThrowsError("p.oar:2:", message));
  }
}

TEST(Text, ErrorsOfOperatorsGiveTheirLine) {
  const Program program = ParseProgram(R"(
      input x: float32[2]
      input y: float32[3]
      z = elementwise_add(X=x, Y=y))",
                                       "p.oar");
  EXPECT_THAT([&] { InferTypes(program); },
              ThrowsError("p.oar:4:11", "elementwise_add", "[2]", "[3]"));
}

TEST(Text, RefusesUtf16ByName) {
  EXPECT_THAT([] { ParseProgram(std::string_view("\xFF\xFE#\0", 4)); },
              ThrowsError("UTF-16"));
}

TEST(Text, RefusesDeepNestingWithoutRecursing) {
  const std::string brackets(1'000'000, '[');
  EXPECT_THAT([&] { ParseProgram("const c: int8[1] = " + brackets); },
              ThrowsError("nest deeper than shape [1]"));
  EXPECT_THAT([&] { ParseProgram("y = eye(num_rows=" + brackets); },
              ThrowsError("expected a number"));
}

TEST(Text, RefusesNewerVersionsByName) {
  EXPECT_THAT([] { ParseProgram("oarlock 4"); }, ThrowsError("version 4"));
  EXPECT_THAT([] { ParseProgram("versions linspace=2"); },
              ThrowsError("linspace", "version 2"));
}

TEST(Text, UpgradesOlderOperators) {
  const Program program = ParseProgram(R"(
      versions linspace=0
      input a: int32[1]
      b = linspace(Start=a, Stop=a, Num=a))");
  EXPECT_EQ(program.main().ops[0].attrs.at("dtype"), Attribute(5));
}

}  // namespace
}  // namespace oarlock
