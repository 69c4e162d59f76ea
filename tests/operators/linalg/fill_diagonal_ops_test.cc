#include <vector>

#include "oarlock/testing/op_test.h"

namespace oarlock {
namespace {

OP_TEST(fill_diagonal, StopsAfterTheFirstSquare) {
  test.Input("X", {4, 2}, {1, 1, 1, 1, 1, 1, 1, 1});
  test.Attr("value", 0);
  test.Expect("Out", {4, 2}, {0, 1, 1, 0, 1, 1, 1, 1});
}

OP_TEST(fill_diagonal, WrapsAsNumpyDoes) {
  test.Input("X", {5, 2}, std::vector<int>(10));
  test.Attr("value", 1);
  test.Attr("wrap", true);
  test.Expect("Out", {5, 2}, {1, 0, 0, 1, 0, 0, 1, 0, 0, 1});
}

OP_TEST(fill_diagonal, AnOffsetStaysInTheRow) {
  test.Input("X", {3, 3}, std::vector<int>(9));
  test.Attr("value", 1);
  test.Attr("offset", 1);
  test.Expect("Out", {3, 3}, {0, 1, 0, 0, 0, 1, 0, 0, 0});
}

OP_TEST(fill_diagonal, CrossesACube) {
  test.Input("X", {2, 2, 2}, std::vector<int>(8));
  test.Attr("value", 1);
  test.Attr("wrap", true);
  test.Expect("Out", {2, 2, 2}, {1, 0, 0, 0, 0, 0, 0, 1});
}

OP_TEST(fill_diagonal, RefusesWhatIsNoCube) {
  test.Input("X", {2, 2, 1}, {0, 0, 0, 0});
  test.ExpectError("must be of one size");
}

OP_TEST(fill_diagonal_tensor, ReplacesALowerDiagonal, kNumberTypes) {
  test.Input("X", {3, 2}, {1, 2, 3, 4, 5, 6});
  test.Input("Y", {2}, {0, 9});
  test.Attr("offset", -1);
  test.Expect("Out", {3, 2}, {1, 2, 0, 4, 5, 9});
}

OP_TEST(fill_diagonal_tensor, HasTheDiagonalLast) {
  test.Input("X", {2, 2, 2}, std::vector<int>(8));
  test.Input("Y", {2, 2}, {1, 1, 0, 1});
  test.Attr("dim2", 2);
  test.Expect("Out", {2, 2, 2}, {1, 0, 0, 0, 0, 1, 0, 1});
}

OP_TEST(fill_diagonal_tensor, RefusesAnotherLength) {
  test.Input("X", {2, 2}, {1, 2, 3, 4});
  test.Input("Y", {3}, {1, 2, 3});
  test.ExpectError("Y");
}

}  // namespace
}  // namespace oarlock
