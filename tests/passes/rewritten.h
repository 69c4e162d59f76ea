#ifndef TESTS_PASSES_REWRITTEN_H_
#define TESTS_PASSES_REWRITTEN_H_

#include <algorithm>
#include <cmath>
#include <random>
#include <sstream>
#include <string>
#include <vector>

#include "oarlock/framework/registry/registry.h"
#include "tests/support/programs.h"

namespace oarlock {

inline Tensor RandomFloats(const DDim& dims, std::mt19937& random,
                           float low = -1, float high = 1) {
  Tensor tensor(DataType::kFloat32, dims);
  std::uniform_real_distribution<float> uniform(low, high);
  std::generate_n(tensor.data<float>(), tensor.numel(),
                  [&] { return uniform(random); });
  return tensor;
}

// Within rounding, as a share of the largest magnitude. NaN agrees with NaN.
inline testing::AssertionResult Agree(const std::vector<Tensor>& actual,
                                      const std::vector<Tensor>& expected,
                                      double tolerance = 2e-5) {
  for (size_t i = 0; i < expected.size(); ++i) {
    if (actual[i].dims() != expected[i].dims() ||
        actual[i].lod() != expected[i].lod()) {
      return testing::AssertionFailure()
             << actual[i] << " is not shaped like " << expected[i];
    }
    const auto numbers = [](const Tensor& tensor) {
      if (tensor.dtype() == DataType::kFloat32) return tensor.ToVector<float>();
      std::vector<float> values;
      for (int64_t j = 0; j < tensor.numel(); ++j) {
        values.push_back(tensor.at(j).To<float>());
      }
      return values;
    };
    const std::vector<float> ours = numbers(actual[i]);
    const std::vector<float> theirs = numbers(expected[i]);
    float largest = 1;
    for (const float value : theirs) {
      if (std::isfinite(value)) largest = std::max(largest, std::abs(value));
    }
    for (size_t j = 0; j < theirs.size(); ++j) {
      if (ours[j] == theirs[j] ||
          (std::isnan(ours[j]) && std::isnan(theirs[j])) ||
          std::abs(ours[j] - theirs[j]) <= tolerance * largest) {
        continue;
      }
      return testing::AssertionFailure()
             << "element " << j << " of output " << i << " is " << ours[j]
             << ", not " << theirs[j];
    }
  }
  return testing::AssertionSuccess();
}

// Sizes that are not known are 2.
inline Scope RandomFeeds(const Program& program) {
  std::mt19937 random(1);
  Scope feeds;
  for (const std::string& name : program.inputs) {
    DDim dims;
    for (const Dim dim : program.main().FindVar(name)->dims) {
      dims.push_back(dim.is_known() ? dim : Dim(2));
    }
    feeds.Var(name) = RandomFloats(dims, random);
  }
  return feeds;
}

// Makes a constant of each input but x.
inline void MakeConstants(const Scope& feeds, Program* program) {
  program->inputs = {"x"};
  for (VarDesc& var : program->main().vars) {
    if (const Tensor* feed = feeds.FindVar(var.name);
        feed != nullptr && var.name != "x") {
      var = VarDesc::Constant(var.name, *feed);
    }
  }
}

// The statements of a program's text, on one line each, without declarations.
inline std::vector<std::string> Statements(const std::string& text) {
  std::vector<std::string> statements;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    line.erase(0, line.find_first_not_of(' '));
    if (line.empty() || line.starts_with("input ") ||
        line.starts_with("oarlock ") || line.starts_with("versions ")) {
      continue;
    }
    statements.push_back(line);
  }
  return statements;
}

// Checks that `passes`, in turn, make `after` of `before`, and the same
// results.
inline void ExpectRewrite(const std::vector<std::string>& passes,
                          const std::string& before, const std::string& after) {
  const Program original = InferTypes(ParseProgram(before));
  Program program = original;
  for (const std::string& name : passes) {
    const std::vector<PassInfo> all = AllPasses();
    std::ranges::find(all, name, &PassInfo::name)->run(&program, CPUPlace());
  }
  const Executor plain({.optimize = false});
  const Scope feeds = RandomFeeds(original);
  EXPECT_TRUE(Agree(plain.Run(program, feeds), plain.Run(original, feeds)));

  std::erase_if(program.main().vars, [&](const VarDesc& var) {
    return !var.persistable &&
           std::ranges::count(program.inputs, var.name) == 0;
  });
  std::vector<std::string> statements = Statements(ToText(program));
  if (after.find("const ") == std::string::npos) {
    std::erase_if(statements, [](const std::string& line) {
      return line.starts_with("const ");
    });
  }
  EXPECT_EQ(statements, Statements(after));
}

inline void ExpectNoRewrite(const std::string& pass, const std::string& text) {
  Program program = InferTypes(ParseProgram(text));
  const std::vector<PassInfo> all = AllPasses();
  EXPECT_FALSE(
      std::ranges::find(all, pass, &PassInfo::name)->run(&program, CPUPlace()))
      << ToText(program);
}

}  // namespace oarlock

#endif  // TESTS_PASSES_REWRITTEN_H_
