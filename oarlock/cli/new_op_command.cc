#include <algorithm>
#include <filesystem>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "oarlock/cli/command.h"
#include "oarlock/formats/files/staged_files.h"
#include "oarlock/framework/registry/registry.h"

namespace oarlock::cli {
namespace {

// Leaves room in a file's name for what is added to it.
constexpr size_t kLongestName = 100;

constexpr std::string_view kOperator =
    R"file(#include <cstdint>

#include "oarlock/autodiff/gradient.h"
#include "oarlock/framework/op_registry.h"

namespace {

// The slots, dtypes and attributes. Programs are checked against these.
class Maker : public oarlock::OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", oarlock::kFloatTypes);
    AddInput("X", "Any tensor.").OfType("T");
    AddOutput("Out", "X, scaled.").OfType("T");
    AddAttr<float>("factor", "The multiplier.").SetDefault(2);
    AddComment("Multiplies X by a factor.");
  }
};

// The shape rule. Until the program runs, a size may be unknown, and reads -1.
class Op : public oarlock::OperatorWithKernel {
 public:
  void InferShape(oarlock::InferShapeContext* ctx) const override {
    ctx->SetOutputDim("Out", ctx->GetInputDim("X"));
    ctx->ShareLoD("X", "Out");
  }
};

// Out arrives sized and allocated. Every element of it must be written.
template <typename T>
class Kernel : public oarlock::OpKernel<T> {
 public:
  void Compute(const oarlock::ExecutionContext& ctx) const override {
    const float factor = ctx.Attr<float>("factor");
    const int64_t count = ctx.Input("X")->numel();
    const T* x = ctx.Input("X")->data<T>();
    T* out = ctx.Output("Out")->data<T>();
    for (int64_t i = 0; i < count; ++i) out[i] = static_cast<T>(x[i] * factor);
  }
};

// The gradient, in terms of other operators. The tests compare it with finite
// differences. Leave it out if nothing is to be trained through the operator.
class Grad : public oarlock::GradOpMaker {
 public:
  void Make(const oarlock::GradContext& ctx) const override {
    ctx.SetInputGrad("X", ctx.OutputGrad("Out") * ctx.Attr<float>("factor"));
  }
};

REGISTER_OPERATOR(@NAME@, Op, Maker, Grad);
REGISTER_OP_KERNELS(@NAME@, Kernel, oarlock::kFloatTypes);

}  // namespace
)file";

constexpr std::string_view kTest =
    R"file(// Each case runs on every kernel: each dtype, on each device.

#include "oarlock/testing/op_test.h"

OP_TEST(@NAME@, DoublesByDefault) {
  test.Input("X", {2, 2}, {1, -2, 0.5, 0});
  test.Expect("Out", {2, 2}, {2, -4, 1, 0});
}

OP_TEST(@NAME@, TakesAFactor) {
  test.Input("X", {}, {3});
  test.Attr("factor", -0.5);
  test.Expect("Out", {}, {-1.5});
}
)file";

constexpr std::string_view kBuild =
    R"file(cmake_minimum_required(VERSION 3.25)
project(@NAME@_op LANGUAGES CXX)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

find_package(Oarlock REQUIRED)

oarlock_add_plugin(@NAME@_op @NAME@_op.cc)

enable_testing()
add_test(NAME check_op
  COMMAND Oarlock::cli check-op @NAME@ --plugin $<TARGET_FILE:@NAME@_op>)

if(TARGET GTest::gtest AND TARGET Oarlock::op_test)
  add_executable(@NAME@_op_test @NAME@_op_test.cc)
  target_link_libraries(@NAME@_op_test PRIVATE @NAME@_op Oarlock::op_test)
  add_test(NAME cases COMMAND @NAME@_op_test)
else()
  message(STATUS "Without GoogleTest, the cases of @NAME@_op_test.cc are left out")
endif()
)file";

constexpr std::string_view kNextSteps =
    R"file(
In that folder, try it at once:
  oarlock check-op @NAME@ --plugin @NAME@_op.cc
To run its cases too, with CMAKE_PREFIX_PATH naming where Oarlock is installed:
  cmake -B build && cmake --build build && ctest --test-dir build
)file";

class NewOpCommand : public Command {
 public:
  std::vector<Option> Options() override {
    return {{"NAME", "", "The operator's name, such as my_op", &name_},
            {"DIR", "", "The project's folder", &folder_}};
  }

  void Run(std::ostream& out) override {
    CheckName();
    OARLOCK_ENFORCE(!folder_.empty(),
                    errors::InvalidArgument("DIR needs a folder's name"));
    formats::StagedFiles files;
    for (const auto& [file, text] : {std::pair{"@NAME@_op.cc", kOperator},
                                     {"@NAME@_op_test.cc", kTest},
                                     {"CMakeLists.txt", kBuild}}) {
      const auto path = std::filesystem::path(folder_) / Named(file);
      std::error_code ignored;
      OARLOCK_ENFORCE(
          !std::filesystem::exists(
              std::filesystem::symlink_status(path, ignored)),
          errors::AlreadyExists("%s exists already", path.string()));
      files.Begin(path);
      files.Write(Named(text));
      out << "wrote " << path.string() << '\n';
    }
    files.Commit();
    out << Named(kNextSteps);
  }

 private:
  // It goes into C++, CMake and file names as it is.
  void CheckName() const {
    const auto is_allowed = [](char c) {
      return absl::ascii_isalnum(c) || c == '_';
    };
    OARLOCK_ENFORCE(
        absl::ascii_isalpha(name_[0]) &&
            std::ranges::all_of(name_, is_allowed) &&
            name_.size() <= kLongestName,
        errors::InvalidArgument(
            "'%s' cannot name an operator: use a letter, then letters, digits "
            "and underscores, at most %d in all",
            name_, kLongestName));
    OARLOCK_ENFORCE(
        !HasOp(name_),
        errors::AlreadyExists("there is an operator '%s' already", name_));
  }

  std::string Named(std::string_view text) const {
    return absl::StrReplaceAll(std::string(text), {{"@NAME@", name_}});
  }

  std::string name_;
  std::string folder_;
};

}  // namespace

std::unique_ptr<Command> MakeNewOpCommand() {
  return std::make_unique<NewOpCommand>();
}

}  // namespace oarlock::cli
