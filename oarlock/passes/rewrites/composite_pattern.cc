#include "oarlock/passes/rewrites/composite_pattern.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

#include "oarlock/framework/compile/composites.h"

namespace oarlock {
namespace {

bool IsReal(const Attribute& value) {
  return value.TypeName() == "float" || value.TypeName() == "double";
}

double RealOf(const Attribute& value) {
  return value.ConvertedLike(0.0).Get<double>();
}

// A value that no definition is likely to have of its own, so that the places
// where attribute `index` goes show in a trace.
double MarkerOf(size_t index) {
  return 0.3203125 + (static_cast<double>(index) / 1024);
}

// What the attribute must be for `marker` to turn into `actual`, where the
// trace has turned it into `traced`.
std::optional<double> Unmarked(double marker, double traced, double actual) {
  const auto is = [&](double value) { return std::abs(traced - value) < 1e-6; };
  if (is(marker)) return actual;
  if (is(-marker)) return -actual;
  if (is(1 / marker)) return 1 / actual;
  return std::nullopt;
}

std::optional<double> FindMarked(const Pairing& pairing, double marker) {
  for (const auto& [pattern, value] : pairing) {
    if (pattern->number && value->number) {
      if (const auto found =
              Unmarked(marker, *pattern->number, *value->number)) {
        return found;
      }
    }
    for (const auto& [name, traced] : pattern->attrs) {
      if (!IsReal(traced) || !value->attrs.contains(name)) continue;
      if (const auto found =
              Unmarked(marker, RealOf(traced), RealOf(value->attrs.at(name)))) {
        return found;
      }
    }
  }
  return std::nullopt;
}

DataType SampleType(const OpInfo& op, const SlotSchema& slot,
                    const SampleInput* sample, DataType floats) {
  DataTypeSet allowed = slot.dtypes;
  if (!slot.type_var.empty()) {
    allowed = op.AllowedTypes(op.schema->FindTypeVar(slot.type_var));
  }
  if (slot.type_var.empty() && &slot != op.schema->inputs.data() &&
      sample != nullptr && !sample->values.empty()) {
    const DataType given = sample->values[0].dtype();
    if (given != DataType::kFloat64 && allowed.contains(given)) return given;
  }
  return allowed.contains(floats) ? floats : allowed.ToVector().back();
}

bool HaveOneType(const VarDesc& a, const VarDesc& b) {
  return a.dtype == b.dtype && Compatible(a.dims, b.dims);
}

// Whether earlier inputs have no fewer axes than later ones, as a value has
// beside its bias.
bool HaveFallingRanks(const std::vector<const Term*>& inputs) {
  return std::ranges::is_sorted(inputs, std::greater(), [](const Term* term) {
    return term->var->dims.size();
  });
}

}  // namespace

CompositePattern::Traced::Traced(Program traced)
    : program(std::move(traced)),
      terms(program),
      root(&terms.Of(std::ranges::max(
          program.outputs, {},
          [&](const std::string& name) { return terms.Of(name).producer; }))) {}

std::vector<CompositePattern> CompositePattern::Of(
    const std::shared_ptr<const OpInfo>& op, Place place) {
  std::vector<const SlotSchema*> slots;
  for (const SlotSchema& slot : op->schema->inputs) slots.push_back(&slot);
  std::vector<CompositePattern> patterns;
  do {
    size_t last_size = 0;
    for (const DataType floats : {DataType::kFloat32, DataType::kFloat16}) {
      CompositePattern pattern(op, place, slots);
      if (pattern.TraceSample(floats) &&
          std::exchange(last_size, pattern.size()) != pattern.size()) {
        patterns.push_back(std::move(pattern));
      }
    }
  } while (std::erase_if(slots, [](const SlotSchema* slot) {
             return slot->dispensable;
           }) > 0);
  return patterns;
}

bool CompositePattern::TraceSample(DataType floats) {
  const OpSchema& schema = *op_->schema;
  const OpSample sample =
      schema.samples.empty() ? OpSample() : schema.samples[0];
  AttributeMap marked = sample.attrs;
  for (size_t i = 0; i < schema.attrs.size(); ++i) {
    if (IsReal(schema.attrs[i].model)) {
      marked[schema.attrs[i].name] = MarkerOf(i);
    }
  }
  // The dims of the first input and of the others, where no sample says.
  const std::vector<std::pair<DDim, DDim>> guesses = {
      {{24, 24}, {24, 24}},
      {{24, 24}, {24}},
      {{24, 24, 24}, {24, 24, 24}},
      {{24, 24, 24}, {24}},
      {{24, 24, 24, 24}, {24, 24, 24, 24}},
      {{24, 24, 24, 24}, {24}},
      {DDim::UnknownRank(), DDim::UnknownRank()}};
  for (const AttributeMap& attrs : {marked, sample.attrs}) {
    for (const auto& [first, others] : guesses) {
      std::vector<VarDesc> inputs;
      for (const SlotSchema* slot : slots_) {
        const auto found =
            std::ranges::find(sample.inputs, slot->name, &SampleInput::slot);
        const SampleInput* given =
            found == sample.inputs.end() ? nullptr : &*found;
        inputs.push_back({slot->name, SampleType(*op_, *slot, given, floats),
                          given != nullptr ? given->dims
                          : inputs.empty() ? first
                                           : others});
      }
      sample_attrs_ = sample.attrs;
      sample_ = Trace(inputs, attrs, /*must_gain=*/false);
      if (sample_ != nullptr) return !sample_->root->op.empty();
    }
  }
  return false;
}

OpDesc CompositePattern::UseOn(const std::vector<VarDesc>& inputs,
                               const AttributeMap& attrs) const {
  OpDesc use = {.type = op_->type, .attrs = attrs};
  for (size_t i = 0; i < inputs.size(); ++i) {
    use.inputs[slots_[i]->name] = {inputs[i].name};
  }
  return use;
}

std::shared_ptr<const CompositePattern::Traced> CompositePattern::Trace(
    const std::vector<VarDesc>& inputs, const AttributeMap& attrs,
    bool must_gain) const {
  try {
    Graph graph;
    std::set<std::string> declared;
    for (const VarDesc& input : inputs) {
      if (declared.insert(input.name).second) graph.AddParameter(input);
    }
    OpDesc use = UseOn(inputs, attrs);
    for (const SlotSchema& slot : op_->schema->outputs) {
      use.outputs[slot.name] = {graph.UnusedName("@" + slot.name)};
    }
    const Node& node = graph.AddOp(use);
    const auto& [definition, replacement] = op_->composite;
    if (must_gain && !replacement && !HasKernelAt(place_, graph, node)) {
      return nullptr;
    }
    const auto inline_it = [&](const CompositeInfo::Expander& expander) {
      const Program program = Expand(expander, graph, node);
      return InferTypes(
          InlineComposites(Graph(program), InliningAll()).value_or(program));
    };
    Program program = inline_it(definition);
    if (must_gain && replacement) {
      const Program other = inline_it(replacement);
      for (size_t i = 0; i < program.outputs.size(); ++i) {
        if (!HaveOneType(*program.main().FindVar(program.outputs[i]),
                         *other.main().FindVar(other.outputs[i]))) {
          return nullptr;
        }
      }
    }
    for (const PassInfo& pass : AllPasses()) {
      if (pass.is_built_in && pass.order < kFirstRewriteOrder) {
        pass.run(&program, place_);
      }
    }
    return std::make_shared<Traced>(std::move(program));
  } catch (const Error& error) {
    if (error.code() == ErrorCode::kCancelled) throw;
    return nullptr;
  }
}

// Real attributes come from where their markers went. The others are first
// taken from a matched operator's of the same name, and then left as they were.
std::vector<AttributeMap> CompositePattern::ProposeAttrs(
    const Pairing& pairing) const {
  const std::vector<AttrSchema>& declared = op_->schema->attrs;
  AttributeMap plain = sample_attrs_;
  AttributeMap borrowed;
  for (size_t i = 0; i < declared.size(); ++i) {
    const std::string& name = declared[i].name;
    if (IsReal(declared[i].model)) {
      if (const auto value = FindMarked(pairing, MarkerOf(i))) {
        plain[name] = *value;
      }
      continue;
    }
    for (const auto& [pattern, value] : pairing) {
      if (pattern->attrs.contains(name) && value->attrs.contains(name)) {
        borrowed[name] = value->attrs.at(name);
      }
    }
  }
  if (borrowed.empty()) return {plain};
  borrowed.insert(plain.begin(), plain.end());
  return {plain, borrowed};
}

std::optional<CompositeMatch> CompositePattern::Confirm(
    const Term& value, const std::vector<const Term*>& inputs,
    const AttributeMap& attrs) const {
  std::vector<VarDesc> vars;
  vars.reserve(inputs.size());
  for (const Term* input : inputs) vars.push_back(*input->var);
  const auto traced = Trace(vars, attrs, /*must_gain=*/true);
  if (traced == nullptr) return std::nullopt;
  Pairing given;
  for (size_t i = 0; i < inputs.size(); ++i) {
    given.emplace(&traced->terms.Of(traced->program.inputs[i]), inputs[i]);
  }
  const std::vector<Pairing> pairings =
      MatchTerms(*traced->root, value, Likeness::kExact, given);
  if (pairings.empty()) return std::nullopt;

  CompositeMatch match = {UseOn(vars, attrs), {}};
  for (size_t i = 0; i < traced->program.outputs.size(); ++i) {
    const Term& result = traced->terms.Of(traced->program.outputs[i]);
    const auto found = pairings[0].find(&result);
    if (found == pairings[0].end() || result.op.empty() ||
        found->second->var == nullptr ||
        !HaveOneType(*result.var, *found->second->var)) {
      return std::nullopt;
    }
    match.op.outputs[op_->schema->outputs[i].name] = {found->second->var->name};
  }
  for (const auto& [pattern, found] : pairings[0]) {
    if (!pattern->op.empty()) match.replaced.insert(found->producer);
  }
  match.op.note = std::string(kMatchNote) + op_->type;
  return match;
}

std::optional<CompositeMatch> CompositePattern::Match(const Term& value) const {
  std::vector<std::pair<std::vector<const Term*>, std::vector<AttributeMap>>>
      candidates;
  for (const Pairing& pairing :
       MatchTerms(*sample_->root, value, Likeness::kStructure)) {
    std::vector<const Term*> inputs;
    for (const std::string& name : sample_->program.inputs) {
      const auto found = pairing.find(&sample_->terms.Of(name));
      if (found == pairing.end()) return std::nullopt;
      inputs.push_back(found->second);
    }
    std::pair candidate = {std::move(inputs), ProposeAttrs(pairing)};
    if (std::ranges::count(candidates, candidate) == 0) {
      candidates.push_back(std::move(candidate));
    }
  }
  std::ranges::stable_partition(candidates, [](const auto& candidate) {
    return HaveFallingRanks(candidate.first);
  });
  for (const auto& [inputs, proposals] : candidates) {
    for (const AttributeMap& attrs : proposals) {
      if (auto match = Confirm(value, inputs, attrs)) return match;
    }
  }
  return std::nullopt;
}

}  // namespace oarlock
