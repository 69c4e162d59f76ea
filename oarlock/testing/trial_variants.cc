#include "oarlock/testing/trial_variants.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <set>

#include "oarlock/testing/trial_search.h"

namespace oarlock {
namespace {

// Enough elements for ParallelFor() to use several threads.
constexpr double kLargeCount = 40'000;
constexpr double kMediumCount = 2'000;

// The sizes to vary. A size of 1 usually has to stay 1.
std::set<int64_t> SizesIn(const Trial& trial) {
  std::set<int64_t> sizes;
  for (const Trial::Input& input : trial.inputs) {
    if (!input.IsOnHost()) sizes.insert(input.dims.begin(), input.dims.end());
  }
  sizes.erase(sizes.begin(), sizes.upper_bound(1));
  return sizes;
}

// Sizes that were equal stay so, as the operator may insist on that.
Trial Resized(Trial trial, int64_t from, int64_t to) {
  for (Trial::Input& input : trial.inputs) {
    for (int axis = 0; axis < input.dims.size() && !input.IsOnHost(); ++axis) {
      if (input.dims[axis] == from) input.dims[axis] = to;
    }
  }
  return trial;
}

// True of an outer product of large inputs, for example.
bool HasHugeOutput(const Trial& trial) {
  try {
    const Program typed =
        InferTypes(trial.WithValues().ToProgram(InputMode::kConstant));
    return std::ranges::any_of(typed.main().vars, [](const VarDesc& var) {
      return var.dims.numel() > 25 * kLargeCount;
    });
  } catch (const Error&) {
    return false;
  }
}

// With `size` grown until some input has about `count` elements.
Trial Enlarged(const Trial& trial, int64_t size, double count) {
  double factor = count;
  for (const Trial::Input& input : trial.inputs) {
    const auto axes = static_cast<double>(
        std::count(input.dims.begin(), input.dims.end(), size));
    if (axes == 0 || input.IsOnHost()) continue;
    const auto now = static_cast<double>(input.dims.numel());
    factor = std::min(factor, std::pow(count / now, 1 / axes));
  }
  while (factor >= 2) {
    // An odd multiple divides as the size did, and leaves vector loops a tail.
    Trial large =
        Resized(trial, size, size * ((static_cast<int64_t>(factor) + 1) | 1));
    if (!HasHugeOutput(large)) return large;
    factor = std::sqrt(factor);
  }
  return trial;
}

// Whether its time grows so fast that the large size would take minutes.
bool IsSlow(Trial medium) {
  constexpr std::chrono::milliseconds kQuick(3);
  try {
    for (int attempt = 0; attempt < 3; ++attempt) {
      const auto start = std::chrono::steady_clock::now();
      RunOnSuitableValues(&medium, HomeOf(medium));
      if (std::chrono::steady_clock::now() - start < kQuick) return false;
    }
    return true;
  } catch (const Error&) {
    return false;
  }
}

std::vector<Attribute> OtherValues(const AttrSchema& attr,
                                   const Attribute& value) {
  const std::string_view type = value.TypeName();
  if (!attr.choices.empty() || !attr.type_var.empty() || attr.name == "dtype") {
    return attr.choices;
  }
  if (type == "bool") return {false, true};
  if (type == "string" || type.ends_with("[]")) return {};
  const auto number = value.ConvertedLike(0.0).Get<double>();
  if (type.starts_with("int")) {
    return {Cast<int>(number + 1), Cast<int>(number - 1)};
  }
  return {(number / 2) + (type == "scalar" ? 1 : 0.125)};
}

// All inputs shaped like the first change together.
void AddReshaped(Trial trial, const DDim& dims, std::vector<Trial>* variants) {
  const auto first =
      std::ranges::find(trial.inputs, false, &Trial::Input::IsOnHost);
  if (first == trial.inputs.end() || first->dims.size() == dims.size()) return;
  const DDim old = first->dims;
  for (Trial::Input& input : trial.inputs) {
    if (!input.IsOnHost() && input.dims == old) input.dims = dims;
  }
  variants->push_back(std::move(trial));
}

void AddWithOptionalInputs(const Trial& trial, const Announce& announce,
                           std::vector<Trial>* variants) {
  OpSample sample{.attrs = trial.attrs};
  for (const Trial::Input& input : trial.inputs) {
    sample.inputs.push_back({input.slot->name, input.dims, input.values});
  }
  for (const SlotSchema& slot : trial.op->schema->inputs) {
    if (std::ranges::count(trial.inputs, &slot, &Trial::Input::slot) > 0) {
      continue;
    }
    try {
      variants->push_back(
          CompleteSample(trial.op, sample, announce, slot.name));
    } catch (const Error&) {
      // No guess suits it. A sample in the maker can say what would.
      continue;
    }
  }
}

}  // namespace

std::vector<Trial> DegenerateVariants(const Trial& trial) {
  std::vector<Trial> variants;
  AddReshaped(trial, DDim(), &variants);
  for (const int64_t size : SizesIn(trial)) {
    variants.push_back(Resized(trial, size, 0));
  }
  for (size_t i = 0; i < trial.inputs.size(); ++i) {
    if (trial.inputs[i].slot->use != InputUse::kDecidesShape) continue;
    variants.emplace_back(trial).inputs[i].values = {0};
  }
  return variants;
}

std::vector<Trial> ShapeVariants(const Trial& trial) {
  std::vector<Trial> variants;
  for (const DDim& dims : {DDim{5}, DDim{3, 4, 5}, DDim{2, 3, 4, 5}}) {
    AddReshaped(trial, dims, &variants);
  }
  for (size_t i = 1; i < trial.inputs.size(); ++i) {
    const DDim& dims = trial.inputs[i].dims;
    if (trial.inputs[i].IsOnHost() || dims.empty() || dims[0] < 3) continue;
    variants.emplace_back(trial).inputs[i].dims[0] -= 1;
  }
  return variants;
}

std::vector<Trial> LargeVariants(const Trial& trial, const Announce& announce) {
  std::vector<Trial> variants;
  for (const int64_t size : SizesIn(trial)) {
    const Trial medium = Enlarged(trial, size, kMediumCount);
    announce(medium);
    variants.push_back(IsSlow(medium) ? medium
                                      : Enlarged(trial, size, kLargeCount));
  }
  return variants;
}

std::vector<Trial> SlotVariants(const Trial& trial, const Announce& announce) {
  std::vector<Trial> variants;
  AddWithOptionalInputs(trial, announce, &variants);
  const OpSchema& schema = *trial.op->schema;
  Trial fewer = trial;
  std::erase_if(fewer.output_slots, [&](const std::string& slot) {
    return schema.outputs[schema.GetOutput(slot)].dispensable;
  });
  if (fewer.output_slots != trial.output_slots) variants.push_back(fewer);
  return variants;
}

std::vector<Trial> AttrVariants(const Trial& trial) {
  std::vector<Trial> variants;
  const OpSchema& schema = *trial.op->schema;
  for (const auto& [name, value] : schema.CheckAttrs(trial.attrs)) {
    for (const Attribute& other : OtherValues(schema.GetAttr(name), value)) {
      if (other != value) variants.emplace_back(trial).attrs[name] = other;
    }
  }
  return variants;
}

}  // namespace oarlock
