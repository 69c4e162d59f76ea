// Fuses elementwise operators into chains, which never materialise the fills
// and broadcasts that they read. A chain that reads only a convolution or a
// matmul becomes that layer's epilogue.

#include <algorithm>
#include <set>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "oarlock/operators/elementwise/element_function.h"
#include "oarlock/passes/linear_layers.h"

namespace oarlock {
namespace {

using kernels::MapChain;

bool IsOneElement(const VarDesc& var) {
  return var.value.IsInitialized() && var.value.numel() == 1;
}

// Shape inference tracks small integer tensors through single operators, but
// not through a chain, so such tensors are not fused.
bool MayBeAShape(const VarDesc& var) {
  return kIndexTypes.contains(var.dtype) && var.dims.size() <= 1 &&
         var.dims.is_known() && var.dims.numel() <= kMaxRank;
}

bool CanChain(const Rewriter& rewriter, const OpDesc& op, Place place) {
  const OpInfo& info = rewriter.Info(op.type);
  if (std::ranges::none_of(info.kernels, &KernelInfo::is_map) ||
      info.schema->is_random) {
    return false;
  }
  const VarDesc& out = rewriter.Var(Out(op));
  if (!out.dims.has_rank() || MayBeAShape(out) ||
      !rewriter.GivesOnly(op, out.name) ||
      !IsChainable(op.type, rewriter.Var(In(op)).dtype, place)) {
    return false;
  }
  return std::ranges::all_of(info.schema->inputs, [&](const SlotSchema& slot) {
    if (!op.inputs.contains(slot.name)) return true;
    const VarDesc& in = rewriter.Var(In(op, slot.name));
    if (slot.use != InputUse::kData) return IsOneElement(in);
    return FirstAxisOf(rewriter, op, slot.name) + in.dims.size() <=
           out.dims.size();
  });
}

// Finds the chain that ends in `last`: the operators that only the chain reads.
absl::flat_hash_set<const OpDesc*> FindMembers(const Rewriter& rewriter,
                                               const OpDesc& last,
                                               Place place) {
  absl::flat_hash_set<const OpDesc*> members;
  // What the members read, and how often.
  absl::flat_hash_map<std::string, int> reads;
  std::set<std::pair<std::string, int>> operands;
  // Visits later operators first, so that all readers of each are decided.
  std::set<const OpDesc*, std::greater<>> candidates = {&last};
  while (!candidates.empty() && members.size() < MapChain::kMostSteps &&
         operands.size() + kernels::kMaxOperands <= MapChain::kMostInputs) {
    const OpDesc* op = candidates.extract(candidates.begin()).value();
    if (op != &last) {
      // A broadcast result would be computed again for each repetition.
      if (!CanChain(rewriter, *op, place) ||
          reads[Out(*op)] < rewriter.Reads(Out(*op)) ||
          IsBroadcast(rewriter.Dims(Out(*op)), rewriter.Dims(Out(last)))) {
        continue;
      }
      operands.erase({Out(*op), 0});
    }
    members.insert(op);
    for (const auto& [slot, names] : op->inputs) {
      ++reads[names.front()];
      operands.emplace(names.front(), FirstAxisOf(rewriter, *op, slot));
      if (const OpDesc* producer = rewriter.Producer(names.front())) {
        candidates.insert(producer);
      }
    }
  }
  return members;
}

std::optional<Scalar> FillValue(const Rewriter& rewriter, const OpDesc& op) {
  if (rewriter.Is(op, {"fill_zeros_like"})) return 0;
  if (!rewriter.Is(op, {"fill_constant", "fill_constant_batch_size_like",
                        "fill_any_like", "constant_of_shape"}) ||
      op.inputs.contains("ValueTensor")) {
    return std::nullopt;
  }
  if (op.attrs.contains("str_value") && op.attrs.at("str_value") != "") {
    return Scalar::Parse(AttrOf<std::string>(op, "str_value"));
  }
  return AttrOf<Scalar>(op, "value");
}

// Builds the chain's body, a function of single elements, and its arguments.
class ChainBuilder {
 public:
  ChainBuilder(const Rewriter& rewriter, const OpDesc& last, Place place)
      : rewriter_(rewriter),
        last_(last),
        members_(FindMembers(rewriter, last, place)) {
    body_.outputs = {Emit(last)};
  }

  bool is_worthwhile() const { return members_.size() > 1 || !shapes_.empty(); }

  // Whether the chain, which passes on its first argument's LoD, gives the same
  // LoD as its members did.
  bool keeps_lod() const {
    const int levels =
        arguments_.empty() ? 0 : rewriter_.Var(arguments_[0].first).lod_level;
    return levels == rewriter_.Var(Out(last_)).lod_level;
  }

  // The chain's only argument, if that has the result's shape and dtype.
  const std::string* only_argument() const {
    if (arguments_.size() != 1 || !shapes_.empty()) return nullptr;
    const VarDesc& in = rewriter_.Var(arguments_[0].first);
    const VarDesc& out = rewriter_.Var(Out(last_));
    const bool is_alike =
        in.dtype == out.dtype && in.dims.size() == out.dims.size();
    return is_alike ? &arguments_[0].first : nullptr;
  }

  std::shared_ptr<const Program> body() const {
    return std::make_shared<Program>(body_);
  }

  OpDesc ToOp() const {
    const VarDesc& out = rewriter_.Var(Out(last_));
    OpDesc chain = {.type = "elementwise_chain",
                    .outputs = {{"Out", {out.name}}},
                    .attrs = {{"rank", out.dims.size()}, {"dtype", out.dtype}},
                    .bodies = {{"function", body()}}};
    std::vector<int> first_axes;
    for (const auto& [slot, operands] :
         {std::pair{"X", &arguments_}, {"Like", &shapes_}}) {
      for (const auto& [name, first_axis] : *operands) {
        chain.inputs[slot].push_back(name);
        first_axes.push_back(first_axis);
      }
    }
    chain.attrs["first_axes"] = first_axes;
    // Error messages should name the operators that the user wrote.
    const std::vector<OpDesc>& ops = body_.main().ops;
    chain.origin = absl::StrCat(
        ops.front().origin, " (",
        absl::StrJoin(
            ops, ", ",
            [](std::string* text, const OpDesc& op) { *text += op.type; }),
        ")");
    return chain;
  }

 private:
  // A variable, and where it starts among the axes of the result.
  using Operand = std::pair<std::string, int>;

  // Operands first and in order, so the first argument is the one whose LoD
  // the operators would pass on.
  std::string Emit(const OpDesc& member) {
    OpDesc op = {member.type, {}, {}, member.attrs, member.origin};
    for (const SlotSchema& slot : rewriter_.Info(op.type).schema->inputs) {
      if (!member.inputs.contains(slot.name)) continue;
      op.inputs[slot.name] = {Element(
          {In(member, slot.name), FirstAxisOf(rewriter_, member, slot.name)})};
    }
    op.outputs["Out"] = {absl::StrCat("t", body_.main().ops.size())};
    return Out(body_.main().ops.emplace_back(std::move(op)));
  }

  std::string Element(const Operand& operand) {
    if (const auto known = elements_.find(operand); known != elements_.end()) {
      return known->second;
    }
    std::string name = NewElement(operand);
    return elements_[operand] = std::move(name);
  }

  std::string NewElement(const Operand& operand) {
    const VarDesc& var = rewriter_.Var(operand.first);
    if (IsOneElement(var)) return Constant(Tensor(var.value).Resize({}));
    const OpDesc* producer = rewriter_.Producer(var.name);
    if (members_.contains(producer)) return Emit(*producer);
    if (producer != nullptr && var.lod_level == 0) {
      const std::optional<Scalar> value = FillValue(rewriter_, *producer);
      if (value && value->FitsIn(var.dtype)) {
        shapes_.push_back(operand);
        return Constant(Tensor::FromValues(var.dtype, {}, {*value}));
      }
      if (rewriter_.Is(*producer, {"expand_v2", "expand_as_v2"})) {
        shapes_.push_back(operand);
        const int gap = var.dims.size() - rewriter_.Dims(In(*producer)).size();
        return Argument({In(*producer), operand.second + gap});
      }
    }
    return Argument(operand);
  }

  std::string Argument(const Operand& operand) {
    std::string name = absl::StrCat("x", arguments_.size());
    arguments_.push_back(operand);
    body_.main().vars.push_back({name, rewriter_.Var(operand.first).dtype, {}});
    return body_.inputs.emplace_back(std::move(name));
  }

  std::string Constant(Tensor value) {
    std::vector<VarDesc>& vars = body_.main().vars;
    const std::string name = absl::StrCat("c", vars.size() - arguments_.size());
    return vars.emplace_back(VarDesc::Constant(name, std::move(value))).name;
  }

  const Rewriter& rewriter_;
  const OpDesc& last_;
  absl::flat_hash_set<const OpDesc*> members_;
  std::vector<Operand> arguments_;
  std::vector<Operand> shapes_;
  absl::flat_hash_map<Operand, std::string> elements_;
  Program body_;
};

// Makes `function` the epilogue of a convolution or matmul that only `op`
// reads.
void FuseIntoLayer(Rewriter& rewriter, const std::string& argument,
                   std::shared_ptr<const Program> function, Place place,
                   OpDesc* op) {
  // The epilogue is called for each row's channels. With fewer than one AVX-512
  // vector of them, the calls cost more than a separate pass over memory.
  constexpr int64_t kLeastChannels = 16;
  auto layer = LinearLayer::Producing(rewriter, argument, place);
  if (!layer || layer->has_function() ||
      rewriter.Dims(argument)[layer->axis] < kLeastChannels) {
    return;
  }
  layer->Activate();
  layer->op.bodies["function"] = std::move(function);
  std::move(*layer).Replace(rewriter, op, Out(*op));
}

bool FuseElementwise(Program* program, Place place) {
  Rewriter rewriter(program);
  return rewriter.RunBackward([&](OpDesc& op) {
    if (!CanChain(rewriter, op, place)) return;
    const ChainBuilder chain(rewriter, op, place);
    if (!chain.keeps_lod()) return;
    if (chain.is_worthwhile()) rewriter.Replace(&op, chain.ToOp());
    // If several members read the argument, it has a single reader only now.
    if (const std::string* argument = chain.only_argument()) {
      FuseIntoLayer(rewriter, *argument, chain.body(), place, &op);
    }
  });
}

REGISTER_PASS(fuse_elementwise, 600, FuseElementwise);

}  // namespace
}  // namespace oarlock
