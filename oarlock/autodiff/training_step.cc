#include "oarlock/autodiff/training_step.h"

#include <bit>
#include <cstring>
#include <map>
#include <utility>

#include "absl/strings/ascii.h"
#include "oarlock/autodiff/backward.h"
#include "oarlock/framework/registry/registry.h"
#include "oarlock/platform/random_stream.h"

namespace oarlock::internal {
namespace {

Tensor CounterFrom(int64_t first) {
  return Tensor::FromVector<int64_t>({1}, {first});
}

class StepBuilder {
 public:
  StepBuilder(Program* program, Scope* state)
      : block_(program->main()), state_(*state) {
    for (size_t i = 0; i < block_.vars.size(); ++i) {
      if (block_.vars[i].persistable) persistables_[block_.vars[i].name] = i;
    }
  }

  // Maps each state variable to the result that is its next value.
  const std::map<std::string, std::string>& updates() const { return updates_; }

  const std::vector<std::string>& unseeded() const { return unseeded_; }

  void KeepRunningStatistics(size_t index) {
    OpDesc& op = block_.ops[index];
    if (op.attrs.at("use_global_stats") == true ||
        (op.attrs.at("is_test") == true &&
         op.attrs.at("trainable_statistics") == false)) {
      return;
    }
    for (const std::string slot : {"Mean", "Variance"}) {
      const std::string name = op.inputs.at(slot).front();
      if (!persistables_.contains(name)) continue;
      MoveToState(name);
      // A layer that is used twice reads the statistics from its last use.
      if (updates_.contains(name)) op.inputs[slot] = {updates_[name]};
      updates_[name] = op.outputs.at(slot + "Out").front();
    }
  }

  // The seed is state, so a resumed run draws the same random numbers.
  void CountDraws(size_t index) {
    OpDesc& op = block_.ops[index];
    if (op.attrs.at("is_test") == true || op.attrs.at("fix_seed") == true ||
        op.inputs.contains("Seed")) {
      return;
    }
    const bool has_seed = !(op.attrs.at("seed") == int64_t{0});
    const std::string name = op.outputs.at("Out").front() + "@Seed";
    op.inputs["Seed"] = {name};
    AddState(name, has_seed ? CounterFrom(static_cast<int64_t>(index) << 32)
                            : FreshSeedState());
    if (!has_seed) unseeded_.push_back(name);
    block_.ops.push_back(
        {"increment", {{"X", {name}}}, {{"Out", {Next(name)}}}});
  }

  // For the other random operators, in bodies too, the trainer opens a
  // RandomRound.
  void CountSteps(const std::vector<OpDesc>& ops) {
    for (const OpDesc& op : ops) {
      for (const auto& [name, body] : op.bodies) CountSteps(body->main().ops);
      const auto info = GetOp(op.type);
      if (!info->is_built_in || !info->schema->is_random ||
          !op.bodies.empty() || op.inputs.contains("Seed")) {
        continue;
      }
      const AttributeMap attrs = info->schema->CheckAttrs(op.attrs);
      const bool is_dropout = op.type == "dropout";
      if (is_dropout ? attrs.at("is_test") == true : !attrs.contains("seed")) {
        continue;
      }
      state_.Var(kStepCount) = CounterFrom(0);
      const bool is_unseeded = is_dropout ? attrs.at("fix_seed") == false
                                          : attrs.at("seed") == int64_t{0};
      if (is_unseeded && state_.FindVar(kStepSeed) == nullptr) {
        state_.Var(kStepSeed) = FreshSeedState();
        unseeded_.emplace_back(kStepSeed);
      }
    }
  }

  void Optimize(const ParamGrad& pair, const Optimizer& optimizer) {
    const DataType dtype = MoveToState(pair.param).dtype;
    const DDim dims = block_.vars[persistables_.at(pair.param)].dims;
    const auto schema = GetOp(optimizer.type)->schema;
    OARLOCK_ENFORCE(
        schema->FindInput("Param") >= 0 && schema->FindInput("Grad") >= 0,
        errors::InvalidArgument(
            "%s is no optimizer: it takes no Param and Grad", optimizer.type));
    OpDesc op{.type = optimizer.type,
              .inputs = {{"Param", {pair.param}},
                         {"Grad", {pair.grad}},
                         {"LearningRate", {std::string(kLearningRate)}}},
              .outputs = {{"ParamOut", {Next(pair.param)}}},
              .origin = "the update of " + pair.param};
    try {
      op.attrs = schema->CheckAttrs(optimizer.attrs);
    } catch (const Error& error) {
      throw error.In(optimizer.type);
    }
    for (const SlotSchema& slot : schema->inputs) {
      if (slot.name == "Param" || schema->FindOutput(slot.name + "Out") < 0) {
        continue;
      }
      const std::string name = pair.param + "@" + slot.name;
      AddState(name, FirstState(slot.name, op.attrs, dtype, dims));
      op.inputs[slot.name] = {name};
      op.outputs[slot.name + "Out"] = {Next(name)};
    }
    block_.ops.push_back(std::move(op));
  }

  void AddState(const std::string& name, Tensor value) {
    block_.vars.push_back({.name = name,
                           .dtype = value.dtype(),
                           .dims = value.dims(),
                           .persistable = true});
    state_.Var(name) = std::move(value);
  }

 private:
  static Tensor FirstState(const std::string& slot, const AttributeMap& attrs,
                           DataType dtype, const DDim& dims) {
    const auto beta =
        attrs.find(absl::AsciiStrToLower(slot.substr(0, slot.rfind("Pow"))));
    if (slot.ends_with("Pow") && beta != attrs.end()) {
      return Tensor::FromValues(
          dtype, {1}, {beta->second.ConvertedLike(Scalar()).Get<Scalar>()});
    }
    Tensor zeros(dtype, dims);
    std::memset(zeros.raw_data(), 0, zeros.byte_size());
    return zeros;
  }

  const VarDesc& MoveToState(const std::string& name) {
    OARLOCK_ENFORCE(persistables_.contains(name),
                    errors::InvalidArgument(
                        "'%s' is no parameter, so it cannot be trained", name));
    VarDesc& var = block_.vars[persistables_.at(name)];
    if (state_.FindVar(name) != nullptr) return var;
    OARLOCK_ENFORCE(
        var.value.IsInitialized(),
        errors::NotFound("parameter '%s' has no value to start from", name));
    // It is copied, since later steps reuse this memory for their outputs.
    state_.Var(name) = std::exchange(var.value, {}).CopyTo(CPUPlace());
    return var;
  }

  std::string Next(const std::string& name) {
    return updates_[name] = name + "@NEXT";
  }

  Block& block_;
  Scope& state_;
  std::map<std::string, size_t> persistables_;
  std::map<std::string, std::string> updates_;
  std::vector<std::string> unseeded_;
};

}  // namespace

// Rotates a fresh key, whose low bits vary, since the step count goes there.
Tensor FreshSeedState() {
  return CounterFrom(static_cast<int64_t>(std::rotl(FreshKey(), 32) >> 2));
}

bool IsBatchNorm(const OpDesc& op) {
  return (op.type == "batch_norm" || op.type == "sync_batch_norm") &&
         GetOp(op.type)->is_built_in;
}

Program MakeTrainingStep(Program program, const std::string& loss,
                         const Optimizer& optimizer,
                         const std::vector<std::string>& parameters,
                         Scope* state, std::vector<std::string>* updated,
                         std::vector<std::string>* unseeded) {
  program.outputs.insert(program.outputs.begin(), loss);
  const std::vector<ParamGrad> pairs =
      AppendBackward(&program, loss, parameters);
  StepBuilder step(&program, state);
  const std::vector<OpDesc>& ops = program.main().ops;
  for (size_t i = 0, count = ops.size(); i < count; ++i) {
    if (IsBatchNorm(ops[i])) step.KeepRunningStatistics(i);
    if (ops[i].type == "dropout") step.CountDraws(i);
  }
  step.CountSteps(ops);
  *unseeded = step.unseeded();
  step.AddState(std::string(kLearningRate),
                Tensor::FromVector<double>({1}, {optimizer.learning_rate}));
  for (const ParamGrad& pair : pairs) step.Optimize(pair, optimizer);
  for (const auto& [name, next] : step.updates()) {
    updated->push_back(name);
    program.outputs.push_back(next);
  }
  return program;
}

}  // namespace oarlock::internal
