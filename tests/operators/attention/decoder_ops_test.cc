#include "oarlock/testing/op_test.h"

namespace oarlock {
namespace {

OP_TEST(update_cache, AppendsAtEachSequencesOwnPlace) {
  test.Input("Cache", {2, 1, 2, 2}, {1, 0, 0, 1, 0, 1, 1, 1});
  test.Input("X", {2, 1, 1, 2}, {1, 1, 1, 0});
  test.Input("Starts", {2}, {2, 1});
  test.Input("Length", {1}, {3});
  test.Expect("Out", {2, 1, 3, 2}, {1, 0, 0, 1, 1, 1, 0, 1, 1, 0, 0, 0});
}

OP_TEST(update_cache, RefusesRowsBeyondItsEnd) {
  test.Input("Cache", {1, 1, 2, 1}, {1, 2});
  test.Input("X", {1, 1, 1, 1}, {3});
  test.Input("Starts", {1}, {2});
  test.Input("Length", {1}, {2});
  test.ExpectError("1 rows cannot follow the first 2");
}

OP_TEST(rotary_embedding, RotatesTheHalvesOfEachRow) {
  test.Input("X", {2, 4}, {1, 2, 3, 4, 5, 6, 7, 8});
  test.Input("Cos", {4}, {1, 0, 1, 2});
  test.Input("Sin", {4}, {0, 1, 3, 1});
  test.Expect("Out", {2, 4}, {1, -4, 6, 10, 5, -8, 22, 22});
}

}  // namespace
}  // namespace oarlock
