// How a case is described.

#include "oarlock/testing/op_test.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "gtest/gtest.h"
#include "oarlock/testing/op_case.h"

namespace oarlock {
namespace {

DataType DtypeFor(const OpCase& op_case, const SlotSchema& slot,
                  DataType given) {
  if (given != DataType::kUndefined) return given;
  const DataTypeSet allowed =
      slot.type_var.empty()
          ? slot.dtypes
          : op_case.op->AllowedTypes(
                op_case.op->schema->FindTypeVar(slot.type_var));
  const DataType kernel = op_case.kernel.data_type_;
  return allowed.contains(kernel) ? kernel : allowed.ToVector().back();
}

// A rounded input would no longer give the results that the case lists.
void CheckBorrowedValues(const OpCase& op_case, const Values& values,
                         DataType dtype, bool may_round) {
  if (!op_case.is_borrowed || dtype != op_case.kernel.data_type_) return;
  may_round &= Tolerance(dtype) > 0;
  for (const Scalar& value : values.get()) {
    if (!value.FitsIn(dtype)) throw ValuesDoNotFit();
    const auto wanted = value.To<double>();
    const double held = VisitDataType(
        dtype, [&]<typename T>() { return Cast<double>(value.To<T>()); });
    if (!may_round && held != wanted && !std::isnan(wanted)) {
      throw ValuesDoNotFit();
    }
  }
}

std::vector<double> Doubles(const Tensor& tensor) {
  std::vector<double> doubles(tensor.numel());
  for (int64_t i = 0; i < std::ssize(doubles); ++i) {
    doubles[i] = tensor.at(i).To<double>();
  }
  return doubles;
}

void AddExpectation(OpCase* op_case, std::string_view slot, const DDim& dims,
                    DataType dtype, std::function<void(const Tensor&)> check) {
  const OpSchema& schema = *op_case->op->schema;
  op_case->use.output_slots.emplace_back(slot);
  op_case->expectations.push_back(
      {std::string(slot),
       DtypeFor(*op_case, schema.outputs[schema.GetOutput(slot)], dtype), dims,
       std::move(check)});
}

std::function<void(const Tensor&)> Matches(const Values& values, bool exactly) {
  return [expected = values.get(), exactly](const Tensor& actual) {
    ASSERT_EQ(actual.numel(), std::ssize(expected))
        << "the case gives the wrong number of values";
    const double tolerance = exactly ? 0 : Tolerance(actual.dtype());
    for (int64_t i = 0; i < std::ssize(expected); ++i) {
      ASSERT_TRUE(IsNear(actual.at(i), expected[i], actual.dtype(), tolerance))
          << "element " << i << " is " << actual.at(i) << ", but should be "
          << expected[i] << ", in " << actual;
    }
  };
}

}  // namespace

DataType OpTest::dtype() const { return case_->kernel.data_type_; }
Place OpTest::place() const { return case_->kernel.place_; }

std::vector<double> OpTest::Input(std::string_view slot, const DDim& dims,
                                  const Values& values, DataType dtype) {
  const OpSchema& schema = *case_->op->schema;
  dtype = DtypeFor(*case_, schema.inputs[schema.GetInput(slot)], dtype);
  CheckBorrowedValues(*case_, values, dtype, /*may_round=*/false);
  return Doubles(
      case_->use.inputs
          .emplace_back(slot, Tensor::FromValues(dtype, dims, values.get()))
          .second);
}

std::vector<double> OpTest::RandomInput(std::string_view slot, const DDim& dims,
                                        double low, double high,
                                        DataType dtype) {
  const OpSchema& schema = *case_->op->schema;
  dtype = DtypeFor(*case_, schema.inputs[schema.GetInput(slot)], dtype);
  if (kUnsignedTypes.contains(dtype)) low = std::max(low, 0.0);
  if (case_->is_borrowed && low > high) throw ValuesDoNotFit();
  std::uniform_real_distribution<double> uniform(low, high);
  std::vector<double> values(dims.numel());
  for (double& value : values) {
    value = uniform(case_->random);
    if (dtype == DataType::kBool) value = value < (low + high) / 2 ? 0 : 1;
    if ((kEveryIntegerType | kFourBitTypes).contains(dtype)) {
      value = std::round(value);
    }
    if (case_->is_borrowed && Scalar(value).FitsIn(dtype)) {
      value = VisitDataType(
          dtype, [&]<typename T>() { return Cast<double>(Cast<T>(value)); });
    }
  }
  return Input(slot, dims, values, dtype);
}

void OpTest::SetLoD(std::string_view slot, LoD lod) {
  for (auto input = case_->use.inputs.rbegin();
       input != case_->use.inputs.rend(); ++input) {
    if (input->first == slot) {
      input->second.set_lod(std::move(lod));
      return;
    }
  }
  throw errors::NotFound("SetLoD() needs an earlier Input(\"%s\")", slot);
}

void OpTest::Attr(std::string_view name, const Attribute& value) {
  case_->use.attrs.insert_or_assign(std::string(name), value);
}

void OpTest::Expect(std::string_view slot, const DDim& dims,
                    const Values& values, DataType dtype) {
  AddExpectation(case_, slot, dims, dtype, Matches(values, /*exactly=*/false));
  CheckBorrowedValues(*case_, values, case_->expectations.back().dtype,
                      /*may_round=*/true);
}

void OpTest::ExpectExactly(std::string_view slot, const DDim& dims,
                           const Values& values, DataType dtype) {
  AddExpectation(case_, slot, dims, dtype, Matches(values, /*exactly=*/true));
  CheckBorrowedValues(*case_, values, case_->expectations.back().dtype,
                      /*may_round=*/true);
}

void OpTest::ExpectThat(std::string_view slot, const DDim& dims,
                        std::function<void(const std::vector<double>&)> check,
                        DataType dtype) {
  AddExpectation(case_, slot, dims, dtype,
                 [check = std::move(check)](const Tensor& actual) {
                   check(Doubles(actual));
                 });
}

void OpTest::ExpectLoD(std::string_view slot, LoD lod) {
  for (auto expected = case_->expectations.rbegin();
       expected != case_->expectations.rend(); ++expected) {
    if (expected->slot == slot) {
      expected->lod = std::move(lod);
      return;
    }
  }
  throw errors::NotFound("ExpectLoD() needs an earlier Expect(\"%s\")", slot);
}

void OpTest::ExpectError(std::string_view text) { case_->error = text; }

}  // namespace oarlock
