#include "oarlock/autodiff/trainer.h"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <set>
#include <utility>

#include "oarlock/autodiff/training_step.h"
#include "oarlock/framework/runtime/feeds.h"
#include "oarlock/platform/random_stream.h"

namespace oarlock {
namespace {

void KeepOnlyWhatOutputsNeed(Program* program) {
  std::set<std::string> live(program->outputs.begin(), program->outputs.end());
  std::set<std::string> mentioned = live;
  std::vector<OpDesc> kept;
  std::vector<OpDesc>& ops = program->main().ops;
  for (auto op = ops.rbegin(); op != ops.rend(); ++op) {
    bool is_needed = false;
    for (const auto& [slot, names] : op->outputs) {
      for (const std::string& name : names) is_needed |= live.erase(name) > 0;
    }
    if (!is_needed) continue;
    for (const auto& [slot, names] : op->outputs) {
      mentioned.insert(names.begin(), names.end());
    }
    for (const auto& [slot, names] : op->inputs) {
      live.insert(names.begin(), names.end());
      mentioned.insert(names.begin(), names.end());
    }
    kept.push_back(std::move(*op));
  }
  ops.assign(kept.rbegin(), kept.rend());
  std::erase_if(program->inputs,
                [&](const std::string& name) { return !live.contains(name); });
  std::erase_if(program->main().vars, [&](const VarDesc& var) {
    return !mentioned.contains(var.name);
  });
}

void SwitchToTestMode(OpDesc* op, Block* block) {
  if (internal::IsBatchNorm(*op)) {
    op->attrs["is_test"] = true;
    op->attrs["trainable_statistics"] = false;
  } else if (op->type == "dropout") {
    op->attrs["is_test"] = true;
    op->inputs.erase("Seed");
    // Mask has another shape in test mode, so its declaration is dropped.
    const auto mask = op->outputs.find("Mask");
    if (mask == op->outputs.end()) return;
    std::erase_if(block->vars, [&](const VarDesc& var) {
      return std::ranges::count(mask->second, var.name) > 0;
    });
  }
}

std::optional<uint64_t> CounterIn(const Scope& state, std::string_view name) {
  const Tensor* counter = state.FindVar(name);
  if (counter == nullptr) return std::nullopt;
  return counter->at(0).To<int64_t>();
}

}  // namespace

Trainer::Trainer(const Program& program, const std::string& loss,
                 const Optimizer& optimizer, const ExecutorOptions& options,
                 const std::vector<std::string>& parameters)
    : forward_(program),
      process_(getpid()),
      compiled_(Executor(options).Compile(
          internal::MakeTrainingStep(program, loss, optimizer, parameters,
                                     &state_, &updated_, &unseeded_))),
      runner_(compiled_) {
  set_learning_rate(optimizer.learning_rate);
  for (const VarDesc& input : compiled_.inputs()) {
    if (state_.FindVar(input.name) == nullptr) inputs_.push_back(input);
  }
}

std::vector<Tensor> Trainer::Step(const Scope& feeds) {
  const std::optional<uint64_t> step = CounterIn(state(), internal::kStepCount);
  {
    const RandomRound round(step.value_or(0),
                            CounterIn(state_, internal::kStepSeed));
    std::vector<Tensor> fed;
    fed.reserve(compiled_.inputs().size());
    for (const VarDesc& input : compiled_.inputs()) {
      const Tensor* own = state_.FindVar(input.name);
      fed.push_back(own != nullptr ? *own : FindFeed(input, feeds));
    }
    runner_.Run(fed, &outputs_);
  }
  const size_t first = outputs_.size() - updated_.size();
  for (size_t i = 0; i < updated_.size(); ++i) {
    std::swap(state_.Var(updated_[i]), outputs_[first + i]);
  }
  if (step) {
    state_.Var(internal::kStepCount) =
        Tensor::FromVector<int64_t>({1}, {static_cast<int64_t>(*step + 1)});
  }
  return {outputs_.begin(), outputs_.begin() + static_cast<ptrdiff_t>(first)};
}

Scope& Trainer::state() {
  ReseedIfForked();
  return state_;
}

const Scope& Trainer::state() const {
  ReseedIfForked();
  return state_;
}

void Trainer::ReseedIfForked() const {
  if (unseeded_.empty() || process_ == getpid()) return;
  process_ = getpid();
  for (const std::string& name : unseeded_) {
    state_.Var(name) = internal::FreshSeedState();
  }
}

double Trainer::learning_rate() const {
  return state_.FindVar(internal::kLearningRate)->at(0).To<double>();
}

void Trainer::set_learning_rate(double rate) {
  OARLOCK_ENFORCE(
      std::isfinite(rate) && rate >= 0,
      errors::InvalidArgument(
          "a learning rate must be finite and not negative, got %s", rate));
  state_.Var(internal::kLearningRate) = Tensor::FromVector<double>({1}, {rate});
}

Program Trainer::Export(const std::vector<std::string>& outputs) const {
  Program program = forward_;
  if (!outputs.empty()) program.outputs = outputs;
  OARLOCK_ENFORCE(!program.outputs.empty(),
                  errors::InvalidArgument(
                      "the program has no outputs, so name those to export"));
  for (OpDesc& op : program.main().ops) SwitchToTestMode(&op, &program.main());
  KeepOnlyWhatOutputsNeed(&program);
  for (VarDesc& var : program.main().vars) {
    if (const Tensor* trained = state_.FindVar(var.name)) {
      var.value = trained->CopyTo(CPUPlace());
    }
  }
  // Refuses an unknown name here, not when the program is used.
  InferTypes(program);
  return program;
}

}  // namespace oarlock
