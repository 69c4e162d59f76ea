// Moves quantising up and dequantising down, past operators that commute with
// them exactly. More values then stay bytes, and the integer operators find
// their operands next to them.

#include <algorithm>
#include <cmath>

#include "absl/container/flat_hash_map.h"
#include "oarlock/passes/fold_constants.h"
#include "oarlock/passes/quantization/quantized_values.h"

namespace oarlock {
namespace {

OpDesc WithInput(OpDesc op, const std::string& x) {
  op.inputs["X"] = {x};
  return op;
}

// Rounding keeps the order, so a clamp before it is a clamp after it.
void AbsorbClamp(Rewriter& rewriter, OpDesc* quantize) {
  const auto out = QuantizedTensor::Of(rewriter, *quantize);
  const OpDesc* before = rewriter.Producer(In(*quantize));
  if (!out || before == nullptr) return;
  const auto clamp = ActivationOf(rewriter, *before);
  if (!clamp || clamp->kind != kernels::Activation::Kind::kClamp) return;
  const int low = AttrOf<int>(*quantize, "min");
  const int high = AttrOf<int>(*quantize, "max");
  if (low > high) return;
  const auto bound = [&](float x) {
    const float steps =
        std::nearbyint(x / out->scale) + static_cast<float>(out->zero);
    return std::clamp(Cast<int>(steps), low, high);
  };
  OpDesc with = WithInput(*quantize, In(*before));
  with.attrs["min"] = bound(clamp->low);
  with.attrs["max"] = bound(clamp->high);
  rewriter.Replace(quantize, std::move(with));
}

void QuantizeBeforeConcat(Rewriter& rewriter, OpDesc* quantize) {
  const OpDesc* concat = rewriter.FusibleProducer(In(*quantize), {"concat"});
  if (concat == nullptr || !QuantizedTensor::Of(rewriter, *quantize)) return;
  OpDesc with = *concat;
  for (std::string& part : with.inputs["X"]) {
    VarDesc like = rewriter.Var(part);
    like.dtype = rewriter.Var(Out(*quantize)).dtype;
    part = rewriter.AddBefore(*quantize, WithInput(*quantize, part), like);
  }
  with.outputs = quantize->outputs;
  rewriter.Replace(quantize, std::move(with));
}

// The slot whose elements `op` only moves or picks from, or null.
const char* MovedSlot(const Rewriter& rewriter, const OpDesc& op) {
  if (rewriter.Is(op, {"slice", "strided_slice"})) return "Input";
  const bool picks =
      rewriter.Is(op, {"pool2d"}) && op.attrs.at("pooling_type") == "max";
  return picks || rewriter.Is(op, {"reshape", "reshape2", "flatten", "flatten2",
                                   "flatten_contiguous_range", "squeeze2",
                                   "unsqueeze2", "transpose", "transpose2",
                                   "split", "gather", "ensure_rank"})
             ? "X"
             : nullptr;
}

void DequantizeAfter(Rewriter& rewriter, OpDesc* op) {
  const char* slot = MovedSlot(rewriter, *op);
  if (slot == nullptr) return;
  const auto source = QuantizedTensor::Behind(rewriter, In(*op, slot));
  if (!source ||
      (op->outputs.size() > 1 && !rewriter.GivesOnly(*op, Out(*op)))) {
    return;
  }
  const OpDesc dequantize = *rewriter.Producer(In(*op, slot));
  OpDesc moving = *op;
  moving.inputs[slot] = {source->name};
  if (op->type == "pool2d") moving.type = "quantized_pool2d";
  const std::vector<std::string> moved =
      rewriter.AddRetypedBefore(*op, moving, kTypes<float>, source->dtype)
          .outputs.at("Out");
  for (size_t i = 0; i < moved.size(); ++i) {
    const std::string& name = op->outputs.at("Out")[i];
    rewriter.Forward(name,
                     rewriter.AddBefore(*op, WithInput(dequantize, moved[i]),
                                        rewriter.Var(name)));
  }
  rewriter.RemoveIfDead(op);
}

// The operator that gives `name`, if it dequantises constants, or null.
const OpDesc* DequantizingOfConstants(const Rewriter& rewriter,
                                      const std::string& name) {
  const OpDesc* op = rewriter.Producer(name, {"affine_dequantize"});
  const auto is_constant = [&](const auto& slot) {
    return rewriter.Var(slot.second[0]).value.IsInitialized();
  };
  return op != nullptr && std::ranges::all_of(op->inputs, is_constant)
             ? op
             : nullptr;
}

// For readers that no integer kernel stands behind: a batch norm, which needs
// its statistics as numbers, and a second quantising of shared weights.
void DequantizeConstantsNow(Rewriter& rewriter, OpDesc* op) {
  OpDesc with = *op;
  for (auto& [slot, names] : with.inputs) {
    const OpDesc* dequantize = DequantizingOfConstants(rewriter, names[0]);
    if (dequantize == nullptr) continue;
    Program program;
    for (const auto& [role, inputs] : dequantize->inputs) {
      if (program.main().FindVar(inputs[0]) == nullptr) {
        program.main().vars.push_back(rewriter.Var(inputs[0]));
      }
    }
    program.main().ops = {*dequantize};
    program.outputs = names;
    names = {rewriter.AddConstant(names[0], Evaluate(program))};
  }
  if (with.inputs != op->inputs) rewriter.Replace(op, std::move(with));
}

// Weights with a scale for each channel take those along when their axes move.
void MoveQuantizedWeights(Rewriter& rewriter, OpDesc* op) {
  if (!rewriter.Is(*op, {"transpose", "transpose2", "unsqueeze2"}) ||
      op->inputs.size() > 1 || !rewriter.GivesOnly(*op, Out(*op))) {
    return;
  }
  const OpDesc* dequantize = DequantizingOfConstants(rewriter, In(*op));
  if (dequantize == nullptr) return;
  OpDesc with = {dequantize->type, {}, {{"Out", {Out(*op)}}}};
  for (const auto& [slot, names] : dequantize->inputs) {
    Tensor value = rewriter.Var(names[0]).value;
    if (slot == "X" || !value.dims().empty()) {
      std::vector<int64_t> dims = value.dims().ToVector();
      dims.insert(dims.begin(), rewriter.Dims(In(*op)).size() - dims.size(), 1);
      Program moving;
      moving.main() = {
          {VarDesc::Constant("x", value.Resize(DDim(dims)))},
          {{op->type, {{"X", {"x"}}}, {{"Out", {"y"}}}, op->attrs}}};
      moving.outputs = {"y"};
      value = Evaluate(moving);
    }
    with.inputs[slot] = {rewriter.AddConstant(names[0], value)};
  }
  rewriter.Replace(op, std::move(with));
}

// The micro-kernels read unsigned bytes. An int8 value that is only ever
// dequantised may as well be one, with a zero point that is 128 higher.
bool MakeUnsigned(Program* program) {
  Rewriter rewriter(program);
  absl::flat_hash_map<std::string, int> dequantizations;
  for (const OpDesc& op : program->main().ops) {
    if (op.type == "affine_dequantize" && QuantizedTensor::Of(rewriter, op)) {
      ++dequantizations[In(op)];
    }
  }
  absl::flat_hash_map<std::string, std::string> unsigned_twins;
  return rewriter.Run([&](OpDesc& op) {
    const auto bytes = QuantizedTensor::Of(rewriter, op);
    if (!bytes || bytes->dtype != DataType::kInt8) return;
    const bool quantizes = op.type == "affine_quantize";
    if (quantizes ? dequantizations[bytes->name] != rewriter.Reads(bytes->name)
                  : !unsigned_twins.contains(bytes->name)) {
      return;
    }
    OpDesc with = op;
    with.inputs["ZeroPoint"] = {rewriter.AddConstant(
        In(op, "ZeroPoint"),
        Tensor::FromValues(DataType::kFloat32, {}, {bytes->zero + 128}))};
    if (!quantizes) {
      return rewriter.Replace(&op,
                              WithInput(with, unsigned_twins[bytes->name]));
    }
    with.attrs["dtype"] = DataType::kUInt8;
    for (const char* bound : {"min", "max"}) {
      with.attrs[bound] =
          std::clamp(AttrOf<int>(op, bound), INT8_MIN, INT8_MAX) + 128;
    }
    unsigned_twins[bytes->name] = Out(
        rewriter.AddRetypedBefore(op, with, kTypes<int8_t>, DataType::kUInt8));
  });
}

bool MoveQuantization(Program* program, Place place) {
  if (!place.is_cpu() || !HasQuantization(*program)) return false;
  bool changed = MakeUnsigned(program);
  Rewriter rewriter(program);
  changed |= rewriter.Run([&](OpDesc& op) {
    if (rewriter.Is(op, {"batch_norm", "affine_quantize"})) {
      DequantizeConstantsNow(rewriter, &op);
    }
    if (rewriter.Is(op, {"affine_quantize"})) {
      AbsorbClamp(rewriter, &op);
      return QuantizeBeforeConcat(rewriter, &op);
    }
    MoveQuantizedWeights(rewriter, &op);
    DequantizeAfter(rewriter, &op);
  });
  return FoldConstants(program, /*keeps_quantized_weights=*/true) || changed;
}

REGISTER_PASS(move_quantization, 220, MoveQuantization);

}  // namespace
}  // namespace oarlock
