#include "oarlock/testing/trial_search.h"

#include <algorithm>
#include <functional>
#include <iterator>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "oarlock/testing/checked_run.h"

namespace oarlock {
namespace {

constexpr int kMostGuesses = 20'000;

struct Draft {
  Trial trial;
  // The shape from which those of the guessed inputs derive.
  DDim theme;
};

// One thing to guess: its alternatives, the likeliest first.
using Guess = std::vector<std::function<void(Draft&)>>;

template <typename T, typename Set>
Guess GuessOf(const std::vector<T>& values, const Set& set) {
  Guess guess;
  for (const T& value : values) {
    guess.push_back([set, value](Draft& draft) { set(draft, value); });
  }
  return guess;
}

DataType Plainest(DataTypeSet dtypes) {
  for (const DataType dtype :
       {DataType::kFloat32, DataType::kFloat64, DataType::kInt64}) {
    if (dtypes.contains(dtype)) return dtype;
  }
  return dtypes.empty() ? DataType::kFloat32 : dtypes.ToVector().back();
}

// Unequal sizes come first, since they tell axes apart.
Guess ThemeGuess(const OpSample& sample) {
  std::vector<DDim> themes = {{4, 5}, {2, 3, 4, 5}, {3, 3}, {3, 4, 5},
                              {5},    {4, 4, 4, 4}, {6, 4}, {2, 3, 4, 5, 6}};
  if (!sample.inputs.empty() && !sample.inputs[0].dims.empty()) {
    themes = {sample.inputs[0].dims};
  }
  return GuessOf(themes,
                 [](Draft& draft, const DDim& dims) { draft.theme = dims; });
}

Guess DataGuess(const SlotSchema& slot) {
  using Derive = DDim (*)(const DDim&);
  const std::vector<Derive> shapes = {
      [](const DDim& t) { return t; },
      [](const DDim& t) { return t.Slice(t.size() - 1, t.size()); },
      [](const DDim&) { return DDim{1}; },
      [](const DDim& t) { return DDim{t[0]}; },
      [](const DDim& t) { return DDim{t[std::min(1, t.size() - 1)]}; },
      [](const DDim& t) { return DDim{t[t.size() - 1], 3}; },
      [](const DDim& t) { return DDim{t[0], 1}; },
      [](const DDim&) { return DDim(); },
      [](const DDim& t) { return t.Slice(0, t.size() - 1); },
      [](const DDim&) { return DDim{2}; }};
  return GuessOf(shapes, [&slot](Draft& draft, Derive derive) {
    draft.trial.inputs.push_back({&slot, derive(draft.theme)});
  });
}

// Such inputs hold counts, axes, bounds and shapes.
Guess HostGuess(const SlotSchema& slot) {
  const std::vector<Trial::Input> inputs = {
      {&slot, {1}, {3}},    {&slot, {1}, {1}},    {&slot, {2}, {2, 3}},
      {&slot, {1}, {0}},    {&slot, {}, {3}},     {&slot, {4}, {1, 2}},
      {&slot, {5}, {1, 2}}, {&slot, {2}, {5, 4}}, {&slot, {4, 5}, {1, 2}}};
  return GuessOf(inputs, [](Draft& draft, const Trial::Input& input) {
    draft.trial.inputs.push_back(input);
  });
}

Guess ListLengthGuess() {
  return GuessOf<int>({2, 1, 3, 4}, [](Draft& draft, int length) {
    const Trial::Input last = draft.trial.inputs.back();
    draft.trial.inputs.insert(draft.trial.inputs.end(), length - 1, last);
  });
}

// kUndefined stands for the kernel's dtype.
std::vector<DataType> LikelyDtypes(const OpInfo& op, const SlotSchema& slot) {
  if (!slot.type_var.empty()) {
    const int index = op.schema->FindTypeVar(slot.type_var);
    return {index == 0 ? DataType::kUndefined
                       : Plainest(op.AllowedTypes(index))};
  }
  if (!op.schema->type_vars.empty() ||
      (slot.dtypes - kEveryIntegerType).empty()) {
    return {Plainest(slot.dtypes)};
  }
  // Fluid's makers say nothing of dtypes.
  return {DataType::kUndefined, DataType::kInt64, DataType::kInt32,
          DataType::kBool};
}

Guess DtypeGuess(const OpInfo& op, const SlotSchema& slot) {
  return GuessOf(LikelyDtypes(op, slot), [&slot](Draft& draft, DataType dtype) {
    for (Trial::Input& input : draft.trial.inputs) {
      if (input.slot != &slot) continue;
      input.follows = dtype == DataType::kUndefined;
      input.dtype = input.follows ? draft.trial.dtype : dtype;
    }
  });
}

Guess AttrGuess(const AttrSchema& attr) {
  const std::string_view type = attr.model.TypeName();
  std::vector<Attribute> values = {2, 1, 0, 3, -1, 0.5};
  if (type.ends_with("[]")) {
    values = {{1, 0}, {2, 2}, {0},          {1},
              {2},    {4, 5}, {1, 1, 1, 1}, {0, 2, 3, 1}};
  }
  if (type.starts_with("bool")) values = {true, false};
  if (type.starts_with("string")) values = {"a"};
  if (!attr.choices.empty()) values = attr.choices;
  return GuessOf(values, [&attr](Draft& draft, const Attribute& value) {
    draft.trial.attrs[attr.name] = value;
  });
}

// A default of 0 or -1 often stands for a size that must be given.
Guess DefaultGuess(const AttrSchema& attr) {
  return GuessOf<int>({0, 3, 2}, [&attr](Draft& draft, int value) {
    if (value != 0) draft.trial.attrs[attr.name] = value;
  });
}

bool IsUnsetSize(const AttrSchema& attr) {
  const std::string_view type = attr.model.TypeName();
  return (type == "int" || type == "int64") && attr.name != "dtype" &&
         attr.model.ConvertedLike(int64_t{0}).Get<int64_t>() <= 0;
}

Guess LodGuess() {
  return GuessOf<bool>({false, true}, [](Draft& draft, bool has_lod) {
    draft.trial.has_lod = has_lod;
  });
}

Guess OutputGuess(const SlotSchema& slot) {
  const std::vector<int> counts =
      slot.duplicable ? std::vector{2, 1, 3, 4, 5} : std::vector{1};
  return GuessOf(counts, [&slot](Draft& draft, int count) {
    std::vector<std::string>& slots = draft.trial.output_slots;
    slots.insert(slots.end(), count, slot.name);
  });
}

std::vector<Guess> GuessesFor(const OpInfo& op, const OpSample& sample,
                              std::string_view also_input) {
  std::vector<Guess> guesses = {LodGuess()};
  // At equal distances, later guesses are varied first.
  for (const AttrSchema& attr : op.schema->attrs) {
    if (attr.has_default && attr.type_var.empty() && IsUnsetSize(attr) &&
        !sample.attrs.contains(attr.name)) {
      guesses.push_back(DefaultGuess(attr));
    }
  }
  guesses.push_back(ThemeGuess(sample));
  for (const SlotSchema& slot : op.schema->inputs) {
    if (std::ranges::count(sample.inputs, slot.name, &SampleInput::slot) == 0) {
      if (slot.dispensable && slot.name != also_input) continue;
      const bool is_on_host = Trial::Input{&slot, {}}.IsOnHost();
      guesses.push_back(is_on_host ? HostGuess(slot) : DataGuess(slot));
      if (slot.duplicable) guesses.push_back(ListLengthGuess());
    }
    guesses.push_back(DtypeGuess(op, slot));
  }
  for (const AttrSchema& attr : op.schema->attrs) {
    if (!attr.has_default && attr.type_var.empty() &&
        !sample.attrs.contains(attr.name)) {
      guesses.push_back(AttrGuess(attr));
    }
  }
  std::ranges::transform(op.schema->outputs, std::back_inserter(guesses),
                         OutputGuess);
  return guesses;
}

Trial StartFrom(const std::shared_ptr<const OpInfo>& op,
                const OpSample& sample) {
  DataTypeSet dtypes =
      op->TestedTypes(CPUDeviceContext::kDevice) - op->ImplicitTypes();
  if (dtypes.empty() && !op->kernels.empty()) {
    dtypes = {op->kernels[0].key.data_type_};
  }
  Trial trial{.op = op, .dtype = Plainest(dtypes), .attrs = sample.attrs};
  for (const SampleInput& input : sample.inputs) {
    const OpSchema& schema = *op->schema;
    trial.inputs.push_back({&schema.inputs[schema.GetInput(input.slot)],
                            input.dims, input.values});
  }
  for (const DtypeChoice& choice : DtypeChoicesOf(trial)) {
    trial = choice.Apply(
        trial, choice.picks_kernel ? trial.dtype : Plainest(choice.declared));
  }
  return trial;
}

class Search {
 public:
  Search(std::vector<Guess> guesses, const Announce& announce)
      : guesses_(std::move(guesses)), announce_(announce) {}

  Trial From(const Trial& start) {
    size_t farthest = 0;
    for (const Guess& guess : guesses_) farthest += guess.size() - 1;
    for (size_t distance = 0; distance <= farthest && !is_over_; ++distance) {
      Descend({start, {}}, 0, distance);
    }
    OARLOCK_ENFORCE(found_, objections_.rbegin()->second);
    return *found_;
  }

 private:
  enum class Stage : uint8_t { kShapeRule, kEmptyOutputs, kKernel };

  // Tries every draft whose alternatives' ranks add up to `distance`.
  void Descend(const Draft& draft, size_t next, size_t distance) {
    if (next == guesses_.size()) {
      if (distance == 0) Try(draft.trial);
      return;
    }
    const Guess& guess = guesses_[next];
    for (size_t i = 0; i < guess.size() && i <= distance && !is_over_; ++i) {
      Draft changed = draft;
      guess[i](changed);
      Descend(changed, next + 1, distance - i);
    }
  }

  void Try(Trial trial) {
    is_over_ = ++tries_ == kMostGuesses;
    announce_(trial);
    if (const std::optional<Error> refusal = RefusalOf(trial)) {
      Object(Stage::kShapeRule, trial.Blame(*refusal));
      return;
    }
    try {
      const std::vector<Tensor> outputs =
          RunOnSuitableValues(&trial, HomeOf(trial));
      if (!outputs.empty() && std::ranges::none_of(outputs, &Tensor::numel)) {
        Object(Stage::kEmptyOutputs,
               trial.Blame(errors::InvalidArgument(
                   "its outputs are empty, so no kernel is called")));
        return;
      }
    } catch (const KernelFault& fault) {
      // The use is valid all the same, and the checks will report this.
      Object(Stage::kKernel, fault);
    } catch (const Error& error) {
      Object(Stage::kKernel, trial.Blame(error));
      return;
    }
    found_ = std::move(trial);
    is_over_ = true;
  }

  // Report the first error among the guesses that got furthest.
  void Object(Stage stage, const Error& error) {
    objections_.emplace(stage, error);
  }

  std::vector<Guess> guesses_;
  const Announce& announce_;
  int tries_ = 0;
  bool is_over_ = false;
  std::optional<Trial> found_;
  std::map<Stage, Error> objections_;
};

}  // namespace

Trial CompleteSample(const std::shared_ptr<const OpInfo>& op,
                     const OpSample& sample, const Announce& announce,
                     std::string_view also_input) {
  return Search(GuessesFor(*op, sample, also_input), announce)
      .From(StartFrom(op, sample));
}

Place HomeOf(const Trial& trial) {
  Place home = CPUPlace();
  for (const KernelInfo& kernel : trial.op->kernels) {
    if (kernel.key.data_type_ != trial.dtype) continue;
    home = kernel.key.place_;
    if (home.is_cpu()) break;
  }
  return home;
}

}  // namespace oarlock
