#include "oarlock/testing/op_test.h"

namespace oarlock {
namespace {

OP_TEST(lookup_table, DropsTheLastDim) {
  test.Input("W", {3, 2}, {1, 2, 3, 4, 5, 6});
  test.Input("Ids", {2, 1}, {2, 0});
  test.Expect("Out", {2, 2}, {5, 6, 1, 2});
}

OP_TEST(lookup_table_v2, GivesZerosForPadding) {
  test.Input("W", {3, 2}, {1, 2, 3, 4, 5, 6});
  test.Input("Ids", {2, 1}, {2, 1}, DataType::kInt32);
  test.Attr("padding_idx", 1);
  test.Expect("Out", {2, 1, 2}, {5, 6, 0, 0});
}

OP_TEST(lookup_table_v2, RefusesANegativeId, kTypes<float>) {
  test.RandomInput("W", {3, 2});
  test.Input("Ids", {1}, {-1});
  test.ExpectError("id -1 is not in [0, 3)");
}

}  // namespace
}  // namespace oarlock
