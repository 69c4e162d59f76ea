// How a value becomes an element, in every operator that fills.

#include <gtest/gtest.h>

#include <bit>
#include <cfloat>
#include <cmath>
#include <string>
#include <vector>

#include "oarlock/framework/executor.h"
#include "oarlock/operators/builder.h"
#include "tests/support/programs.h"

namespace oarlock {
namespace {

using enum DataType;

Tensor ScalarTensor(Scalar value) {
  return Tensor::FromValues(value.dtype(), {}, {value});
}

struct FillForm {
  const char* name;
  const char* op_type;
  // Two elements of `value`.
  Var (*add)(ProgramBuilder& builder, Scalar value, DataType dtype);
};

std::ostream& operator<<(std::ostream& out, const FillForm& form) {
  return out << form.name;
}

const FillForm kForms[] = {
    {"Full", "fill_constant",
     [](ProgramBuilder& builder, Scalar value, DataType dtype) {
       return builder.Full(2, value, dtype);
     }},
    {"FullFromTensor", "fill_constant",
     [](ProgramBuilder& builder, Scalar value, DataType dtype) {
       return builder.Full(2, builder.Constant(ScalarTensor(value)), dtype);
     }},
    {"FullFromText", "fill_constant",
     [](ProgramBuilder& builder, Scalar value, DataType dtype) {
       return builder.Op(
           "fill_constant", {},
           {{"shape", 2}, {"str_value", value.ToString()}, {"dtype", dtype}});
     }},
    {"FullLike", "fill_any_like",
     [](ProgramBuilder& builder, Scalar value, DataType dtype) {
       return builder.FullLike(builder.Full(2, 0), value, dtype);
     }},
    {"FullLikeInheriting", "fill_any_like",
     [](ProgramBuilder& builder, Scalar value, DataType dtype) {
       return builder.Op("fill_any_like", {{"X", builder.Full(2, 0, dtype)}},
                         {{"value", value}});
     }},
    {"BatchSizeLike", "fill_constant_batch_size_like",
     [](ProgramBuilder& builder, Scalar value, DataType dtype) {
       return builder.Op("fill_constant_batch_size_like",
                         {{"Input", builder.Full(2, 0)}},
                         {{"shape", -1}, {"value", value}, {"dtype", dtype}});
     }},
    {"ConstantOfShape", "constant_of_shape",
     [](ProgramBuilder& builder, Scalar value, DataType dtype) {
       return builder.Op("constant_of_shape",
                         {{"Shape", builder.Full(1, 2, kInt64)}},
                         {{"value", value}, {"dtype", dtype}});
     }},
    {"AssignValue", "assign_value",
     [](ProgramBuilder& builder, Scalar value, DataType dtype) {
       return builder.Op("assign_value", {},
                         {{"shape", 2},
                          {"values", std::vector<Scalar>(2, value)},
                          {"dtype", dtype}});
     }},
};

class FillValue : public testing::TestWithParam<FillForm> {
 protected:
  static Scalar Fill(Scalar value, DataType dtype) {
    ProgramBuilder builder;
    builder.Output(GetParam().add(builder, value, dtype));
    const Tensor result = Executor().Run(builder.Build())[0];
    EXPECT_EQ(result.dtype(), dtype);
    EXPECT_EQ(result.at(0), result.at(1));
    return result.at(0);
  }

  static void ExpectRefused(Scalar value, DataType dtype) {
    EXPECT_THAT([&] { Fill(value, dtype); },
                ThrowsError(GetParam().op_type, value.ToString(),
                            std::string(DataTypeName(dtype))));
  }
};

TEST_P(FillValue, IntegersNeverPassThroughAFloat) {
  for (const int64_t value :
       {int64_t{16777217}, int64_t{9007199254740993}, INT64_MAX, INT64_MIN}) {
    EXPECT_EQ(Fill(value, kInt64), Scalar(value));
  }
}

TEST_P(FillValue, DoublesNeverPassThroughAFloat) {
  for (const double value : {0.9, DBL_MAX, DBL_TRUE_MIN, -0.0}) {
    EXPECT_EQ(Fill(value, kFloat64), Scalar(value));
  }
}

TEST_P(FillValue, FloatsTakeInfinityAndNaN) {
  for (const DataType dtype : {kFloat16, kBFloat16, kFloat32}) {
    EXPECT_EQ(Fill(-INFINITY, dtype), Scalar(-INFINITY));
    EXPECT_EQ(Fill(NAN, dtype), Scalar(NAN));
  }
  EXPECT_EQ(Fill(65504, kFloat16), Scalar(65504.0));
}

TEST_P(FillValue, RefusesWhatDoesNotFit) {
  ExpectRefused(70000, kFloat16);
  ExpectRefused(300, kUInt8);
  ExpectRefused(-1, kUInt8);
  ExpectRefused(NAN, kInt32);
  ExpectRefused(2147483648.0, kInt32);
  ExpectRefused(0x1p63, kInt64);
  ExpectRefused(1e39, kFloat32);
}

TEST_P(FillValue, ConvertsToTheDtype) {
  EXPECT_EQ(Fill(0.5, kBool), Scalar(true));
  EXPECT_EQ(Fill(-2.7, kInt32), Scalar(-2));
  EXPECT_EQ(Fill(2.7, kInt64), Scalar(2));
}

TEST_P(FillValue, TrueIsOne) {
  ProgramBuilder builder;
  builder.Output(builder.Op("cast", {{"X", GetParam().add(builder, 3, kBool)}},
                            {{"out_dtype", kInt64}}));
  EXPECT_EQ(Executor().Run(builder.Build())[0].ToVector<int64_t>(),
            (std::vector<int64_t>{1, 1}));
}

TEST_P(FillValue, Bfloat16RoundsToNearestEven) {
  EXPECT_EQ(Fill(1.005, kBFloat16), Scalar(1.0078125));
  EXPECT_EQ(Fill(1.00390625, kBFloat16), Scalar(1.0));
  EXPECT_EQ(Fill(1.01171875, kBFloat16), Scalar(1.015625));
  EXPECT_EQ(Fill(std::bit_cast<float>(0x7F800001), kBFloat16), Scalar(NAN));
}

INSTANTIATE_TEST_SUITE_P(, FillValue, testing::ValuesIn(kForms),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace oarlock
