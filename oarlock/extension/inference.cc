// Runs an operator's shape and dtype functions, or Paddle's defaults for them.

#include <exception>
#include <optional>

#include "oarlock/extension/invocation.h"
#include "oarlock/framework/ir/tensor_access.h"

namespace oarlock::extension::detail {
namespace {

// The input slot that an output is like if no function says otherwise, or -1.
int ModelFor(const PaddleOp& op, const PaddleOp::Slot& output) {
  if (output.updates >= 0) return output.updates;
  if (output.gradient_of >= 0) return output.gradient_of;
  const bool is_one_to_one = op.inputs.size() == 1 && op.outputs.size() == 1 &&
                             op.inputs[0].is_list == output.is_list;
  return is_one_to_one ? 0 : -1;
}

oarlock::DataType DefaultDtype(const PaddleOp& op, const OpContext& ctx,
                               int slot, size_t index) {
  if (const int model = ModelFor(op, op.outputs[slot]);
      model >= 0 && index < InputsAt(ctx, model).size()) {
    return InputsAt(ctx, model)[index]->dtype();
  }
  const OpCall& call = internal::Bodies::CallOf(ctx);
  for (const oarlock::Tensor* input : call.TensorsOf(call.node->Inputs())) {
    if (!op.is_gradient || kFloatTypes.contains(input->dtype())) {
      return input->dtype();
    }
  }
  return oarlock::DataType::kFloat32;
}

// What the shape function gives with `unknown` for each size that is not known.
SlotDims CallShapeFunction(const PaddleOp& op, const OpContext& ctx,
                           int64_t unknown) {
  Invocation<Shape> call(op, ctx, "shape function",
                         [&](int /*slot*/, const oarlock::Tensor& input) {
                           Shape shape = input.dims().ToVector();
                           std::ranges::replace(shape, -1, unknown);
                           return shape;
                         });
  call.Run(op.infer_shape);
  SlotDims dims(op.outputs.size());
  for (int slot = 0; slot < std::ssize(dims); ++slot) {
    for (const Shape& shape : call.output(slot)) dims[slot].emplace_back(shape);
  }
  return dims;
}

// Nullopt if it refuses those sizes, which are not the real ones.
std::optional<SlotDims> TryShapeFunction(const PaddleOp& op,
                                         const OpContext& ctx,
                                         int64_t unknown) {
  try {
    return CallShapeFunction(op, ctx, unknown);
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

// Shape functions compute with -1 as if it were a size, so that -1 + 3 gives 2.
// A second call with a real size shows which results depend on it.
SlotDims ShapesOfPartlyKnown(const PaddleOp& op, const OpContext& ctx) {
  constexpr int64_t kTrialSize = 840;
  std::optional<SlotDims> dims = TryShapeFunction(op, ctx, -1);
  if (!dims) return SlotDims(op.outputs.size());
  const SlotDims trial = TryShapeFunction(op, ctx, kTrialSize).value_or(*dims);
  for (size_t slot = 0; slot < trial.size(); ++slot) {
    for (size_t i = 0; i < std::min(trial[slot].size(), (*dims)[slot].size());
         ++i) {
      oarlock::DDim& given = (*dims)[slot][i];
      if (given.size() != trial[slot][i].size()) {
        given = oarlock::DDim::UnknownRank();
      }
      for (int axis = 0; axis < given.size(); ++axis) {
        if (given[axis] != trial[slot][i][axis]) given[axis] = Dim();
      }
    }
  }
  return *std::move(dims);
}

}  // namespace

void PaddleOp::InferDtypes(const InferVarTypeContext& ctx) const {
  Invocation<DataType> call(*this, ctx, "dtype function",
                            [](int /*slot*/, const oarlock::Tensor& input) {
                              return ToPaddle(input.dtype());
                            });
  call.Run(infer_dtype);
  for (int slot = 0; slot < std::ssize(outputs); ++slot) {
    const std::vector<DataType>& given = call.output(slot);
    const auto tensors = OutputsAt(ctx, slot);
    for (size_t i = 0; i < tensors.size(); ++i) {
      // One dtype serves a whole list.
      const DataType dtype = given.empty()
                                 ? DataType::UNDEFINED
                                 : given[std::min(i, given.size() - 1)];
      internal::TensorAccess::dtype(*tensors[i]) =
          dtype == DataType::UNDEFINED ? DefaultDtype(*this, ctx, slot, i)
                                       : FromPaddle(dtype);
    }
  }
}

SlotDims PaddleOp::OutputDims(const OpContext& ctx) const {
  const OpCall& call = internal::Bodies::CallOf(ctx);
  const bool are_known = std::ranges::all_of(
      call.TensorsOf(call.node->Inputs()),
      [](const oarlock::Tensor* input) { return input->dims().is_known(); });
  SlotDims dims = are_known ? CallShapeFunction(*this, ctx, -1)
                            : ShapesOfPartlyKnown(*this, ctx);
  for (int slot = 0; slot < std::ssize(outputs); ++slot) {
    const Slot& output = outputs[slot];
    const int model = ModelFor(*this, output);
    if (model >= 0 && (infer_shape == nullptr || output.updates >= 0 ||
                       output.gradient_of >= 0)) {
      dims[slot].clear();
      for (const oarlock::Tensor* input : InputsAt(ctx, model)) {
        dims[slot].push_back(input->dims());
      }
      if (dims[slot].empty() && !output.is_list) dims[slot] = {AbsentDims()};
    }
  }
  return dims;
}

void PaddleOp::InferShapes(const InferShapeContext& ctx) const {
  const SlotDims dims = OutputDims(ctx);
  // In a run the function only checks the inputs. Outputs whose shapes stay
  // unknown get no memory, and adopt the kernel's.
  if (ctx.IsRuntime()) return;
  const bool is_counting =
      internal::Bodies::CallOf(ctx).result_counts != nullptr;
  for (int slot = 0; slot < std::ssize(outputs); ++slot) {
    const Slot& output = outputs[slot];
    const bool may_be_absent =
        output.is_optional && output.updates < 0 && !is_gradient;
    if (dims[slot].empty() || may_be_absent) continue;
    if (!output.is_list) {
      ctx.SetOutputDim(output.name, dims[slot].front());
    } else if (is_counting ||
               dims[slot].size() == ctx.OutputSize(output.name)) {
      ctx.SetOutputsDim(output.name, dims[slot]);
    }
  }
}

}  // namespace oarlock::extension::detail
