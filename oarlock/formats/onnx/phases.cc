#include "oarlock/formats/onnx/phases.h"

#include <cmath>
#include <memory>
#include <numbers>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"

namespace oarlock::formats::onnx {

namespace {

using Numbers = absl::flat_hash_map<std::string, double>;

const std::string& Operand(const OpDesc& op, const char* slot) {
  return op.inputs.at(slot).at(0);
}

// Follows a block's operators in order.
class PhaseFinder {
 public:
  PhaseFinder(const Block& block, Numbers passed_in)
      : numbers_(std::move(passed_in)) {
    for (const VarDesc& var : block.vars) {
      if (var.value.IsInitialized() && var.value.dims().empty() &&
          kFloatTypes.contains(var.dtype) && !var.feed_dims) {
        numbers_[var.name] = var.value.at(0).To<double>();
      }
    }
  }

  void Add(const OpDesc& op) {
    const auto results = op.outputs.find("Out");
    if (results == op.outputs.end()) return;
    const bool is_spectrum = op.type == "dft" || PicksFromSpectrum(op);
    for (const std::string& name : results->second) {
      writers_[name] = &op;
      if (is_spectrum) spectra_.insert(name);
    }
  }

  // The inputs of atan2, if `op` ends this spelling of it, with a = atan(y /
  // x): where(x < 0, where(y > 0, a + pi, a - pi), a).
  std::optional<VariableNameMap> Match(const OpDesc& op) const {
    if (op.type != "where" || spectra_.empty()) return std::nullopt;
    const OpDesc* angle = Writer(op, "Y", "atan");
    const OpDesc* turned = Writer(op, "X", "where");
    if (angle == nullptr || turned == nullptr) return std::nullopt;
    const OpDesc* slope = Writer(*angle, "X", "elementwise_div");
    if (slope == nullptr) return std::nullopt;
    const std::string& y = Operand(*slope, "X");
    const std::string& x = Operand(*slope, "Y");
    const std::string& a = Operand(op, "Y");
    const bool is_phase =
        spectra_.contains(x) && spectra_.contains(y) &&
        Takes(Writer(op, "Condition", "less_than"), x, 0) &&
        Takes(Writer(*turned, "Condition", "greater_than"), y, 0) &&
        Takes(Writer(*turned, "X", "elementwise_add"), a, std::numbers::pi) &&
        Takes(Writer(*turned, "Y", "elementwise_sub"), a, std::numbers::pi);
    if (!is_phase) return std::nullopt;
    return VariableNameMap{{"X1", {y}}, {"X2", {x}}};
  }

  // A body's last inputs are those that stay as `op` passes them.
  Numbers PassedTo(const Program& body, const OpDesc& op) const {
    Numbers passed;
    const auto fixed = op.inputs.find(op.type == "while" ? "Shared" : "X");
    if (fixed == op.inputs.end()) return passed;
    size_t input = body.inputs.size() - fixed->second.size();
    for (const std::string& name : fixed->second) {
      if (numbers_.contains(name)) {
        passed[body.inputs.at(input)] = numbers_.at(name);
      }
      ++input;
    }
    return passed;
  }

 private:
  bool PicksFromSpectrum(const OpDesc& op) const {
    if (op.type == "slice") return spectra_.contains(Operand(op, "Input"));
    return (op.type == "cast" || op.type == "gather" || op.type == "split" ||
            op.type == "reshape2" || op.type == "transpose2" ||
            op.type == "squeeze2" || op.type == "unsqueeze2") &&
           spectra_.contains(Operand(op, "X"));
  }

  // Null if an operator of another type writes that input.
  const OpDesc* Writer(const OpDesc& reader, const char* slot,
                       std::string_view type) const {
    const auto found = writers_.find(Operand(reader, slot));
    return found != writers_.end() && found->second->type == type
               ? found->second
               : nullptr;
  }

  // The number may be rounded to float16.
  bool Takes(const OpDesc* op, const std::string& value, double number) const {
    if (op == nullptr || Operand(*op, "X") != value) return false;
    const auto found = numbers_.find(Operand(*op, "Y"));
    return found != numbers_.end() &&
           std::abs(found->second - number) <= 5e-4 * number;
  }

  Numbers numbers_;
  absl::flat_hash_map<std::string, const OpDesc*> writers_;
  absl::flat_hash_set<std::string> spectra_;
};

void Restore(Program* program, Numbers passed_in) {
  PhaseFinder finder(program->main(), std::move(passed_in));
  for (OpDesc& op : program->main().ops) {
    if (std::optional<VariableNameMap> inputs = finder.Match(op)) {
      op.type = "atan2";
      op.inputs = *std::move(inputs);
      op.attrs.clear();
    }
    finder.Add(op);
    for (auto& [name, body] : op.bodies) {
      auto restored = std::make_shared<Program>(*body);
      Restore(restored.get(), finder.PassedTo(*body, op));
      body = std::move(restored);
    }
  }
}

}  // namespace

void RestorePhases(Program* program) { Restore(program, {}); }

}  // namespace oarlock::formats::onnx
