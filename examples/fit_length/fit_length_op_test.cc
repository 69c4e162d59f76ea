#include "oarlock/testing/op_test.h"

OP_TEST(fit_length, PadsEachRow) {
  test.Input("X", {2, 2}, {1, 2, 3, 4});
  test.Input("Length", {1}, {3});
  test.Attr("padding", 9);
  test.Expect("Out", {2, 3}, {1, 2, 9, 3, 4, 9});
}

OP_TEST(fit_length, CutsEachRow) {
  test.Input("X", {2, 2}, {1, 2, 3, 4});
  test.Input("Length", {1}, {1});
  test.Expect("Out", {2, 1}, {1, 3});
}

OP_TEST(fit_length, RefusesPaddingThatDoesNotFit, oarlock::kTypes<uint8_t>) {
  test.Input("X", {1}, {1});
  test.Input("Length", {1}, {2});
  test.Attr("padding", -1);
  test.ExpectError("-1 does not fit in uint8");
}
