#include <gtest/gtest.h>

#include <cmath>

#include "oarlock/platform/ddim.h"
#include "oarlock/platform/place.h"
#include "oarlock/platform/scalar.h"

namespace oarlock {
namespace {

TEST(Scalar, ParsesWithoutLoss) {
  EXPECT_EQ(Scalar::Parse("9223372036854775807").To<int64_t>(), INT64_MAX);
  EXPECT_EQ(Scalar::Parse("18446744073709551615").To<uint64_t>(), UINT64_MAX);
  EXPECT_EQ(Scalar(UINT64_MAX).ToString(), "18446744073709551615");
  EXPECT_EQ(Scalar::Parse("0.9").To<double>(), 0.9);
  EXPECT_EQ(Scalar::Parse("+1E3"), Scalar(1000.0));
  EXPECT_EQ(Scalar::Parse("-0.0"), Scalar(-0.0));
  EXPECT_EQ(Scalar::Parse("True"), Scalar(true));
  EXPECT_EQ(Scalar::Parse("-Inf"), Scalar(-INFINITY));
  for (const char* bad :
       {"", "1x", "1,5", "+-1", "1e999", "-9223372036854775809"}) {
    EXPECT_THROW(Scalar::Parse(bad), Error) << bad;
  }
}

TEST(Scalar, FitsUpToTheEdgeOfEachType) {
  EXPECT_EQ(Scalar(-128.9).To<int8_t>(), -128);
  EXPECT_EQ(Scalar(-0.5).To<uint8_t>(), 0);
  EXPECT_EQ(Scalar(-0x1p63).To<int64_t>(), INT64_MIN);
  EXPECT_EQ(Scalar(65519).To<float16>(), 65504);
  EXPECT_EQ(Scalar(Scalar(-8).To<int4>()), Scalar(-8));
  EXPECT_THROW(Scalar(8).To<int4>(), Error);
  EXPECT_THROW(Scalar(-1).To<uint4>(), Error);
  EXPECT_THROW(Scalar(UINT64_MAX).To<int64_t>(), Error);
  EXPECT_THROW(Scalar(128).To<int8_t>(), Error);
  EXPECT_THROW(Scalar(0x1p63).To<int64_t>(), Error);
  EXPECT_THROW(Scalar(NAN).To<int32_t>(), Error);
  EXPECT_THROW(Scalar(65520).To<float16>(), Error);
  EXPECT_THROW(Scalar(1e39).To<float>(), Error);
  EXPECT_THROW(Scalar(INFINITY).To<float8_e4m3fn>(), Error);
}

TEST(Dim, ArithmeticKeepsANameOnlyWhereItHolds) {
  const Dim batch = Dim::Named("batch", 1, 8);
  EXPECT_EQ(DDim({1, batch, 1}).numel().name(), "batch");
  EXPECT_EQ(DDim({2, batch}).numel().name(), "");
  EXPECT_EQ(DDim({0, batch}).numel(), 0);
  EXPECT_TRUE(Compatible(batch, 8));
  EXPECT_FALSE(Compatible(batch, 9));
  EXPECT_EQ(DDim({batch, 3, -1}).ToString(), "[batch, 3, ?]");
}

TEST(Dim, SubtractsAndDividesWhatIsKnown) {
  EXPECT_EQ((Dim(7) -= 2) /= 2, 2);
  EXPECT_FALSE((Dim::Named("n") -= 1).is_named());
  EXPECT_FALSE((Dim() /= 2).is_known());
  EXPECT_THROW(Dim(1) -= 2, Error);
  EXPECT_THROW(Dim(1) /= 0, Error);
}

TEST(DDim, CountsPast32BitsAndRefusesOverflow) {
  EXPECT_EQ(DDim({1 << 20, 1 << 20}).numel(), int64_t{1} << 40);
  EXPECT_THROW(DDim({INT64_MAX, 2}).numel(), Error);
  EXPECT_THROW(DDim({0, INT64_MAX, 2}).numel(), Error);
  EXPECT_THROW(DDim::Unknown(kMaxRank + 1), Error);
}

TEST(Place, ParsesWhatUsersType) {
  EXPECT_EQ(Place::Parse("CPU"), CPUPlace());
  EXPECT_EQ(Place::Parse("cuda"), CUDAPlace(0));
  EXPECT_EQ(Place::Parse("cuda:3"), CUDAPlace(3));
  for (const char* bad :
       {"", "cuda:", "cuda:-1", "cuda:x", "a_very_long_device"}) {
    EXPECT_THROW(Place::Parse(bad), Error) << bad;
  }
}

TEST(Errors, FormatAnyArgumentWithAnyLetter) {
  const Error error = errors::OutOfRange("%d%% of %s, %.2f, %lld and %s",
                                         DDim{2, 3}, int8_t{7}, 0.1F, "text");
  EXPECT_STREQ(error.what(), "[2, 3]% of 7, 0.1, text and %s");
  EXPECT_EQ(error.code(), ErrorCode::kOutOfRange);
}

TEST(Errors, EnforceMakesAnErrorOfABareMessage) {
  EXPECT_THROW(OARLOCK_ENFORCE(false, "no"), Error);
}

TEST(Errors, EnforceComparesIntegersByValue) {
  EXPECT_NO_THROW(OARLOCK_ENFORCE_LT(-1, size_t{0}, errors::External("no")));
  EXPECT_THROW(OARLOCK_ENFORCE_GE(NAN, 0.0, errors::External("no")), Error);
}

}  // namespace
}  // namespace oarlock
