#include "oarlock/operators/elementwise/register_run.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <string_view>

#include "oarlock/operators/common/piecewise.h"

namespace oarlock {
namespace {

using kernels::Instruction;
using Code = Instruction::Code;

// The instructions for a binary operator whose running value is X, and Y.
struct BinaryForm {
  std::string_view type;
  std::optional<Code> as_x;
  std::optional<Code> as_y;
};

constexpr auto kBinaryForms = std::to_array<BinaryForm>({
    {"elementwise_add", Code::kAdd, Code::kAdd},
    {"elementwise_sub", Code::kSubtract, Code::kSubtractFrom},
    {"elementwise_mul", Code::kMultiply, Code::kMultiply},
    {"elementwise_div", Code::kDivide, Code::kDivideInto},
    // These cannot swap operands: the order decides between 0.0 and -0.0.
    {"elementwise_max", Code::kMaximum, std::nullopt},
    {"elementwise_min", Code::kMinimum, std::nullopt},
    {"where_positive", std::nullopt, Code::kWherePositive},
});

bool AddUnary(const Node& node, kernels::RegisterChain* chain) {
  const std::string& type = node.op->type;
  const auto number = [&](const char* name) {
    return node.attrs.at(name).Get<float>();
  };
  if (type == "scale") {
    const float bias = number("bias");
    const bool is_after = node.attrs.at("bias_after_scale") == true;
    const Instruction shift = {.code = Code::kAdd, .constant = bias};
    const bool shifts = bias != 0 || !std::signbit(bias);
    if (shifts && !is_after) chain->push_back(shift);
    chain->push_back({.code = Code::kMultiply, .constant = number("scale")});
    if (shifts && is_after) chain->push_back(shift);
  } else if (type == "abs" || type == "square") {
    chain->push_back({type == "abs" ? Code::kMagnitude : Code::kSquare});
  } else if (const auto activation = AsActivation(type, number)) {
    chain->push_back({.code = Code::kActivate, .activation = *activation});
  } else {
    return false;
  }
  return true;
}

bool AddBinary(const Plan& function, const Node& node, ValueId running,
               RegisterRun* run) {
  const auto* form =
      std::ranges::find(kBinaryForms, node.op->type, &BinaryForm::type);
  if (form == kBinaryForms.end()) return false;
  const bool is_x = node.Inputs()[0] == running;
  const ValueId other = node.Inputs()[is_x ? 1 : 0];
  const std::optional<Code> code = is_x ? form->as_x : form->as_y;
  if (!code || (other == running && code != Code::kMultiply)) return false;

  if (other == running) {
    run->chain.push_back({Code::kSquare});
  } else if (const Value& value = function.values[other]; value.is_foldable) {
    run->chain.push_back(
        {.code = *code, .constant = *value.tensor.data<float>()});
  } else {
    const auto input = static_cast<int>(std::ranges::find(run->inputs, other) -
                                        run->inputs.begin());
    if (input == kernels::kMaxOperands) return false;
    if (input == std::ssize(run->inputs)) run->inputs.push_back(other);
    run->chain.push_back({*code, input});
  }
  return true;
}

bool AddStep(const Plan& function, const Step& step, ValueId running,
             RegisterRun* run) {
  const Node& node = step.node;
  if (step.key.data_type_ != DataType::kFloat32 || node.op->is_replaced) {
    return false;
  }
  return node.Inputs().size() == 1 ? AddUnary(node, &run->chain)
                                   : AddBinary(function, node, running, run);
}

RegisterRun RunThrough(const Plan& function, size_t first, ValueId running) {
  RegisterRun run = {.inputs = {running}, .chain = {}};
  for (const Step& step : std::span(function.steps).subspan(first)) {
    const bool follows =
        run.steps == 0 || std::ranges::count(step.node.Inputs(), running) ==
                              std::max(function.uses[running].reads, 1);
    if (!follows || !AddStep(function, step, running, &run)) break;
    running = step.node.Outputs()[0];
    ++run.steps;
  }
  return run;
}

}  // namespace

RegisterRun RegisterRun::From(const Plan& function, size_t first) {
  for (const ValueId start : function.steps[first].node.Inputs()) {
    if (function.values[start].is_foldable) continue;
    if (RegisterRun run = RunThrough(function, first, start); run.steps > 0) {
      return run;
    }
  }
  return {};
}

}  // namespace oarlock
