#ifndef TESTS_SUPPORT_PROGRAMS_H_
#define TESTS_SUPPORT_PROGRAMS_H_

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "oarlock/formats/io.h"
#include "oarlock/framework/executor.h"

namespace oarlock {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

// What `action` throws, or "no error".
inline std::string ErrorOf(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

// Matches a function that throws an Error with all of `texts` in its message.
template <typename... Texts>
auto ThrowsError(const Texts&... texts) {
  return testing::ThrowsMessage<Error>(AllOf(testing::_, HasSubstr(texts)...));
}

inline CompiledProgram Compile(std::string_view text,
                               const ExecutorOptions& options = {}) {
  return Executor(options).Compile(ParseProgram(text));
}

inline Tensor Floats(const std::vector<float>& values) {
  return Tensor::FromVector({values.size()}, values);
}

inline Tensor Ints(const std::vector<int64_t>& values) {
  return Tensor::FromVector({values.size()}, values);
}

// "type kernel" for each step.
inline std::vector<std::string> StepsOf(const CompiledProgram& program) {
  std::vector<std::string> steps;
  for (const StepInfo& step : program.steps()) {
    steps.push_back(step.type + " " + testing::PrintToString(step.kernel));
  }
  return steps;
}

}  // namespace oarlock

#endif  // TESTS_SUPPORT_PROGRAMS_H_
