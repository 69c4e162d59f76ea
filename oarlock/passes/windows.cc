#include "oarlock/passes/windows.h"

#include <algorithm>

namespace oarlock {
namespace {

std::optional<Window> SliceWindow(const Rewriter& rewriter, const OpDesc& op) {
  const auto& axes = AttrOf<std::vector<int>>(op, "axes");
  const auto starts = ConstantInts(rewriter, op, "StartsTensor", "starts");
  const DDim& dims = rewriter.Dims(In(op, "Input"));
  const DDim& out = rewriter.Dims(Out(op));
  if (axes.size() != 1 || !starts || starts->size() != 1 ||
      op.inputs.contains("StartsTensorList") || !dims.has_rank() ||
      !out.has_rank()) {
    return std::nullopt;
  }
  const int axis = dims.Axis(axes[0]);
  const bool drops_axis =
      !AttrOf<std::vector<int>>(op, "decrease_axis").empty();
  if (drops_axis && !ConstantInts(rewriter, op, "EndsTensor", "ends")) {
    return std::nullopt;
  }
  if (op.inputs.contains("EndsTensorList")) return std::nullopt;
  return Window{In(op, "Input"), axis, starts->front(),
                drops_axis ? Dim(1) : out[axis]};
}

std::optional<Window> SplitWindow(const Rewriter& rewriter, const OpDesc& op,
                                  const std::string& name) {
  const DDim& dims = rewriter.Dims(In(op));
  if (op.inputs.contains("AxisTensor") || !dims.has_rank()) return std::nullopt;
  Window window = {In(op), dims.Axis(AttrOf<int>(op, "axis")), 0, 0};
  for (const std::string& part : op.outputs.at("Out")) {
    if (!rewriter.Dims(part).has_rank()) break;
    window.size = rewriter.Dims(part)[window.axis];
    if (window.size < 0) break;
    if (part == name) return window;
    window.start += window.size;
  }
  return std::nullopt;
}

std::optional<Window> GatherWindow(const Rewriter& rewriter, const OpDesc& op) {
  const DDim& dims = rewriter.Dims(In(op));
  const auto index = ConstantInts(rewriter, op, "Index");
  if (op.inputs.size() != 2 || !index || index->size() != 1 ||
      !dims.has_rank()) {
    return std::nullopt;
  }
  return Window{In(op), dims.Axis(AttrOf<int>(op, "axis")), index->front(), 1};
}

}  // namespace

std::optional<std::vector<int64_t>> ConstantInts(const Rewriter& rewriter,
                                                 const OpDesc& op,
                                                 const std::string& slot,
                                                 const std::string& attribute) {
  if (!op.inputs.contains(slot)) {
    return AttrOf<std::vector<int64_t>>(op, attribute);
  }
  const Tensor& value = rewriter.Var(In(op, slot)).value;
  if (!value.IsInitialized() || value.dims().size() > 1 ||
      value.numel() > 2 * kMaxRank) {
    return std::nullopt;
  }
  std::vector<int64_t> ints(value.numel());
  for (int64_t i = 0; i < value.numel(); ++i) {
    ints[i] = value.at(i).To<int64_t>();
  }
  return ints;
}

std::optional<Window> WindowOf(const Rewriter& rewriter,
                               const std::string& name) {
  const OpDesc* op = rewriter.Producer(name, {"slice", "split", "gather"});
  if (op == nullptr) return std::nullopt;
  std::optional<Window> window;
  if (op->type == "slice") window = SliceWindow(rewriter, *op);
  if (op->type == "split") window = SplitWindow(rewriter, *op, name);
  if (op->type == "gather") window = GatherWindow(rewriter, *op);
  if (!window) return std::nullopt;
  const int64_t length = rewriter.Dims(window->source)[window->axis];
  if (length <= 0 || length > INT32_MAX) return std::nullopt;
  if (window->start < 0) window->start += length;
  const bool fits = window->size > 0 && window->start >= 0 &&
                    window->start <= length - window->size;
  return fits ? window : std::nullopt;
}

}  // namespace oarlock
