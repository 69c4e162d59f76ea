#include "oarlock/operators/common/integer_arguments.h"

#include <algorithm>
#include <string>
#include <utility>

namespace oarlock {
namespace {

// Returns the input slot that gives the list, or "" if the attribute does.
std::string_view GivenSlot(const IntListArgument& argument,
                           const OpContext& ctx) {
  const bool has_tensor = ctx.HasInput(argument.tensor);
  if (ctx.HasInput(argument.list) &&
      (argument.list_comes_first || !has_tensor)) {
    return argument.list;
  }
  return has_tensor ? argument.tensor : std::string_view();
}

IntList FromAttribute(const OpContext& ctx, std::string_view name) {
  const auto& values = ctx.Attr<std::vector<int64_t>>(name);
  return {values.begin(), values.end()};
}

}  // namespace

SlotBuilder AddShapeInput(OpProtoAndCheckerMaker* maker, std::string_view slot,
                          std::string_view comment) {
  return maker->AddInput(slot, comment)
      .OfType(kIndexTypes)
      .AsDispensable()
      .DecidesShape();
}

void IntListArgument::Declare(OpProtoAndCheckerMaker* maker,
                              std::string_view meaning,
                              const std::vector<int64_t>& by_default) const {
  const std::string gives = "Gives " + std::string(meaning);
  const auto ahead_of = [&](std::string_view slot, bool is_ahead) {
    std::string text = "; overrides ";
    if (is_ahead && !slot.empty()) text += std::string(slot) + " and ";
    return text + "`" + std::string(attribute) + "`.";
  };
  if (!tensor.empty()) {
    AddShapeInput(maker, tensor, gives + ahead_of(list, !list_comes_first));
  }
  if (!list.empty()) {
    AddShapeInput(maker, list,
                  gives + ", one element to a tensor" +
                      ahead_of(tensor, list_comes_first))
        .AsDuplicable();
  }
  maker->AddAttr<std::vector<int64_t>>(attribute, gives + ".")
      .SetDefault(by_default);
}

std::optional<IntList> IntListArgument::Read(
    const InferShapeContext& ctx) const {
  const std::string_view slot = GivenSlot(*this, ctx);
  if (slot.empty()) return FromAttribute(ctx, attribute);
  if (slot == list) {
    CheckOneElement(ctx, slot);
    return ctx.GetInputInts(slot).value_or(IntList(ctx.InputSize(slot)));
  }
  const DDim dims = ctx.GetInputDim(slot);
  OARLOCK_ENFORCE_LE(dims.size(), 1,
                     errors::InvalidArgument(
                         "input %s must be 1-D, but has shape %s", slot, dims));
  return ctx.GetInputInts(slot);
}

IntList IntListArgument::Read(const ExecutionContext& ctx) const {
  const std::string_view slot = GivenSlot(*this, ctx);
  if (slot.empty()) return FromAttribute(ctx, attribute);
  IntList values;
  for (const Tensor* input : ctx.MultiInput(slot)) {
    for (int64_t i = 0; i < input->numel(); ++i) {
      values.emplace_back(input->at(i).To<int64_t>());
    }
  }
  return values;
}

void DeclareAxis(OpProtoAndCheckerMaker* maker, std::string_view comment) {
  DeclareIntInput(maker, "AxisTensor", "axis");
  maker->AddAttr<int>("axis", comment).SetDefault(0);
}

std::optional<int> ReadAxis(const InferShapeContext& ctx, const DDim& dims) {
  if (!ctx.HasInput("AxisTensor")) return dims.Axis(ctx.Attr<int>("axis"));
  const std::optional<int64_t> axis = ReadInt(ctx, "AxisTensor").value();
  if (!axis) return std::nullopt;
  return dims.Axis(*axis);
}

int ReadAxis(const ExecutionContext& ctx, const DDim& dims) {
  const Tensor* axis = ctx.Input("AxisTensor");
  return dims.Axis(axis != nullptr ? axis->at(0).To<int64_t>()
                                   : ctx.Attr<int>("axis"));
}

SymbolicInt IntArgument(const InferShapeContext& ctx, std::string_view slot,
                        std::string_view attribute) {
  if (ctx.HasInput(slot)) return ReadInt(ctx, slot);
  return ctx.GetAttr(attribute).ConvertedLike(int64_t{0}).Get<int64_t>();
}

int64_t IntArgument(const ExecutionContext& ctx, std::string_view slot,
                    std::string_view attribute) {
  if (ctx.HasInput(slot)) return ctx.Input(slot)->at(0).To<int64_t>();
  return ctx.GetAttr(attribute).ConvertedLike(int64_t{0}).Get<int64_t>();
}

void DeclareIntInput(OpProtoAndCheckerMaker* maker, std::string_view slot,
                     std::string_view attribute) {
  AddShapeInput(maker, slot,
                "One element; overrides `" + std::string(attribute) + "`.");
}

bool AllKnown(const std::optional<IntList>& list) {
  return list && std::ranges::all_of(*list, [](const SymbolicInt& item) {
           return item.value().has_value();
         });
}

void ForwardInts(const InferShapeContext& ctx, std::string_view input) {
  if (ctx.IsRuntime()) return;
  if (auto ints = ctx.GetInputInts(input)) {
    ctx.SetOutputInts("Out", *std::move(ints));
  }
}

}  // namespace oarlock
