// How cases become GoogleTest tests.

#include <algorithm>
#include <functional>
#include <set>
#include <sstream>
#include <utility>

#include "gtest/gtest.h"
#include "oarlock/framework/registry/devices.h"
#include "oarlock/testing/op_case.h"
#include "oarlock/testing/op_test.h"

namespace oarlock {
namespace {

struct CaseSource {
  OpCase For(const OpKernelType& kernel) const {
    OpCase op_case{.op = GetOp(op_type), .kernel = kernel};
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

void RunOnKernel(const CaseSource& source, const OpKernelType& kernel) {
  try {
    GetDeviceContext(kernel.place_);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kUnavailable) throw;
    // Said hundreds of times, it would bury the failures.
    static auto* const said = new std::set<std::string>;
    if (said->insert(error.what()).second) GTEST_SKIP() << error.what();
    GTEST_SKIP();
  }
  RunOpCase(source.For(kernel));
}

void AddTestsOf(const CaseSource& source) {
  try {
    bool has_kernel = false;
    for (const KernelInfo& kernel : GetOp(source.op_type)->kernels) {
      if (!source.dtypes.contains(kernel.key.data_type_)) continue;
      has_kernel = true;
      std::string suffix = KernelText(kernel.key);
      std::ranges::replace(suffix, '/', '_');
      AddTest(source.op_type, source.name + "/" + suffix, source.where,
              [&source, key = kernel.key] { RunOnKernel(source, key); });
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
      if (std::ranges::none_of(Sources(), [&](const CaseSource& source) {
            return source.op_type == op->type &&
                   source.dtypes.contains(kernel.key.data_type_) &&
                   ExercisesKernel(source.For(kernel.key));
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
