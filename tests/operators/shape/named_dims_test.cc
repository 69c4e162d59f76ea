// How far names and small integers carry through inference.

#include <gtest/gtest.h>

#include "tests/operators/inference_helpers.h"

namespace oarlock {
namespace {

class NamedDims : public testing::Test {
 protected:
  static std::string Reshaped(const DDim& x, const Attribute& shape) {
    return InferredShape(
        x, {Assign("out", "reshape2", {{"X", {"x"}}}, {{"shape", shape}})});
  }
  static std::string Sliced(Dim size, int64_t start, int64_t end) {
    return InferredShape(
        {size}, {Assign("out", "slice", {{"Input", {"x"}}},
                        {{"axes", 0}, {"starts", start}, {"ends", end}})});
  }
  // Makes "size" the 0-D size of an axis of x, and "c" a constant [1] tensor.
  static std::vector<OpDesc> WithSizes(int axis, int constant,
                                       const std::vector<OpDesc>& rest) {
    std::vector<OpDesc> ops = {
        Assign("shape", "shape", {{"Input", {"x"}}}),
        Assign("size", "slice", {{"Input", {"shape"}}},
               {{"axes", 0},
                {"starts", axis},
                {"ends", axis + 1},
                {"decrease_axis", 0}}),
        Assign(
            "c", "fill_constant", {},
            {{"shape", 1}, {"dtype", DataType::kInt32}, {"value", constant}})};
    ops.insert(ops.end(), rest.begin(), rest.end());
    return ops;
  }

  const Dim batch = Dim::Named("batch");
  const Dim width = Dim::Named("width", 8, 100);
};

TEST_F(NamedDims, CancelInAReshape) {
  EXPECT_EQ(Reshaped({batch, 200, 1, 1}, {-1, 200}), "[batch, 200]");
  EXPECT_EQ(Reshaped({batch, 4, 5}, {0, -1}), "[batch, 20]");
  EXPECT_EQ(Reshaped({batch, 6, width}, {0, 2, 3, -1}), "[batch, 2, 3, width]");
  EXPECT_EQ(Reshaped({batch, 6}, {-1, 3}), "[?, 3]");
  EXPECT_EQ(Reshaped({batch, 3}, {-1, 6}), "[?, 6]");
  EXPECT_EQ(Reshaped({-1, 6}, {0, -1}), "[?, 6]");
}

TEST_F(NamedDims, PassThroughShapeTensors) {
  const OpDesc reshape =
      Assign("out", "reshape2", {{"X", {"x"}}, {"ShapeTensor", {"size", "c"}}});
  EXPECT_EQ(InferredShape({batch, 200, 1, 1}, WithSizes(0, 200, {reshape})),
            "[batch, 200]");
  EXPECT_EQ(InferredShape({3, batch}, WithSizes(1, 3, {reshape})),
            "[batch, 3]");
  EXPECT_EQ(InferredShape({3, width}, WithSizes(1, -1, {reshape})),
            "[width, 3]");
  // A batch of 0 would copy the 3, and give [3, 0].
  EXPECT_EQ(InferredShape({3, batch}, WithSizes(1, -1, {reshape})), "[?, ?]");
}

TEST_F(NamedDims, PassThroughJoinedAndCopiedIntegers) {
  const std::vector<OpDesc> ops = {
      Assign("row", "unsqueeze2", {{"X", {"size"}}}, {{"axes", 0}}),
      Assign("both", "concat", {{"X", {"c", "row"}}}),
      Assign("copy", "assign", {{"X", {"both"}}}),
      Assign("out", "fill_constant", {{"ShapeTensor", {"copy"}}})};
  EXPECT_EQ(InferredShape({2, batch}, WithSizes(1, 7, ops)), "[7, batch]");
}

TEST_F(NamedDims, BoundASlice) {
  EXPECT_EQ(Sliced(batch, 0, INT64_MAX), "[batch]");
  EXPECT_EQ(Sliced(batch, 0, 4), "[?]");
  EXPECT_EQ(Sliced(width, 0, 100), "[width]");
  EXPECT_EQ(Sliced(width, 2, 8), "[6]");
  EXPECT_EQ(Sliced(width, -3, -1), "[2]");
  EXPECT_EQ(Sliced(width, 2, 9), "[?]");
  EXPECT_EQ(Sliced(batch, -3, 2), "[?]");
}

TEST_F(NamedDims, LeaveTheRankOpenIfASqueezedAxisMayBeOne) {
  const OpDesc squeeze = Assign("out", "squeeze2", {{"X", {"x"}}});
  EXPECT_EQ(InferredShape({width, 1}, {squeeze}), "[width]");
  EXPECT_EQ(InferredShape({batch, 1}, {squeeze}), "[...]");
}

TEST_F(NamedDims, SurviveOnUntouchedAxes) {
  const DDim x = {batch, 4, 1, width};
  const auto after = [&](const char* type, const AttributeMap& attrs) {
    return InferredShape(x, {Assign("out", type, {{"X", {"x"}}}, attrs)});
  };
  EXPECT_EQ(after("transpose2", {{"axis", {3, 0, 1, 2}}}),
            "[width, batch, 4, 1]");
  EXPECT_EQ(after("flatten2", {}), "[batch, ?]");
  EXPECT_EQ(
      after("flatten_contiguous_range", {{"start_axis", 2}, {"stop_axis", 3}}),
      "[batch, 4, width]");
  EXPECT_EQ(InferredShape(x, {Assign("out", "concat", {{"X", {"x", "x"}}},
                                     {{"axis", 1}})}),
            "[batch, 8, 1, width]");
}

}  // namespace
}  // namespace oarlock
