#include "oarlock/operators/elementwise.h"

#include <algorithm>

#include "oarlock/operators/shape_rules.h"

namespace oarlock {
namespace {

constexpr std::array<std::string_view, kernels::kMaxOperands> kSlots = {
    "X", "Y", "Z"};

// Paddle's binary operators have an attribute, `axis`, at which the operand of
// lower rank starts. -1, or no such attribute, lines up the last axes.
int FirstAxis(const OpContext& ctx, const DDim& dims, int rank) {
  const int gap = rank - dims.size();
  const bool is_binary = ctx.HasInput("Y") && !ctx.HasInput("Z");
  if (gap == 0 || !is_binary || !ctx.HasAttr("axis")) return gap;
  const int axis = ctx.Attr<int>("axis");
  if (axis == -1) return gap;
  // Trailing sizes of 1 may hang over the end.
  const bool fits =
      axis >= 0 && axis <= rank &&
      std::all_of(dims.begin() + std::min(dims.size(), rank - axis), dims.end(),
                  [](Dim dim) { return Compatible(dim, 1); });
  OARLOCK_ENFORCE(
      fits, errors::InvalidArgument("shape %s cannot start at axis %d of %d",
                                    dims, axis, rank));
  return axis;
}

// `dims` at `first_axis` of a shape of `rank` ones.
DDim Padded(const DDim& dims, int first_axis, int rank) {
  DDim padded;
  for (int axis = -first_axis; padded.size() < rank; ++axis) {
    padded.push_back(axis >= 0 && axis < dims.size() ? dims[axis] : Dim(1));
  }
  return padded;
}

}  // namespace

void BroadcastOp::InferShape(InferShapeContext* ctx) const {
  DDim out = ctx->GetInputDim("X");
  for (const std::string_view slot : std::span(kSlots).subspan(1)) {
    if (!ctx->HasInput(slot)) break;
    const auto lined_up = [&](const DDim& dims, int rank) {
      const int first_axis = FirstAxis(*ctx, dims, rank);
      return first_axis == rank - dims.size() ? dims
                                              : Padded(dims, first_axis, rank);
    };
    const DDim next = ctx->GetInputDim(slot);
    const int rank = std::max(out.size(), next.size());
    out = BroadcastDims(lined_up(out, rank), lined_up(next, rank));
  }
  ctx->SetOutputDim("Out", out);
  // A LoD indexes axis 0, so it must be the same axis in both.
  const DDim x = ctx->GetInputDim("X");
  if (!x.empty() && x.size() == out.size() && Compatible(x[0], out[0])) {
    ctx->ShareLoD("X", "Out");
  }
}

namespace internal {

MapOperand LinedUp(const Tensor& tensor, int first_axis) {
  return {&tensor, kernels::BroadcastStrides(tensor.dims(), tensor.strides(),
                                             first_axis)};
}

std::vector<MapOperand> BroadcastOperands(const ExecutionContext& ctx) {
  const int rank = ctx.Output("Out")->dims().size();
  std::vector<MapOperand> operands;
  for (const std::string_view slot : kSlots) {
    if (!ctx.HasInput(slot)) break;
    const Tensor* input = ctx.Input(slot);
    operands.push_back(LinedUp(*input, FirstAxis(ctx, input->dims(), rank)));
  }
  return operands;
}

kernels::StridedSpace MapSpace(std::span<const MapOperand> operands,
                               const Tensor& out) {
  std::array<Strides, kernels::kMaxOperands> lined_up{};
  for (size_t i = 0; i < operands.size(); ++i) {
    lined_up[i] = operands[i].strides;
  }
  return kernels::StridedSpace::Make(
      out.dims(), out.strides(), std::span(lined_up).first(operands.size()));
}

Launch PrepareMap(const CPUDeviceContext& cpu,
                  std::span<const MapOperand> operands, Tensor* out,
                  kernels::MapLoop loop, const void* functor) {
  // Unused operands repeat the first, so that no run has to count them.
  std::array<const Tensor*, kernels::kMaxOperands> in{};
  for (size_t i = 0; i < in.size(); ++i) {
    in[i] = operands[i < operands.size() ? i : 0].tensor;
  }
  const auto data = [in] {
    return kernels::MapInputs{in[0]->raw_data(), in[1]->raw_data(),
                              in[2]->raw_data()};
  };
  const kernels::StridedSpace space = MapSpace(operands, *out);
  // On small tensors, tiling and threading would cost more than the loop.
  constexpr int64_t kMostDirect = 8192;
  if (space.is_flat() && space.count <= kMostDirect &&
      out->byte_size() < KernelHints::kLeastOverwrittenBytes) {
    return [run = loop.run, functor, data, out, count = space.count] {
      run(functor, data(), out->raw_data(), count);
    };
  }
  return [&cpu, space, loop, functor, data, out] {
    kernels::Map(cpu, space, loop, functor, data(), out->raw_data());
  };
}

void DeclareElementwise(OpProtoAndCheckerMaker& maker, int arity,
                        DataTypeSet dtypes, bool returns_bool,
                        std::string_view comment) {
  maker.AddTypeVar("T", dtypes);
  for (int i = 0; i < arity; ++i) {
    maker
        .AddInput(kSlots[i], arity == 1
                                 ? "The operand."
                                 : "An operand; they broadcast together.")
        .OfType("T");
  }
  SlotBuilder out = maker.AddOutput("Out", "The result for each element.");
  if (returns_bool) {
    out.OfType(kTypes<bool>);
  } else {
    out.OfType("T");
  }
  maker.AddComment(comment);
}

}  // namespace internal
}  // namespace oarlock
