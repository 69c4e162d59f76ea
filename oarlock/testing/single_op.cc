#include "oarlock/testing/single_op.h"

#include <algorithm>
#include <cmath>

#include "oarlock/framework/registry/registry.h"

namespace oarlock {

Program SingleOp::ToProgram(InputMode mode) const {
  Program program;
  OpDesc op{.type = type, .attrs = attrs};
  const auto add = [](VariableNameMap& slots, const std::string& slot,
                      const std::string& prefix) {
    std::vector<std::string>& names = slots[slot];
    return names.emplace_back(prefix + slot + std::to_string(names.size()));
  };
  for (const auto& [slot, tensor] : inputs) {
    VarDesc var = VarDesc::Constant(add(op.inputs, slot, "in."), tensor);
    if (mode != InputMode::kConstant) {
      var.value = Tensor();
      var.persistable = false;
      program.inputs.push_back(var.name);
    }
    if (mode == InputMode::kFedWithUnknownDims) {
      var.dims = DDim::Unknown(var.dims.size());
    }
    program.main().vars.push_back(std::move(var));
  }
  for (const std::string& slot : output_slots) {
    program.outputs.push_back(add(op.outputs, slot, "out."));
  }
  for (const SlotSchema& slot : GetOp(type)->schema->outputs) {
    if (!slot.dispensable && !op.outputs.contains(slot.name)) {
      add(op.outputs, slot.name, "out.");
    }
  }
  program.main().ops.push_back(std::move(op));
  return program;
}

std::vector<Tensor> SingleOp::Feeds(InputMode mode) const {
  std::vector<Tensor> feeds;
  if (mode == InputMode::kConstant) return feeds;
  for (const auto& [slot, tensor] : inputs) feeds.push_back(tensor);
  return feeds;
}

double Tolerance(DataType dtype) {
  switch (dtype) {
    case DataType::kFloat64:
      return 1e-12;
    case DataType::kFloat32:
      return 1e-5;
    case DataType::kFloat16:
      return 0x1p-10;
    case DataType::kBFloat16:
      return 0x1p-7;
    case DataType::kFloat8E4M3Fn:
      return 0x1p-3;
    case DataType::kFloat8E5M2:
      return 0x1p-2;
    default:
      return 0;
  }
}

bool IsNear(const Scalar& actual, const Scalar& expected, DataType dtype,
            double tolerance) {
  if (actual.dtype() != DataType::kFloat64) {
    if (expected.dtype() == DataType::kFloat64) {
      return actual.To<double>() == expected.To<double>();
    }
    if (actual.dtype() == DataType::kUInt64 ||
        expected.dtype() == DataType::kUInt64) {
      return actual == expected;
    }
    return actual.To<int64_t>() == expected.To<int64_t>();
  }
  const auto want = expected.To<double>();
  const Scalar rounded =
      VisitDataType(dtype, [&]<typename T>() { return Scalar(Cast<T>(want)); });
  if (actual == rounded) return true;
  return tolerance > 0 && std::isfinite(want) &&
         std::abs(actual.To<double>() - want) <=
             tolerance * std::max(1.0, std::abs(want));
}

}  // namespace oarlock
