#include "gtest/gtest.h"
#include "oarlock/testing/op_test.h"

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  oarlock::RegisterOpTests();
  return RUN_ALL_TESTS();
}
