#include "oarlock/testing/trial.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <random>
#include <sstream>
#include <utility>

#include "absl/strings/str_replace.h"
#include "oarlock/testing/checked_run.h"

namespace oarlock {
namespace {

struct Range {
  double low;
  double high;
};
// Their means are not zero, so that long sums grow, and show their rounding.
constexpr std::array<Range, kValueRanges> kRanges = {
    {{-1, 2}, {0.5, 2}, {0.05, 0.95}}};

double RandomValue(const Trial::Input& input, Range range,
                   std::minstd_rand& random) {
  const double unit = static_cast<double>(random()) * 0x1p-31;
  if (input.dtype == DataType::kBool || input.IsIndex()) return unit < 0.5;
  const double value = range.low + (unit * (range.high - range.low));
  if (!(kEveryIntegerType | kFourBitTypes).contains(input.dtype)) return value;
  if (range.high < 1) return std::round(value);
  // Never zero, which a kernel may divide by.
  return value < 0 && !kUnsignedTypes.contains(input.dtype)
             ? std::floor(3 * value)
             : std::floor(3 * std::abs(value)) + 1;
}

template <typename T>
T Converted(Scalar value) {
  if (value.dtype() == DataType::kUInt64) return Cast<T>(value.To<uint64_t>());
  return value.dtype() == DataType::kFloat64 ? Cast<T>(value.To<double>())
                                             : Cast<T>(value.To<int64_t>());
}

Tensor TensorOf(const Trial::Input& input, int value_range,
                std::minstd_rand& random) {
  // Given data may be of no use once converted, as 0.1 is to divide integers.
  const bool keeps_values =
      !input.values.empty() &&
      (value_range == 0 || !input.follows || input.IsOnHost());
  Tensor tensor(input.dtype, input.dims);
  VisitDataType(input.dtype, [&]<typename T>() {
    size_t i = 0;
    std::generate_n(tensor.data<T>(), tensor.numel(), [&] {
      return keeps_values
                 ? Converted<T>(input.values[i++ % input.values.size()])
                 : Cast<T>(RandomValue(input, kRanges[value_range], random));
    });
  });
  return tensor;
}

// An operator without type variables declares its dtypes by its kernels.
DtypeChoice ChoiceOfKernel(const Trial& trial) {
  DtypeChoice choice{.declared = trial.op->TestedTypes(), .picks_kernel = true};
  for (const Trial::Input& input : trial.inputs) {
    if (!input.follows) continue;
    choice.slots.push_back(input.slot->name);
    if (!(kAllTypes - input.slot->dtypes).empty()) {
      choice.declared = input.slot->dtypes;
    }
  }
  const AttrSchema* attr = trial.op->schema->FindAttr("dtype");
  if (attr != nullptr && attr->model.TypeName() == "int") {
    choice.attrs.push_back(attr->name);
  }
  return choice;
}

}  // namespace

SingleOp Trial::WithValues() const {
  SingleOp use{.type = op->type, .attrs = attrs, .output_slots = output_slots};
  std::minstd_rand random(20261);
  for (const Input& input : inputs) {
    Tensor tensor = TensorOf(input, value_range, random);
    if (has_lod && !input.IsOnHost() && !input.dims.empty()) {
      const size_t rows = int64_t{input.dims[0]};
      tensor.set_lod({{0, (rows + 2) / 3, rows}});
    }
    use.inputs.emplace_back(input.slot->name, std::move(tensor));
  }
  return use;
}

std::string Trial::ToString() const {
  std::ostringstream text;
  const auto next = [&](const std::string& name) -> std::ostream& {
    return text << (text.view().empty() ? "" : ", ") << name << '=';
  };
  for (const Input& input : inputs) {
    next(input.slot->name) << input.dtype << input.dims;
    if (input.IsOnHost()) text << " of " << Attribute(input.values);
  }
  for (const auto& [name, value] : attrs) {
    if (op->schema->GetAttr(name).type_var.empty()) {
      next(name) << value;
    } else {
      next(name) << static_cast<DataType>(value.Get<int>());
    }
  }
  return op->type + "(" + text.str() + (has_lod ? ") on two sequences" : ")");
}

Error Trial::Blame(const Error& error, const std::string& how) const {
  const std::string position = "operator 0: " + op->type + ": ";
  return Error(error.code(),
               absl::StrReplaceAll(error.what(), {{position, ""}}))
      .In(ToString() + how);
}

Trial DtypeChoice::Apply(Trial trial, DataType dtype) const {
  if (picks_kernel) trial.dtype = dtype;
  for (Trial::Input& input : trial.inputs) {
    if (std::ranges::count(slots, input.slot->name) > 0) input.dtype = dtype;
  }
  for (const std::string& attr : attrs) trial.attrs[attr] = dtype;
  return trial;
}

std::vector<DtypeChoice> DtypeChoicesOf(const Trial& trial) {
  const OpSchema& schema = *trial.op->schema;
  if (schema.type_vars.empty()) return {ChoiceOfKernel(trial)};
  std::vector<DtypeChoice> choices;
  for (int i = 0; i < std::ssize(schema.type_vars); ++i) {
    choices.push_back({trial.op->AllowedTypes(i),
                       /*picks_kernel=*/i == 0});
  }
  for (const AttrSchema& attr : schema.attrs) {
    if (attr.type_var.empty()) continue;
    DtypeChoice& choice = choices[schema.FindTypeVar(attr.type_var)];
    choice.attrs.push_back(attr.name);
    // Samples that name it are there because each dtype needs other inputs.
    const auto names_it = [&](const OpSample& sample) {
      return sample.attrs.contains(attr.name);
    };
    if (!choice.picks_kernel && trial.attrs.contains(attr.name) &&
        std::ranges::any_of(schema.samples, names_it)) {
      choice.declared = {static_cast<DataType>(
          trial.attrs.at(attr.name).ConvertedLike(0).Get<int>())};
    }
  }
  for (const Trial::Input& input : trial.inputs) {
    const SlotSchema& slot = *input.slot;
    if (!slot.type_var.empty()) {
      choices[schema.FindTypeVar(slot.type_var)].slots.push_back(slot.name);
    } else if (choices.back().slots != std::vector{slot.name}) {
      choices.push_back({slot.dtypes, false, {slot.name}});
    }
  }
  return choices;
}

std::optional<Error> RefusalOf(const Trial& trial) {
  try {
    InferTypes(trial.WithValues().ToProgram(InputMode::kConstant));
    return std::nullopt;
  } catch (const Error& error) {
    return error;
  }
}

std::vector<Tensor> RunOnSuitableValues(Trial* trial, Place place) {
  std::optional<Error> first;
  for (int range = 0; range < kValueRanges; ++range) {
    trial->value_range = range;
    const SingleOp use = trial->WithValues();
    try {
      return CheckedRun(use.ToProgram(InputMode::kFed),
                        {.place = place, .threads = 1, .optimize = false},
                        use.Feeds(InputMode::kFed));
    } catch (const KernelFault&) {
      throw;
    } catch (const Error& error) {
      if (!first) first = error;
    }
  }
  throw Error(*first);
}

}  // namespace oarlock
