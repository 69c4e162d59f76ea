// How cases become GoogleTest tests.

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <sstream>
#include <utility>

#include "gtest/gtest.h"
#include "oarlock/framework/registry/devices.h"
#include "oarlock/testing/op_case.h"
#include "oarlock/testing/op_test.h"

namespace oarlock {
namespace {

// A built-in operator's cases also run on the kernels that they were not
// written for. This is the dtype whose cases `kernel` borrows, if it does.
std::optional<DataType> LenderOf(const OpInfo& op, const KernelInfo& kernel) {
  const DataType dtype = kernel.key.data_type_;
  if (!op.is_built_in) return std::nullopt;
  if (kernel.is_implicit) return kernel.computes_in;
  if (!kernel.is_built_in || kAllTypes.contains(dtype)) return std::nullopt;
  return dtype == DataType::kFloat8E5M2 ? DataType::kFloat8E4M3Fn
                                        : DataType::kInt64;
}

struct CaseSource {
  // Whether the case is written for this very kernel.
  bool IsFor(const OpInfo& op, const KernelInfo& kernel) const {
    const DataType dtype = kernel.key.data_type_;
    const std::optional<DataType> lender = LenderOf(op, kernel);
    if (lender) return dtypes.contains(dtype) && !dtypes.contains(*lender);
    return dtypes.contains(dtype) && !kernel.is_implicit;
  }

  bool LendsTo(const OpInfo& op, const KernelInfo& kernel) const {
    const std::optional<DataType> lender = LenderOf(op, kernel);
    return lender && dtypes.contains(*lender);
  }

  // Nullopt unless the values fit, and the case then runs that kernel.
  std::optional<OpCase> BorrowedBy(const OpKernelType& kernel) const {
    try {
      OpCase op_case = For(kernel, /*is_borrowed=*/true);
      if (ExercisesKernel(op_case)) return op_case;
    } catch (const ValuesDoNotFit&) {
      return std::nullopt;
    }
    return std::nullopt;
  }

  OpCase For(const OpKernelType& kernel, bool is_borrowed = false) const {
    OpCase op_case{
        .op = GetOp(op_type), .kernel = kernel, .is_borrowed = is_borrowed};
    op_case.use.type = op_type;
    OpTest test(&op_case);
    describe(test);
    return op_case;
  }

  std::string op_type;
  std::string name;
  void (*describe)(OpTest&);
  internal::SourceLine where;
  DataTypeSet dtypes;
};

std::vector<CaseSource>& Sources() {
  static auto* const sources = new std::vector<CaseSource>;
  return *sources;
}

class FunctionTest : public testing::Test {
 public:
  explicit FunctionTest(std::function<void()> body) : body_(std::move(body)) {}
  void TestBody() override { body_(); }

 private:
  std::function<void()> body_;
};

void AddTest(const std::string& suite, const std::string& name,
             internal::SourceLine where, const std::function<void()>& body) {
  testing::RegisterTest(
      suite.c_str(), name.c_str(), nullptr, nullptr, where.file, where.line,
      [body]() -> testing::Test* { return new FunctionTest(body); });
}

std::string KernelText(const OpKernelType& kernel) {
  std::ostringstream text;
  text << kernel;
  return std::move(text).str();
}

void SkipWithout(Place place) {
  try {
    GetDeviceContext(place);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kUnavailable) throw;
    // Said hundreds of times, it would bury the failures.
    static auto* const said = new std::set<std::string>;
    if (said->insert(error.what()).second) GTEST_SKIP() << error.what();
    GTEST_SKIP();
  }
}

void RunOnKernel(const CaseSource& source, const OpKernelType& kernel) {
  SkipWithout(kernel.place_);
  if (!testing::Test::IsSkipped()) RunOpCase(source.For(kernel));
}

void RunBorrowed(const CaseSource& source,
                 const std::vector<OpKernelType>& kernels) {
  SkipWithout(kernels.front().place_);
  if (testing::Test::IsSkipped()) return;
  for (const OpKernelType& kernel : kernels) {
    SCOPED_TRACE(KernelText(kernel));
    if (const auto op_case = source.BorrowedBy(kernel)) RunOpCase(*op_case);
  }
}

void AddTestsOf(const CaseSource& source) {
  try {
    bool has_kernel = false;
    const auto op = GetOp(source.op_type);
    std::map<std::string, std::vector<OpKernelType>> borrowers;
    for (const KernelInfo& kernel : op->kernels) {
      if (source.LendsTo(*op, kernel)) {
        borrowers[std::string(kernel.key.place_.device())].push_back(
            kernel.key);
      }
      if (!source.IsFor(*op, kernel)) continue;
      has_kernel = true;
      std::string suffix = KernelText(kernel.key);
      std::ranges::replace(suffix, '/', '_');
      AddTest(source.op_type, source.name + "/" + suffix, source.where,
              [&source, key = kernel.key] { RunOnKernel(source, key); });
    }
    for (const auto& [device, keys] : borrowers) {
      AddTest(source.op_type, source.name + "/" + device + "_other_dtypes",
              source.where,
              [&source, kernels = keys] { RunBorrowed(source, kernels); });
    }
    OARLOCK_ENFORCE(has_kernel,
                    errors::NotFound("%s has no kernel for any of %s",
                                     source.op_type, source.dtypes));
  } catch (const Error& error) {
    AddTest(source.op_type, source.name, source.where,
            [error] { FAIL() << error.what(); });
  }
}

}  // namespace

bool internal::AddOpTest(const char* op_type, const char* name,
                         void (*describe)(OpTest&), SourceLine where,
                         DataTypeSet dtypes) {
  Sources().push_back({op_type, name, describe, where, dtypes});
  return true;
}

std::vector<std::string> KernelsWithoutCases(
    const std::vector<std::shared_ptr<const OpInfo>>& ops) {
  std::vector<std::string> missing;
  for (const auto& op : ops) {
    for (const KernelInfo& kernel : op->kernels) {
      if (kernel.is_implicit && !op->is_built_in) continue;
      if (std::ranges::none_of(Sources(), [&](const CaseSource& source) {
            if (source.op_type != op->type) return false;
            return source.IsFor(*op, kernel)
                       ? ExercisesKernel(source.For(kernel.key))
                       : source.LendsTo(*op, kernel) &&
                             source.BorrowedBy(kernel.key);
          })) {
        missing.push_back(op->type + " " + KernelText(kernel.key));
      }
    }
  }
  return missing;
}

void RegisterOpTests() {
  if (Sources().empty()) return;
  std::ranges::for_each(Sources(), AddTestsOf);
  AddTest("OpTests", "RunEveryKernelOfTheirOperators", OARLOCK_INTERNAL_HERE,
          [] {
            std::set<std::shared_ptr<const OpInfo>> ops;
            for (const CaseSource& source : Sources()) {
              ops.insert(GetOp(source.op_type));
            }
            EXPECT_EQ(KernelsWithoutCases({ops.begin(), ops.end()}),
                      std::vector<std::string>());
          });
}

}  // namespace oarlock
