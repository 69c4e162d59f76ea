#include "oarlock/testing/op_check.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "oarlock/framework/registry/devices.h"
#include "oarlock/testing/baseline.h"
#include "oarlock/testing/checked_run.h"
#include "oarlock/testing/gradient_check.h"
#include "oarlock/testing/trial_search.h"
#include "oarlock/testing/trial_variants.h"

namespace oarlock {
namespace {

// Indices into the list of check results. One for each device follows.
enum Claim : uint8_t {
  kDeclaredRun,
  kOthersRefused,
  kDegenerate,
  kVariants,
  kShapes,
  kWritten,
  kNoStrayWrite,
  kGradients,
  // These compare results.
  kNoStrayRead,
  kConstants,
  kResizing,
  kPrecision,
  kThreads,
};

std::vector<CheckResult> Claims() {
  return {{"declared dtypes run"},
          {.claim = "other dtypes are refused", .obstacle = "it takes all"},
          {"0-D and zero-size inputs run or are refused"},
          {"other shapes and attributes run or are refused"},
          {"inferred shapes are the actual ones"},
          {"every output element is written"},
          {"nothing else is written"},
          {"gradients agree with finite differences"},
          {"only the inputs are read"},
          {"constant inputs agree with fed ones"},
          {"one compiled program follows changing sizes"},
          {.claim = "low precision agrees with the widest dtype",
           .obstacle = "it has no two float dtypes"},
          {"many threads agree with one"}};
}

Claim ClaimOf(KernelFault::Kind kind) {
  switch (kind) {
    case KernelFault::Kind::kWrongShape:
      return kShapes;
    case KernelFault::Kind::kUnwrittenOutput:
      return kWritten;
    case KernelFault::Kind::kStrayWrite:
      return kNoStrayWrite;
    case KernelFault::Kind::kStrayRead:
      break;
  }
  return kNoStrayRead;
}

// Whether a kernel's error is a legitimate refusal of the trial's values.
using Excuse = bool (*)(const Trial& trial, const Error& error);

bool Never(const Trial& /*trial*/, const Error& /*error*/) { return false; }
bool Always(const Trial& /*trial*/, const Error& /*error*/) { return true; }

// As opposed to one from misusing a tensor, a shape or a container.
bool IfDeliberate(const Trial& trial, const Error& error) {
  const auto any_input = [&](const auto& holds) {
    return std::ranges::any_of(trial.inputs, holds);
  };
  const bool index_may_dangle =
      any_input(
          [](const auto& in) { return in.IsIndex() && !in.IsOnHost(); }) &&
      any_input([](const auto& in) { return in.dims.numel() == 0; });
  return index_may_dangle || error.code() == ErrorCode::kInvalidArgument ||
         error.code() == ErrorCode::kOutOfRange ||
         error.code() == ErrorCode::kUnimplemented;
}

// An attribute may name an axis that is not there, and be refused by that.
bool UnlessMisspelt(const Trial& /*trial*/, const Error& error) {
  return error.code() != ErrorCode::kNotFound;
}

bool HasKernel(const OpInfo& op, DataType dtype, Place place) {
  return op.KernelTypes(place.device()).contains(dtype) &&
         op.TestedTypes(place.device()).contains(dtype);
}

std::string FileOf(const std::string& where) {
  return where.substr(0, where.rfind(':'));
}

class Checker {
 public:
  Checker(std::shared_ptr<const OpInfo> op, DataTypeSet dtypes,
          const Announce& announce)
      : op_(std::move(op)),
        announce_(announce),
        left_out_(kEveryType - dtypes) {
    for (const KernelInfo& kernel : op_->kernels) AddDevice(kernel.key.place_);
    if (op_->is_composite() &&
        (op_->composite.replacement || !op_->kernels.empty())) {
      definition_claims_ = results_.size();
      results_.push_back({op_->composite.replacement
                              ? "the replacement agrees with the pattern"
                              : "its kernels agree with its definition"});
      results_.push_back({"it is matched where a program spells it out"});
    }
    if (!op_->HasGradient()) {
      results_[kGradients].obstacle =
          op_->gradient.stops ? "it stops them" : "it has no grad maker";
    }
    if (!op_->schema->is_random) return;
    for (size_t i = kNoStrayRead; i < results_.size(); ++i) {
      results_[i].obstacle = "its results are random";
    }
  }

  void CheckFrom(const Trial& base) {
    base_dtype_ = base.dtype;
    // Matching is tried on the first use that runs, so let that be the sample.
    if (definition_claims_ > 0) Check(base, kDeclaredRun, "", Never);
    CheckDtypes(base);
    if (broken_.contains(base.dtype)) return;
    for (const Trial& variant : SlotVariants(base, announce_)) {
      CheckDtypes(variant);
    }
    CheckVariants(DegenerateVariants(base), kDegenerate, IfDeliberate);
    CheckVariants(ShapeVariants(base), kVariants, IfDeliberate);
    CheckVariants(AttrVariants(base), kVariants, UnlessMisspelt);
    CheckVariants(LargeVariants(base, announce_), kVariants, IfDeliberate,
                  &base);
  }

  std::vector<CheckResult> TakeResults() { return std::move(results_); }

 private:
  struct Device {
    Place place;
    size_t claim;
    bool is_present;
  };

  void AddDevice(Place place) {
    if (place.is_cpu() ||
        std::ranges::count(devices_, place, &Device::place) > 0) {
      return;
    }
    devices_.push_back({place, results_.size(), true});
    results_.push_back(
        {.claim = std::string(place.device()) + " agrees with the CPU",
         .obstacle = "they have no dtype in common"});
    try {
      GetDeviceContext(place);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::kUnavailable) throw;
      devices_.back().is_present = false;
      results_.back().obstacle = error.what();
    }
  }

  // Returns whether `check` threw nothing. A KernelFault fails the claim for
  // its kind of fault, and any other error fails `claim`.
  bool Try(size_t claim, const Trial& trial, const std::string& how,
           Excuse excuse, const std::function<void()>& check) {
    const auto fail = [&](size_t broken, const Error& error) {
      std::string& failure = results_[broken].failure;
      if (failure.empty()) failure = trial.Blame(error, how).what();
    };
    try {
      check();
      ++results_[claim].passes;
      return true;
    } catch (const KernelFault& fault) {
      fail(ClaimOf(fault.kind()), fault);
    } catch (const Error& error) {
      if (excuse(trial, error)) {
        ++results_[claim].passes;
      } else {
        fail(claim, error);
      }
    }
    return false;
  }

  void CheckDtypes(const Trial& base) {
    for (const DtypeChoice& choice : DtypeChoicesOf(base)) {
      const bool is_free = !choice.slots.empty() || !choice.attrs.empty();
      for (const DataType dtype : kEveryType.ToVector()) {
        if (!is_free && dtype != base.dtype) continue;
        if (choice.picks_kernel && left_out_.contains(dtype)) continue;
        const Trial trial = choice.Apply(base, dtype);
        if (choice.picks_kernel && implicit_.contains(dtype)) {
          CheckImplicit(trial);
        } else if (!choice.declared.contains(dtype)) {
          // The executor refuses it, unless the operator has it cast.
          Check(trial, kOthersRefused, "", Always);
        } else if (!Check(trial, kDeclaredRun, "", Never) &&
                   choice.picks_kernel) {
          broken_ = broken_ | DataTypeSet{dtype};
        }
      }
    }
  }

  // The wide kernel has all the checks, so only the casts around it need one.
  void CheckImplicit(const Trial& trial) {
    if (!IsComparable(trial) || RefusalOf(trial)) return;
    const auto kernel =
        std::ranges::find_if(op_->kernels, [&](const KernelInfo& each) {
          return each.key.data_type_ == trial.dtype && each.key.place_.is_cpu();
        });
    const DataType wide = kernel->computes_in;
    if (!kernel->is_widened() || broken_.contains(wide)) return;
    announce_(trial);
    std::optional<Baseline> baseline;
    try {
      baseline.emplace(trial, CPUPlace());
    } catch (const Error&) {
      // The maker has not promised that the sample suits this dtype.
      return;
    }
    Try(kPrecision, trial, ", against " + std::string(DataTypeName(wide)),
        Never, [&] { baseline->CheckAgainstWider(wide); });
  }

  // `smaller` is a trial from which they differ only in their sizes.
  void CheckVariants(const std::vector<Trial>& variants, Claim claim,
                     Excuse excuse, const Trial* smaller = nullptr) {
    for (const Trial& variant : variants) {
      const DtypeChoice choice = DtypeChoicesOf(variant)[0];
      for (const DataType dtype :
           (choice.declared - broken_ - unvaried_ - left_out_).ToVector()) {
        const Trial trial = choice.Apply(variant, dtype);
        announce_(trial);
        if (RefusalOf(trial)) {
          ++results_[claim].passes;
          continue;
        }
        const auto baseline =
            Check(trial, claim, ", which the shape rule accepts", excuse);
        if (!baseline || smaller == nullptr || !IsComparable(trial) ||
            !results_[kShapes].failure.empty()) {
          continue;
        }
        Try(kResizing, trial, ", after a smaller run", Never,
            [&] { baseline->CheckAfter(choice.Apply(*smaller, dtype)); });
      }
    }
  }

  bool IsComparable(const Trial& trial) const {
    return !op_->schema->is_random && HomeOf(trial).is_cpu();
  }

  // Nullopt unless it runs, which is what `claim` says.
  std::optional<Baseline> Check(const Trial& trial, Claim claim,
                                const std::string& how, Excuse excuse) {
    const Place home = HomeOf(trial);
    const auto device = std::ranges::find(devices_, home, &Device::place);
    if (device != devices_.end() && !device->is_present) return std::nullopt;
    announce_(trial);
    std::optional<Baseline> baseline;
    if (Try(claim, trial, how, excuse,
            [&] { baseline.emplace(trial, home); })) {
      ++results_[kWritten].passes;
      ++results_[kNoStrayWrite].passes;
      Compare(trial, *baseline);
      CheckGradientsOf(trial, claim);
    }
    return baseline;
  }

  // On the first values that suit. Variants are checked only in the widest
  // dtype, unless they are empty.
  void CheckGradientsOf(Trial trial, Claim claim) {
    CheckResult& result = results_[kGradients];
    const bool is_empty = std::ranges::any_of(
        trial.inputs,
        [](const auto& input) { return input.dims.numel() == 0; });
    if (!op_->HasGradient() || !result.failure.empty() ||
        !HomeOf(trial).is_cpu() ||
        (claim != kDeclaredRun && !is_empty && trial.dtype != WidestFloat())) {
      return;
    }
    for (int range = 0; range < kValueRanges; ++range) {
      trial.value_range = range;
      const SingleOp use = trial.WithValues();
      try {
        if (!CheckGradients(use)) continue;
        ++result.passes;
      } catch (const Error& error) {
        result.failure = trial.Blame(error).what();
      }
      return;
    }
  }

  DataType WidestFloat() const {
    return HasKernel(*op_, DataType::kFloat64, CPUPlace()) ? DataType::kFloat64
                                                           : DataType::kFloat32;
  }

  void Compare(const Trial& trial, const Baseline& baseline) {
    const auto compare = [&](size_t claim, const std::string& how,
                             const auto& check) {
      Try(claim, trial, how, Never, check);
    };
    compare(kShapes, "", [&] { baseline.CheckInference(); });
    for (const Device& device : devices_) {
      if (device.is_present && HomeOf(trial).is_cpu() &&
          HasKernel(*op_, trial.dtype, device.place)) {
        compare(IsComparable(trial) ? device.claim : size_t{kDeclaredRun},
                ", on " + device.place.ToString(),
                [&] { baseline.CheckOn(device.place); });
      }
    }
    if (!IsComparable(trial)) return;
    ++results_[kNoStrayRead].passes;
    compare(kConstants, ", as channels-last constants",
            [&] { baseline.CheckAsConstants(); });
    compare(kThreads, ", on several threads",
            [&] { baseline.CheckOnThreads(trial.dtype == base_dtype_); });
    if (definition_claims_ > 0) {
      compare(definition_claims_, ", against its definition",
              [&] { baseline.CheckAgainstDefinition(); });
      // Other shapes may leave nothing of the definition to match.
      if (!std::exchange(has_tried_matching_, true)) {
        compare(definition_claims_ + 1, ", spelt out",
                [&] { baseline.CheckIsMatched(); });
      }
    }
    const DataType wide = WidestFloat();
    if (HasKernel(*op_, wide, CPUPlace()) &&
        Tolerance(trial.dtype) > Tolerance(wide)) {
      compare(kPrecision, ", against " + std::string(DataTypeName(wide)),
              [&] { baseline.CheckAgainstWider(wide); });
    }
  }

  std::shared_ptr<const OpInfo> op_;
  const Announce& announce_;
  DataTypeSet left_out_;
  std::vector<CheckResult> results_ = Claims();
  std::vector<Device> devices_;
  const DataTypeSet implicit_ = op_->ImplicitTypes();
  // Variants of these would run code that another dtype's have run.
  const DataTypeSet unvaried_ =
      op_->is_built_in ? implicit_ | (kEveryType - kAllTypes) : implicit_;
  // The index of the first of a composite's two claims, or 0.
  size_t definition_claims_ = 0;
  bool has_tried_matching_ = false;
  DataType base_dtype_ = DataType::kUndefined;
  // Variants would only report the same failure again.
  DataTypeSet broken_;
};

// A plugin may add a kernel for a dtype that the maker does not declare. In the
// operator's own file, such a kernel is a mistake.
std::string UndeclaredKernel(const OpInfo& op) {
  for (const KernelInfo& kernel : op.kernels) {
    if (!op.schema->type_vars.empty() && !kernel.is_implicit &&
        FileOf(kernel.where) == FileOf(op.where) &&
        !op.schema->type_vars[0].allowed.contains(kernel.key.data_type_)) {
      return errors::InvalidArgument(
                 "%s registers kernel %s, but the maker's %s leaves that dtype "
                 "out",
                 kernel.where, kernel.key, op.schema->type_vars[0].name)
          .what();
    }
  }
  return "";
}

}  // namespace

std::vector<CheckResult> CheckOp(std::string_view type,
                                 const std::optional<OpSample>& sample,
                                 const Announce& announce, DataTypeSet dtypes) {
  const std::shared_ptr<const OpInfo> op = GetOp(type);
  std::vector<OpSample> samples = op->schema->samples;
  if (sample || samples.empty()) samples = {sample.value_or(OpSample())};
  Checker checker(op, dtypes, announce);
  for (const OpSample& each : samples) {
    checker.CheckFrom(CompleteSample(op, each, announce));
  }
  std::vector<CheckResult> results = checker.TakeResults();
  std::string& failure = results[kOthersRefused].failure;
  if (failure.empty()) failure = UndeclaredKernel(*op);
  return results;
}

}  // namespace oarlock
