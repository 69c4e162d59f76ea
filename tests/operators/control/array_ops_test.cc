#include <vector>

#include "oarlock/testing/op_test.h"

namespace oarlock {
namespace {

// The uint8 items [7, 8] and then, if asked for, [9].
std::vector<int> Packed(int items) {
  std::vector<int> bytes;
  for (const std::vector<int>& item : {std::vector{7, 8}, std::vector{9}}) {
    if (items-- == 0) break;
    for (const int number : {20, 1, static_cast<int>(item.size())}) {
      bytes.insert(bytes.end(), {number, 0, 0, 0, 0, 0, 0, 0});
    }
    bytes.insert(bytes.end(), item.begin(), item.end());
  }
  return bytes;
}

OP_TEST(array_write, Appends) {
  test.Input("Array", {26}, Packed(1));
  test.Input("X", {1}, {9});
  test.Input("I", {}, {1});
  test.Expect("Out", {51}, Packed(2));
}

OP_TEST(array_write, LeavesNoGaps) {
  test.Input("Array", {0}, {});
  test.Input("X", {1}, {9});
  test.Input("I", {}, {1});
  test.ExpectError("no place 1");
}

OP_TEST(array_read, CountsFromTheEnd) {
  test.Input("Array", {51}, Packed(2));
  test.Input("I", {}, {-2});
  test.Attr("dtype", DataType::kUInt8);
  test.Expect("Out", {2}, {7, 8});
}

OP_TEST(array_length, Counts) {
  test.Input("Array", {51}, Packed(2));
  test.Expect("Out", {}, {2});
}

OP_TEST(array_length, RefusesOtherBytes) {
  test.Input("Array", {3}, {1, 2, 3});
  test.ExpectError("not made by array_write");
}

OP_TEST(array_to_tensor, Joins) {
  test.Input("Array", {51}, Packed(2));
  test.Attr("dtype", DataType::kUInt8);
  test.Expect("Out", {3}, {7, 8, 9});
  test.Expect("OutIndex", {2}, {2, 1});
}

}  // namespace
}  // namespace oarlock
