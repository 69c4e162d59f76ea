#include <gtest/gtest.h>

#include <cmath>
#include <numeric>
#include <utility>
#include <vector>

#include "oarlock/kernels/cpu/packed_matrix.h"
#include "oarlock/kernels/cpu/rows.h"

namespace oarlock::kernels {
namespace {

TEST(Reductions, TakeEveryTermAtAnyLength) {
  for (int64_t n = 1; n < 100; ++n) {
    Vectorized([=] {
      EXPECT_EQ(SumOf(n, [](int64_t i) { return static_cast<float>(i + 1); }),
                n * (n + 1) / 2);
      EXPECT_EQ(MaxOf(n, [=](int64_t i) { return i - 1000; }), n - 1001);
      EXPECT_EQ(
          MinOf(n, [=](int64_t i) { return static_cast<double>(1000 - i); }),
          1001 - n);
    });
  }
  EXPECT_EQ(SumOf(0, [](int64_t) { return 1; }), 0);
}

TEST(Reductions, KeepNan) {
  for (const int64_t at : {0, 31, 32, 69}) {
    const auto term = [=](int64_t i) {
      return i == at ? NAN : static_cast<float>(i);
    };
    EXPECT_TRUE(std::isnan(Vectorized([=] { return MaxOf(70, term); })));
    EXPECT_TRUE(std::isnan(Vectorized([=] { return MinOf(70, term); })));
  }
}

template <typename T>
void ExpectRowsOf() {
  constexpr int64_t kRows = 5;
  constexpr int64_t kWidth = 37;
  std::vector<T> x(kRows * kWidth);
  for (size_t i = 0; i < x.size(); ++i) {
    x[i] = static_cast<T>(static_cast<float>(i));
  }
  const std::vector<T> bias(kWidth, T(4096));
  std::vector<T> out(x.size());
  ForEachRow(
      CPUDeviceContext(3, oarlock::internal::ShareEveryLoop()), kRows,
      // In halves, the first sum would lose the element.
      [](int64_t row, const auto* in, const auto* shared, const auto* absent,
         auto* to) {
        for (int64_t i = 0; i < kWidth; ++i) {
          to[i] = (in[i] + shared[i]) - 4096 + (absent == nullptr ? row : 0);
        }
      },
      EachRow(std::as_const(x).data(), kWidth), SameRow(bias.data(), kWidth),
      SameRow<T>(nullptr, kWidth), EachRow(out.data(), kWidth));
  for (int64_t i = 0; i < kRows * kWidth; ++i) {
    const int64_t row = i / kWidth;
    EXPECT_EQ(static_cast<double>(out[i]), i + row);
  }
}

TEST(ForEachRow, ComputesHalvesInFloats) {
  ExpectRowsOf<float16>();
  ExpectRowsOf<bfloat16>();
  ExpectRowsOf<float>();
  ExpectRowsOf<double>();
}

TEST(PackedMatrix, MultipliesAndAddsBiases) {
  constexpr int64_t kRows = 13;
  constexpr int64_t kDepth = 7;
  constexpr int64_t kColumns = 45;
  std::vector<float> x(kRows * kDepth);
  std::vector<float> weights(kDepth * kColumns);
  std::iota(x.begin(), x.end(), -40);
  std::iota(weights.begin(), weights.end(), -100);
  for (const bool is_transposed : {false, true}) {
    std::vector<float> out(kRows * kColumns);
    PackedMatrix(weights.data(), kDepth, kColumns, is_transposed,
                 /*biases=*/x.data())
        .Multiply(x.data(), kRows, out.data());
    for (int64_t i = 0; i < kRows * kColumns; ++i) {
      const int64_t column = i % kColumns;
      float sum = x[column];
      for (int64_t k = 0; k < kDepth; ++k) {
        sum += x[(i / kColumns * kDepth) + k] *
               weights[is_transposed ? (column * kDepth) + k
                                     : (k * kColumns) + column];
      }
      EXPECT_EQ(out[i], sum);
    }
  }
}

}  // namespace
}  // namespace oarlock::kernels
