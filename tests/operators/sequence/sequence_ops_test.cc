#include <cmath>
#include <numbers>

#include "oarlock/testing/op_test.h"

namespace oarlock {
namespace {

void Pool(OpTest& test, const char* type, const Values& expected) {
  test.Input("X", {3, 2}, {1, 8, 3, 4, 5, -6});
  test.SetLoD("X", {{0, 1, 3}, {0, 2, 2, 3}});
  test.Attr("pooltype", type);
  test.Attr("pad_value", 9);
  test.Expect("Out", {3, 2}, expected);
  test.ExpectLoD("Out", {{0, 1, 3}});
}

OP_TEST(sequence_pool, Average) { Pool(test, "AVERAGE", {2, 6, 9, 9, 5, -6}); }
OP_TEST(sequence_pool, Sum) { Pool(test, "SUM", {4, 12, 9, 9, 5, -6}); }
OP_TEST(sequence_pool, First) { Pool(test, "FIRST", {1, 8, 9, 9, 5, -6}); }
OP_TEST(sequence_pool, Last) { Pool(test, "LAST", {3, 4, 9, 9, 5, -6}); }

OP_TEST(sequence_pool, Sqrt) {
  Pool(test, "SQRT",
       {4 / std::numbers::sqrt2, 12 / std::numbers::sqrt2, 9, 9, 5, -6});
}

OP_TEST(sequence_pool, Max) {
  Pool(test, "MAX", {3, 8, 9, 9, 5, -6});
  test.Expect("MaxIndex", {3, 2}, {1, 0, -1, -1, 2, 2});
}

OP_TEST(sequence_pool, NeedsALoD) {
  test.Input("X", {1}, {1});
  test.ExpectError("must have a LoD");
}

OP_TEST(sequence_softmax, EachSequenceSumsToOne) {
  test.Input("X", {3, 1}, {0, std::log(3), 700});
  test.SetLoD("X", {{0, 2, 2, 3}});
  test.Expect("Out", {3, 1}, {0.25, 0.75, 1});
  test.ExpectLoD("Out", {{0, 2, 2, 3}});
}

OP_TEST(sequence_mask, IsAsWideAsTheLongest) {
  test.Input("X", {3}, {1, 3, -1});
  test.Expect("Y", {3, 3}, {1, 0, 0, 1, 1, 1, 0, 0, 0}, DataType::kInt64);
}

OP_TEST(sequence_mask, TakesItsWidthFromATensor) {
  test.Input("X", {2, 1}, {1, 3});
  test.Input("MaxLenTensor", {1}, {2});
  test.Attr("out_dtype", DataType::kFloat32);
  test.Expect("Y", {2, 1, 2}, {1, 0, 1, 1}, DataType::kFloat32);
}

OP_TEST(count_ngrams, SkipsTokensButNotIntoTheNextRow) {
  test.Input("X", {2, 4}, {1, 1, 2, 3, 1, 3, 3, 2});
  test.Input("Grams", {2, 2}, {1, 2, 3, 1});
  test.Attr("max_skip", 1);
  test.Expect("Out", {2, 2}, {2, 0, 0, 0}, DataType::kFloat32);
}

}  // namespace
}  // namespace oarlock
