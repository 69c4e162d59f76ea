// Tests of an operator's kernels, written once for all dtypes and places:
//
//   OP_TEST(elementwise_add, BroadcastsARow) {
//     test.Input("X", {2, 2}, {1, 2, 3, 4});
//     test.Input("Y", {2}, {10, 20});
//     test.Expect("Out", {2, 2}, {11, 22, 13, 24});
//   }
//
// Each kernel of the operator gets a GoogleTest test of its own, such as
// elementwise_add.BroadcastsARow/cpu_float16, which is skipped if the machine
// lacks the device. A third argument narrows the dtypes: kFloatTypes, say.
// Kernels for dtypes that the maker does not declare need no case, and get
// none.
//
// The case runs with its inputs fed and as constants, on one thread and on
// several, and in each layout that the kernel takes. Besides the results, it
// checks that inference agrees with them, also with dims left unknown; that the
// kernel wrote all of each output and nothing around it; and that the inputs
// are untouched. If the operator has a grad maker, the float32 and float64
// cases on the CPU compare its gradients with finite differences.

#ifndef OARLOCK_TESTING_OP_TEST_H_
#define OARLOCK_TESTING_OP_TEST_H_

#include <functional>
#include <initializer_list>
#include <memory>
#include <string_view>
#include <vector>

#include "oarlock/framework/op_registry.h"

#define OP_TEST(op_type, Name, ...)                                      \
  static void OarlockOpTest_##op_type##_##Name(::oarlock::OpTest& test); \
  OARLOCK_INTERNAL_REGISTER(                                             \
      AddOpTest(#op_type, #Name, &OarlockOpTest_##op_type##_##Name,      \
                OARLOCK_INTERNAL_HERE __VA_OPT__(, ) __VA_ARGS__))       \
  static void OarlockOpTest_##op_type##_##Name(::oarlock::OpTest& test)

namespace oarlock {

struct OpCase;

// The elements of a tensor, row-major, whatever its dtype.
class Values {
 public:
  // NOLINTBEGIN(google-explicit-constructor)
  Values(std::initializer_list<Scalar> values) : values_(values) {}
  template <typename T>
  Values(const std::vector<T>& values)
      : values_(values.begin(), values.end()) {}
  // NOLINTEND(google-explicit-constructor)

  const std::vector<Scalar>& get() const { return values_; }

 private:
  std::vector<Scalar> values_;
};

// Describes one case for one kernel. Calling Input() or Expect() again on a
// duplicable slot adds a tensor to it.
class OpTest {
 public:
  explicit OpTest(OpCase* described) : case_(described) {}

  // Of the kernel under test.
  DataType dtype() const;
  Place place() const;

  // These return the elements as the tensor holds them, for a reference to use.
  // Without a dtype, it is the kernel's, or else the last that the slot allows.
  std::vector<double> Input(std::string_view slot, const DDim& dims,
                            const Values& values,
                            DataType dtype = DataType::kUndefined);
  // Uniform, and the same on every run.
  std::vector<double> RandomInput(std::string_view slot, const DDim& dims,
                                  double low = -1, double high = 1,
                                  DataType dtype = DataType::kUndefined);
  // For the tensor last added to `slot`.
  void SetLoD(std::string_view slot, LoD lod);

  void Attr(std::string_view name, const Attribute& value);

  // Integers and bools must be equal. Floats must be within the tolerance of
  // their dtype, times the larger of 1 and the expected magnitude: 1e-12 for
  // float64, 1e-5 for float32, and one unit in the last place for the others.
  // Without a dtype, it is as for Input().
  void Expect(std::string_view slot, const DDim& dims, const Values& values,
              DataType dtype = DataType::kUndefined);
  // Floats must equal `values` rounded to their dtype, in sign too.
  void ExpectExactly(std::string_view slot, const DDim& dims,
                     const Values& values,
                     DataType dtype = DataType::kUndefined);
  // For results that only have properties. `check` uses GoogleTest's macros.
  void ExpectThat(std::string_view slot, const DDim& dims,
                  std::function<void(const std::vector<double>&)> check,
                  DataType dtype = DataType::kUndefined);
  // For the tensor last expected in `slot`.
  void ExpectLoD(std::string_view slot, LoD lod);
  // Compiling or running must throw an Error that names the operator and
  // contains `text`.
  void ExpectError(std::string_view text);

 private:
  OpCase* case_;
};

// Registers the cases with GoogleTest, and a test that fails if some kernel of
// an operator with cases is run by none. The kit's main() calls it; a main() of
// your own must, after InitGoogleTest().
void RegisterOpTests();

namespace internal {
bool AddOpTest(const char* op_type, const char* name, void (*describe)(OpTest&),
               SourceLine where, DataTypeSet dtypes = kEveryType);
}  // namespace internal

}  // namespace oarlock

#endif  // OARLOCK_TESTING_OP_TEST_H_
