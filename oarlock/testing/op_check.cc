#include "oarlock/testing/op_check.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "oarlock/testing/checked_run.h"
#include "oarlock/testing/comparison.h"
#include "oarlock/testing/trial_search.h"
#include "oarlock/testing/trial_variants.h"

namespace oarlock {
namespace {

// Indices of the results. Those of the devices follow.
enum Claim : uint8_t {
  kDeclaredRun,
  kOthersRefused,
  kDegenerate,
  kShapes,
  kWritten,
  kNoStrayWrite,
  kNoStrayRead,
  kConstants,
  kPrecision,
  kThreads,
};

std::vector<CheckResult> Claims() {
  return {{"declared dtypes run"},
          {.claim = "other dtypes are refused", .obstacle = "it takes all"},
          {.claim = "0-D and zero-size inputs run or are refused",
           .obstacle = "it has no such inputs"},
          {"inferred shapes are the actual ones"},
          {"every output element is written"},
          {"nothing else is written"},
          {"only the inputs are read"},
          {"constant inputs agree with fed ones"},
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

// More than one, and not a power of two.
constexpr int kSeveralThreads = 3;
// Back to back, so that the helpers are awake and a race has its chance.
constexpr int kRacingRuns = 20;
constexpr double kOutliers = 0.001;
constexpr Place kCpu = CPUPlace();

ExecutorOptions On(Place place, int threads = 1) {
  return {.place = place, .threads = threads, .optimize = false};
}

std::vector<Tensor> RunFed(const SingleOp& use,
                           const ExecutorOptions& options) {
  return CheckedRun(use.ToProgram(InputMode::kFed), options,
                    use.Feeds(InputMode::kFed));
}

bool HasKernel(const OpInfo& op, DataType dtype, Place place) {
  return std::ranges::any_of(op.kernels, [&](const KernelInfo& kernel) {
    return kernel.key.data_type_ == dtype && kernel.key.place_ == place;
  });
}

std::string FileOf(const std::string& where) {
  return where.substr(0, where.rfind(':'));
}

void CheckInference(const SingleOp& use, const std::vector<Tensor>& outputs) {
  for (const InputMode mode : {InputMode::kFed, InputMode::kFedWithUnknownDims,
                               InputMode::kConstant}) {
    try {
      const Program typed = InferTypes(use.ToProgram(mode));
      for (size_t i = 0; i < outputs.size(); ++i) {
        const VarDesc& var = *typed.main().FindVar(typed.outputs[i]);
        OARLOCK_ENFORCE(var.dtype == outputs[i].dtype() &&
                            Compatible(var.dims, outputs[i].dims()),
                        errors::InvalidArgument(
                            "output %s is inferred as %s%s, but is %s%s",
                            use.output_slots[i], var.dtype, var.dims,
                            outputs[i].dtype(), outputs[i].dims()));
      }
    } catch (const Error& error) {
      if (mode != InputMode::kFedWithUnknownDims) throw;
      throw error.In("while the inputs' sizes are unknown (-1)");
    }
  }
}

// The very values of `narrow`, given to the kernel of dtype `wide`.
SingleOp Widened(const Trial& trial, SingleOp narrow, DataType wide) {
  narrow.attrs = DtypeChoicesOf(trial)[0].Apply(trial, wide).attrs;
  for (size_t i = 0; i < trial.inputs.size(); ++i) {
    if (!trial.inputs[i].follows) continue;
    Tensor& tensor = narrow.inputs[i].second;
    std::vector<Scalar> values(tensor.numel());
    for (int64_t j = 0; j < std::ssize(values); ++j) values[j] = tensor.at(j);
    tensor = Tensor::FromValues(wide, tensor.dims(), values);
  }
  return narrow;
}

class Checker {
 public:
  Checker(std::shared_ptr<const OpInfo> op, const Announce& announce)
      : op_(std::move(op)), announce_(announce) {
    for (const KernelInfo& kernel : op_->kernels) AddDevice(kernel.key.place_);
    if (!op_->schema->is_random) return;
    for (size_t i = kNoStrayRead; i < results_.size(); ++i) {
      results_[i].obstacle = "its results are random";
    }
  }

  void CheckFrom(const Trial& base) {
    racing_dtype_ = base.dtype;
    CheckDtypes(base);
    const std::vector<Trial> options = OptionVariants(base, announce_);
    for (const Trial& variant : options) {
      if (variant.inputs.size() > base.inputs.size()) CheckDtypes(variant);
    }
    const auto in_each_dtype = [&](const std::vector<Trial>& variants,
                                   const auto& check) {
      for (const Trial& variant : variants) {
        const DtypeChoice choice = DtypeChoicesOf(variant)[0];
        for (const DataType dtype : (choice.declared - broken_).ToVector()) {
          check(choice.Apply(variant, dtype));
        }
      }
    };
    const auto check_if_valid = [&](const Trial& trial) {
      Check(trial, std::nullopt);
    };
    in_each_dtype(DegenerateVariants(base),
                  [&](const Trial& trial) { CheckDegenerate(trial); });
    in_each_dtype(options, check_if_valid);
    in_each_dtype(LargeVariants(base), check_if_valid);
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

  void Fail(size_t claim, const Error& error) {
    if (results_[claim].failure.empty()) results_[claim].failure = error.what();
  }

  // Returns whether `check` threw nothing. Without a claim, only a kernel's
  // fault counts against the operator.
  bool Try(std::optional<size_t> claim, const Trial& trial,
           const std::function<void()>& check, const std::string& how = "") {
    try {
      check();
      if (claim) ++results_[*claim].passes;
      return true;
    } catch (const KernelFault& fault) {
      Fail(ClaimOf(fault.kind()), trial.Blame(fault, how));
    } catch (const Error& error) {
      if (claim) Fail(*claim, trial.Blame(error, how));
    }
    return false;
  }

  void CheckDtypes(const Trial& base) {
    for (const DtypeChoice& choice : DtypeChoicesOf(base)) {
      const bool is_free = !choice.slots.empty() || !choice.attrs.empty();
      for (const DataType dtype : kAllTypes.ToVector()) {
        if (!is_free && dtype != base.dtype) continue;
        const Trial trial = choice.Apply(base, dtype);
        if (choice.declared.contains(dtype)) {
          if (!Check(trial, kDeclaredRun) && choice.picks_kernel) {
            broken_ = broken_ | DataTypeSet{dtype};
          }
        } else {
          CheckRefused(trial);
        }
      }
    }
  }

  void CheckRefused(const Trial& trial) {
    // Without type variables, an operator may cast what it has no kernel for.
    if (!Check(trial, std::nullopt) || op_->schema->type_vars.empty()) {
      ++results_[kOthersRefused].passes;
      return;
    }
    Fail(kOthersRefused, trial.Blame(errors::InvalidArgument("it runs")));
  }

  void CheckDegenerate(const Trial& trial) {
    announce_(trial);
    if (RefusalOf(trial)) {
      ++results_[kDegenerate].passes;
    } else if (std::ranges::any_of(trial.inputs, [](const Trial::Input& input) {
                 return input.IsIndex() && !input.IsOnHost();
               })) {
      // Only the kernel can tell that an index has nothing to point at.
      Check(trial, std::nullopt);
      ++results_[kDegenerate].passes;
    } else {
      Check(trial, kDegenerate, ", which the shape rule accepts");
    }
  }

  // Returns whether it ran. `must_run` is the claim that fails if it does not.
  bool Check(Trial trial, std::optional<size_t> must_run,
             const std::string& how = "") {
    const Place home = HomeOf(trial);
    const auto device = std::ranges::find(devices_, home, &Device::place);
    if (device != devices_.end() && !device->is_present) return false;
    announce_(trial);
    std::vector<Tensor> outputs;
    if (!Try(
            must_run, trial,
            [&] { outputs = RunOnSuitableValues(&trial, home); }, how)) {
      return false;
    }
    ++results_[kWritten].passes;
    ++results_[kNoStrayWrite].passes;
    const SingleOp use = trial.WithValues();
    Try(kShapes, trial, [&] { CheckInference(use, outputs); });
    if (!op_->schema->is_random && home.is_cpu()) {
      ++results_[kNoStrayRead].passes;
      CompareRuns(trial, use, outputs);
    }
    for (const Device& other : devices_) {
      if (other.is_present && home.is_cpu() &&
          HasKernel(*op_, trial.dtype, other.place)) {
        CompareDevice(trial, use, outputs, other);
      }
    }
    return true;
  }

  void CompareRuns(const Trial& trial, const SingleOp& use,
                   const std::vector<Tensor>& outputs) {
    const auto check_agrees = [&](const std::vector<Tensor>& others) {
      CheckAgree(use.output_slots, others, outputs, {trial.dtype});
    };
    Try(
        kConstants, trial,
        [&] {
          check_agrees(CheckedRun(use.ToProgram(InputMode::kConstant), On(kCpu),
                                  {}, DataLayout::kNHWC));
        },
        ", as channels-last constants");
    Try(
        kThreads, trial,
        [&] {
          check_agrees(RunFed(use, On(kCpu, kSeveralThreads)));
          if (trial.dtype != racing_dtype_) return;
          Runner runner(Executor(On(kCpu, kSeveralThreads))
                            .Compile(use.ToProgram(InputMode::kFed)));
          const std::vector<Tensor> feeds = use.Feeds(InputMode::kFed);
          std::vector<Tensor> raced;
          for (int run = 0; run < kRacingRuns; ++run) {
            runner.Run(feeds, &raced);
            check_agrees(raced);
          }
        },
        ", on " + std::to_string(kSeveralThreads) + " threads");

    for (const DataType wide : {DataType::kFloat64, DataType::kFloat32}) {
      if (!HasKernel(*op_, wide, kCpu)) continue;
      if (Tolerance(trial.dtype) <= Tolerance(wide)) break;
      Try(
          kPrecision, trial,
          [&] {
            CheckAgree(use.output_slots, outputs,
                       RunFed(Widened(trial, use, wide), On(kCpu)),
                       {trial.dtype, kOutliers});
          },
          ", against " + std::string(DataTypeName(wide)));
      break;
    }
  }

  void CompareDevice(const Trial& trial, const SingleOp& use,
                     const std::vector<Tensor>& outputs, const Device& device) {
    const bool is_random = op_->schema->is_random;
    Try(
        is_random ? size_t{kDeclaredRun} : device.claim, trial,
        [&] {
          const std::vector<Tensor> others = RunFed(use, On(device.place));
          if (is_random) return;
          CheckAgree(use.output_slots, others, outputs,
                     {trial.dtype, Tolerance(trial.dtype) > 0 ? kOutliers : 0});
        },
        ", on " + device.place.ToString());
  }

  std::shared_ptr<const OpInfo> op_;
  const Announce& announce_;
  std::vector<CheckResult> results_ = Claims();
  std::vector<Device> devices_;
  // Variants would only report the same failure again.
  DataTypeSet broken_;
  // Races take many runs to show, and seldom depend on the dtype.
  DataType racing_dtype_ = DataType::kUndefined;
};

// A plugin widens an operator's dtypes by adding a kernel. In the operator's
// own file, that is an oversight.
std::string UndeclaredKernel(const OpInfo& op) {
  for (const KernelInfo& kernel : op.kernels) {
    if (!op.schema->type_vars.empty() &&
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
                                 const Announce& announce) {
  const std::shared_ptr<const OpInfo> op = GetOp(type);
  std::vector<OpSample> samples = op->schema->samples;
  if (sample || samples.empty()) samples = {sample.value_or(OpSample())};
  Checker checker(op, announce);
  for (const OpSample& each : samples) {
    checker.CheckFrom(CompleteSample(op, each, announce));
  }
  std::vector<CheckResult> results = checker.TakeResults();
  std::string& failure = results[kOthersRefused].failure;
  if (failure.empty()) failure = UndeclaredKernel(*op);
  return results;
}

}  // namespace oarlock
