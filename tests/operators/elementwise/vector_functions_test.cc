#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "tests/passes/rewritten.h"

namespace oarlock {
namespace {

// In units in the last place, over the floats from `low` to `high`.
double WorstError(const std::string& type, double (*exact)(double), float low,
                  float high) {
  std::vector<float> values;
  for (int i = 0; i <= 20000; ++i) {
    values.push_back(std::lerp(low, high, static_cast<float>(i) / 20000));
  }
  const std::vector<float> results =
      Compile("input x: float32[?]\ny = " + type + "(X=x)\noutput y")
          .Run({{"x", Floats(values)}})[0]
          .ToVector<float>();
  double worst = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    const double expected = exact(values[i]);
    const float size = std::abs(static_cast<float>(expected));
    worst = std::max(worst, std::abs(results[i] - expected) /
                                (std::nextafter(size, 2 * size + 1) - size));
  }
  return worst;
}

TEST(VectorFunctions, AreWithinAFewUnitsInTheLastPlace) {
  EXPECT_LE(WorstError("exp", std::exp, -103, 88.5), 2);
  for (const float bound : {1e-20F, 0.01F, 1.F, 12.F}) {
    EXPECT_LE(WorstError("tanh", std::tanh, -bound, bound), 4);
    EXPECT_LE(WorstError("erf", std::erf, -bound, bound), 8);
  }
}

}  // namespace
}  // namespace oarlock
