#include "oarlock/testing/op_test.h"
#include "tests/operators/expect_stored.h"

namespace oarlock {
namespace {

OP_TEST(tril_triu, KeepsWhatIsAbove) {
  test.Input("X", {2, 3}, {1, 2, 3, 4, 5, 6});
  test.Input("DiagonalTensor", {}, {1});
  ExpectStored(test, "Out", {2, 3}, {0, 2, 3, 0, 0, 6});
}

OP_TEST(diagonal, TakesOneAboveTheMain) {
  test.Input("Input", {2, 3}, {1, 0, 3, 4, 5, 6});
  test.Attr("offset", 1);
  ExpectStored(test, "Out", {2}, {0, 6});
}

OP_TEST(diag_v2, MakesAMatrix) {
  test.Input("X", {2}, {1, 2});
  test.Attr("offset", -1);
  ExpectStored(test, "Out", {3, 3}, {0, 0, 0, 1, 0, 0, 0, 2, 0});
}

OP_TEST(determinant, Pivots) {
  test.Input("Input", {2, 2, 2}, {0, 2, 3, 4, 1, 2, 2, 4});
  ExpectStored(test, "Out", {2}, {-6, 0});
}

OP_TEST(inverse, Pivots) {
  test.Input("Input", {2, 2}, {0, 2, 4, 6});
  test.Expect("Output", {2, 2}, {-0.75, 0.25, 0.5, 0});
}

OP_TEST(inverse, RefusesASingularMatrix) {
  test.Input("Input", {2, 2}, {1, 2, 2, 4});
  test.ExpectError("singular");
}

OP_TEST(einsum, ChainsProducts) {
  test.Input("Operands", {2, 2}, {1, 2, 3, 4});
  test.Input("Operands", {2, 3}, {1, 0, 1, 0, 1, 1});
  test.Input("Operands", {3}, {1, 10, 100});
  test.Attr("equation", "...j, jk, k -> k...");
  ExpectStored(test, "Out", {3, 2}, {1, 3, 20, 40, 300, 700});
}

OP_TEST(einsum, SumsADiagonal) {
  test.Input("Operands", {2, 2}, {1, 2, 3, 4});
  test.Attr("equation", "ii");
  ExpectStored(test, "Out", {}, {5});
}

OP_TEST(einsum, RefusesALabelFromNowhere, kTypes<float>) {
  test.Input("Operands", {2}, {1, 2});
  test.Attr("equation", "i->j");
  test.ExpectError("no operand has it");
}

}  // namespace
}  // namespace oarlock
