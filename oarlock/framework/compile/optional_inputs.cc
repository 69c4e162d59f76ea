#include "oarlock/framework/compile/optional_inputs.h"

#include <algorithm>
#include <mutex>
#include <utility>

#include "oarlock/platform/tables_mutex.h"

namespace oarlock {
namespace {

// Each has its own copy of the packed weights.
constexpr size_t kMostCompiledAgain = 4;

bool IsOptionalInput(const VarDesc& var) {
  return var.feed_dims && var.value.IsInitialized();
}

VarDesc AsFedInput(const VarDesc& constant) {
  return {.name = constant.name,
          .dtype = constant.value.dtype(),
          .dims = *constant.feed_dims};
}

}  // namespace

std::shared_ptr<OptionalInputs> OptionalInputs::Of(
    const Program& program, const ExecutorOptions& options) {
  if (std::ranges::none_of(program.main().vars, IsOptionalInput)) {
    return nullptr;
  }
  auto inputs = std::make_shared<OptionalInputs>();
  inputs->program_ = program;
  inputs->options_ = options;
  for (const VarDesc& var : program.main().vars) {
    if (IsOptionalInput(var)) inputs->list_.push_back(AsFedInput(var));
  }
  return inputs;
}

CompiledProgram OptionalInputs::Feeding(const std::vector<std::string>& names) {
  const NameSet fed(names.begin(), names.end());
  {
    const std::scoped_lock lock(TablesMutex());
    const auto found = compiled_.find(fed);
    if (found != compiled_.end()) return found->second;
  }
  CompiledProgram compiled = Executor(options_).Compile(WithInputs(fed));
  // Freed after the lock is released.
  std::map<NameSet, CompiledProgram> dropped;
  const std::scoped_lock lock(TablesMutex());
  if (compiled_.size() >= kMostCompiledAgain) dropped.swap(compiled_);
  return compiled_.try_emplace(fed, std::move(compiled)).first->second;
}

Program OptionalInputs::WithInputs(NameSet names) const {
  Program program = program_;
  for (VarDesc& var : program.main().vars) {
    if (IsOptionalInput(var) && names.erase(var.name) > 0) {
      var = AsFedInput(var);
      program.inputs.push_back(var.name);
    }
    var.feed_dims.reset();
  }
  OARLOCK_ENFORCE(names.empty(),
                  errors::NotFound("the program has no optional input '%s'",
                                   *names.begin()));
  return program;
}

}  // namespace oarlock
