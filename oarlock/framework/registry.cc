#include "oarlock/framework/registry.h"

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <tuple>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "oarlock/framework/node.h"
#include "oarlock/platform/tables_mutex.h"
#include "oarlock/platform/text.h"

namespace oarlock {
namespace {

using internal::SourceLine;

struct DeviceInfo {
  internal::DeviceFactory create;
  std::string where;
};

struct Fault {
  // The operator that it makes unusable, or empty for everything.
  std::string op_type;
  Error error;
};

}  // namespace

struct RegistryEntries {
  std::map<std::string, std::shared_ptr<const OpInfo>, std::less<>> ops;
  std::map<std::string, DeviceInfo, std::less<>> devices;
  std::map<std::pair<Conversion, std::string>, internal::KernelFactory>
      conversions;
  std::vector<PassInfo> passes;
  std::vector<Fault> faults;
};

namespace {

using Entries = RegistryEntries;

struct AppliedPlugin {
  const void* library;
  Registrations registrations;
};

struct Registry {
  Entries entries;
  // `entries` is these, after the changes of each plugin in turn. They are kept
  // from the first plugin on, so that any can be replaced by its next build.
  std::optional<Entries> without_plugins;
  std::vector<AppliedPlugin> plugins;
  std::map<std::string, std::unique_ptr<DeviceContext>> open_devices;
  std::set<std::string, std::less<>> reserved_ops;
  // By operator and device.
  std::map<std::pair<std::string, std::string>, DataTypeSet> released_kernels;
};

// Gives access to the one registry, and holds its lock meanwhile.
class Locked {
 public:
  Registry* operator->() const { return &Instance(); }

 private:
  static Registry& Instance() {
    static auto* const registry = new Registry;
    return *registry;
  }

  std::scoped_lock<std::recursive_mutex> lock_{TablesMutex()};
};

std::string Text(SourceLine where) {
  return absl::StrCat(where.file, ":", where.line);
}

Error Duplicate(std::string_view what, std::string_view first,
                SourceLine second) {
  return errors::AlreadyExists("%s is registered twice: at %s and at %s", what,
                               first, Text(second));
}

bool GivesWay(const OpInfo& info) {
  return info.is_built_in && !Locked()->reserved_ops.contains(info.type);
}

bool GivesWay(const OpInfo& info, const KernelInfo& kernel) {
  const std::string device(kernel.key.place_.device());
  return kernel.is_built_in &&
         (GivesWay(info) || kernel.is_widened || !kernel.key.place_.is_cpu() ||
          Locked()->released_kernels[{info.type, device}].contains(
              kernel.key.data_type_));
}

void DropBuiltInVersion(OpInfo* info) {
  if (!std::exchange(info->is_version_built_in, false)) return;
  info->checkpoints.clear();
  info->version_where.clear();
}

void Insert(KernelInfo added, SourceLine where, OpInfo* info) {
  const OpKernelType& key = added.key;
  const auto clashes = [&](const KernelInfo& kernel) {
    OpKernelType overlapping = kernel.key;
    if (key.data_layout_ == DataLayout::kAnyLayout ||
        overlapping.data_layout_ == DataLayout::kAnyLayout) {
      overlapping.data_layout_ = key.data_layout_;
    }
    return overlapping == key;
  };
  std::erase_if(info->kernels, [&](const KernelInfo& kernel) {
    return !where.is_built_in && clashes(kernel) && GivesWay(*info, kernel);
  });
  const auto twin = std::ranges::find_if(info->kernels, clashes);
  if (twin != info->kernels.end()) {
    throw Duplicate(
        internal::Format("kernel %s of %s", {internal::FormatArg(key),
                                             internal::FormatArg(info->type)}),
        twin->where, where);
  }
  added.where = Text(where);
  added.is_built_in = where.is_built_in;
  info->kernels.push_back(std::move(added));
}

// A source serves each dtype that the CPU maps and its target has no kernel
// for.
void AddGeneratedKernels(OpInfo* info) {
  for (const auto& [target, source] : info->sources) {
    DataTypeSet mapped;
    for (const KernelInfo& kernel : info->kernels) {
      if (kernel.is_map) mapped = mapped | DataTypeSet{kernel.key.data_type_};
    }
    for (const DataType dtype :
         (mapped - info->KernelTypes(target)).ToVector()) {
      info->kernels.push_back({.key = {dtype, Place(target)},
                               .create = source.create,
                               .where = source.where,
                               .is_map = true,
                               .is_built_in = source.is_built_in,
                               .is_generated = true});
    }
  }
}

void SetGradient(GradientInfo gradient, SourceLine where, OpInfo* info) {
  GradientInfo& old = info->gradient;
  if (!old.where.empty() && old.is_built_in == where.is_built_in) {
    throw Duplicate("the gradient of " + info->type, old.where, where);
  }
  old = std::move(gradient);
  old.where = Text(where);
  old.is_built_in = where.is_built_in;
}

std::atomic<uint64_t> registry_version = 0;

// Set within CaptureRegistrations().
thread_local Registrations* captured = nullptr;

// `change` may be kept for later, so it must own what it uses.
bool Record(SourceLine where, std::string_view op_type,
            std::function<void(Entries&)> change) {
  if (captured != nullptr) {
    captured->push_back({where.file, std::move(change)});
    return true;
  }
  const Locked registry;
  ++registry_version;
  const auto apply = [&](Entries& entries) {
    try {
      change(entries);
    } catch (const Error& error) {
      entries.faults.push_back({std::string(op_type), error});
    }
  };
  apply(registry->entries);
  if (auto& base = registry->without_plugins) apply(*base);
  return true;
}

bool ChangeOp(SourceLine where, std::string_view type,
              std::function<void(OpInfo&)> change) {
  return Record(
      where, type,
      [type = std::string(type), change = std::move(change)](Entries& entries) {
        const auto old = entries.ops.find(type);
        OpInfo info = old == entries.ops.end() ? OpInfo() : *old->second;
        info.type = type;
        std::erase_if(info.kernels, std::mem_fn(&KernelInfo::is_generated));
        change(info);
        AddGeneratedKernels(&info);
        entries.ops[type] = std::make_shared<OpInfo>(std::move(info));
      });
}

// All of an operator that REGISTER_OPERATOR gives.
OpInfo Define(std::string_view type, const internal::OperatorParts& parts,
              OpProtoAndCheckerMaker& maker, SourceLine where) {
  OpInfo info;
  OARLOCK_ENFORCE(!type.starts_with('"'),
                  errors::InvalidArgument(
                      "%s: the macros take a name without quotes, not %s",
                      Text(where), type));
  try {
    info.schema = std::make_shared<OpSchema>(OpSchema::From(maker));
    info.op = parts.op();
    if (parts.var_type_inference != nullptr) {
      info.var_type_inference = parts.var_type_inference();
    }
    info.gradient.stops = parts.stops_gradient;
    if (parts.grad_maker != nullptr) {
      info.gradient.make = [made = std::shared_ptr(parts.grad_maker())](
                               const GradContext& ctx) { made->Make(ctx); };
    }
  } catch (...) {
    RethrowIn(absl::StrCat("the maker of ", std::string(type),
                           ", registered at ", Text(where)));
  }
  return info;
}

void CheckIsDefined(const Entries& entries, const OpInfo& info) {
  std::string where =
      info.kernels.empty() ? info.version_where : info.kernels.front().where;
  if (where.empty()) where = info.gradient.where;
  for (const auto& [target, source] : info.sources) {
    where = source.where;
    OARLOCK_ENFORCE(
        !info.op || std::ranges::any_of(info.kernels, &KernelInfo::is_map),
        errors::InvalidArgument("%s gives a source to %s, which is no "
                                "REGISTER_ELEMENTWISE_OP",
                                where, info.type));
  }
  if (info.op) return;
  std::vector<std::string> defined;
  for (const auto& [type, other] : entries.ops) {
    if (other->op) defined.push_back(type);
  }
  throw errors::NotFound(
      "operator '%s' is named at %s, but has no REGISTER_OPERATOR%s", info.type,
      where, DidYouMean(info.type, defined));
}

void ThrowFaultOf(const Entries& entries, std::string_view op_type) {
  for (const Fault& fault : entries.faults) {
    if (fault.op_type == op_type) throw Error(fault.error);
  }
}

Entries WithPlugin(const Entries& before, const Registrations& registrations) {
  Entries entries = before;
  for (const Registration& change : registrations) change.apply(entries);
  for (const auto& [type, info] : entries.ops) {
    const auto old = before.ops.find(type);
    if (old == before.ops.end() ||
        old->second->is_built_in != info->is_built_in) {
      CheckIsDefined(entries, *info);
      continue;
    }
    // Programs saved afterwards would not load without the newcomer.
    OARLOCK_ENFORCE(
        info->version_where == old->second->version_where,
        errors::InvalidArgument(
            "%s gives a version to %s, which is defined elsewhere: at %s",
            info->version_where, type, info->where));
  }
  return entries;
}

// New kernels would be handed the context that the old code has made.
void CheckDeviceStays(Place place, const Entries& before,
                      const Entries& after) {
  const auto old = before.devices.find(place.device());
  if (old == before.devices.end()) return;
  const auto now = after.devices.find(place.device());
  OARLOCK_ENFORCE(
      now != after.devices.end() && now->second.create == old->second.create,
      errors::PreconditionNotMet(
          "device %s is in use, so only a new process can load this build",
          place));
}

template <typename Map>
std::vector<std::string> Keys(const Map& map) {
  std::vector<std::string> keys;
  keys.reserve(map.size());
  for (const auto& [key, value] : map) keys.push_back(key);
  return keys;
}

}  // namespace

namespace internal {

bool AddOperator(std::string_view type, const OperatorParts& parts,
                 OpProtoAndCheckerMaker& maker, SourceLine where) noexcept {
  try {
    return ChangeOp(
        where, type,
        [defined = Define(type, parts, maker, where), where](OpInfo& info) {
          if (!where.is_built_in && GivesWay(info)) {
            std::erase_if(info.kernels, std::mem_fn(&KernelInfo::is_built_in));
            std::erase_if(info.sources, [](const auto& entry) {
              return entry.second.is_built_in;
            });
            DropBuiltInVersion(&info);
            if (info.gradient.is_built_in) info.gradient = {};
          } else if (info.op) {
            throw Duplicate("operator " + info.type, info.where, where);
          }
          info.is_built_in = where.is_built_in;
          info.where = Text(where);
          info.schema = defined.schema;
          info.op = defined.op;
          info.var_type_inference = defined.var_type_inference;
          if (defined.gradient.make || defined.gradient.stops) {
            SetGradient(defined.gradient, where, &info);
          }
        });
  } catch (const Error& error) {
    return Record(where, type, [error](Entries&) { throw Error(error); });
  }
}

bool AddKernel(std::string_view type, std::string_view device, DataType dtype,
               DataLayout layout, LibraryType library, KernelFactory create,
               bool is_map, SourceLine where) noexcept {
  return ChangeOp(where, type, [=, device = std::string(device)](OpInfo& info) {
    const OpKernelType key(dtype, Place(device), layout, library);
    Insert({key, create, "", is_map}, where, &info);
  });
}

bool AddSource(std::string_view type, std::string_view target,
               SourceGenerator generate, KernelFactory create,
               SourceLine where) noexcept {
  return ChangeOp(where, type,
                  [where, target = std::string(target),
                   source = SourceInfo{std::move(generate), create, Text(where),
                                       where.is_built_in}](OpInfo& info) {
                    OARLOCK_ENFORCE(target == CUDADeviceContext::kDevice,
                                    errors::InvalidArgument(
                                        "%s: the one target is cuda, not %s",
                                        source.where, target));
                    const auto old = info.sources.find(target);
                    if (old != info.sources.end() &&
                        old->second.is_built_in == source.is_built_in) {
                      throw Duplicate("the source of " + info.type,
                                      old->second.where, where);
                    }
                    info.sources.insert_or_assign(target, source);
                  });
}

bool AddGradient(std::string_view type, GradientFunction make,
                 SourceLine where) noexcept {
  return ChangeOp(where, type, [where, make = std::move(make)](OpInfo& info) {
    SetGradient({make}, where, &info);
  });
}

VersionRegistrar::VersionRegistrar(const char* type, SourceLine where) noexcept
    : type_(type), where_(where) {
  ChangeOp(where, type, [where](OpInfo& info) {
    if (!where.is_built_in && GivesWay(info)) DropBuiltInVersion(&info);
    if (!info.version_where.empty()) {
      throw Duplicate("the version of " + info.type, info.version_where, where);
    }
    info.version_where = Text(where);
    info.is_version_built_in = where.is_built_in;
  });
}

const VersionRegistrar& VersionRegistrar::AddCheckpoint(
    std::string_view note, const OpVersionDesc& desc) const noexcept {
  ChangeOp(where_, type_,
           [checkpoint = Checkpoint{std::string(note), desc}](OpInfo& info) {
             info.checkpoints.push_back(checkpoint);
           });
  return *this;
}

bool AddDevice(std::string_view name, DeviceFactory create,
               SourceLine where) noexcept {
  return Record(where, "", [=, name = std::string(name)](Entries& entries) {
    OARLOCK_ENFORCE(
        !Place(name).is_cpu(),
        errors::AlreadyExists("device cpu, at %s, is built in", Text(where)));
    const auto [device, added] =
        entries.devices.emplace(name, DeviceInfo{create, Text(where)});
    if (!added) {
      throw Duplicate("device " + device->first, device->second.where, where);
    }
  });
}

bool AddPass(std::string_view name, int order, Pass pass, bool is_required,
             SourceLine where) noexcept {
  return Record(where, "", [=, name = std::string(name)](Entries& entries) {
    for (const PassInfo& other : entries.passes) {
      if (other.name == name && other.is_built_in == where.is_built_in) {
        throw Duplicate("pass " + other.name, other.where, where);
      }
    }
    entries.passes.push_back(
        {order, name, pass, Text(where), where.is_built_in, is_required});
    std::ranges::sort(entries.passes, {}, [](const PassInfo& info) {
      return std::tie(info.order, info.name);
    });
  });
}

}  // namespace internal

DataTypeSet OpInfo::KernelTypes(std::string_view device) const {
  DataTypeSet dtypes;
  for (const KernelInfo& kernel : kernels) {
    if (device.empty() || kernel.key.place_.device() == device) {
      dtypes = dtypes | DataTypeSet{kernel.key.data_type_};
    }
  }
  return dtypes;
}

DataTypeSet OpInfo::AllowedTypes(int type_var) const {
  const DataTypeSet declared = schema->type_vars[type_var].allowed;
  return type_var > 0 ? declared : declared | KernelTypes();
}

uint64_t RegistryVersion() { return registry_version; }

bool HasOp(std::string_view type) {
  return Locked()->entries.ops.contains(type);
}

bool IsOpNameTaken(std::string_view type) {
  return HasOp(type) && !GivesWay(*GetOp(type));
}

bool ReserveOps(std::string_view types) {
  Locked()->reserved_ops = absl::StrSplit(std::string(types), ' ');
  return true;
}

bool ReleaseKernels(std::string_view type, std::string_view device,
                    DataTypeSet dtypes) {
  Locked()->released_kernels[{std::string(type), std::string(device)}] = dtypes;
  return true;
}

bool AddKernels(std::string_view type, const KernelInfo& kernel,
                DataTypeSet dtypes, SourceLine where) {
  return ChangeOp(where, type, [=](OpInfo& info) {
    for (const DataType dtype : dtypes.ToVector()) {
      KernelInfo typed = kernel;
      typed.key.data_type_ = dtype;
      Insert(std::move(typed), where, &info);
    }
  });
}

bool WidenHalves(std::string_view type, std::string_view device,
                 SourceLine where) {
  return ChangeOp(where, type, [where, place = Place(device)](OpInfo& info) {
    KernelInfo kernel =
        *std::ranges::find_if(info.kernels, [&](const KernelInfo& known) {
          return known.key.place_ == place &&
                 known.key.data_type_ == DataType::kFloat32;
        });
    kernel.is_widened = true;
    for (const DataType dtype : {DataType::kFloat16, DataType::kBFloat16}) {
      kernel.key.data_type_ = dtype;
      Insert(kernel, where, &info);
    }
  });
}

std::shared_ptr<const OpInfo> GetOp(std::string_view type) {
  const Locked registry;
  const Entries& entries = registry->entries;
  ThrowFaultOf(entries, type);
  const auto found = entries.ops.find(type);
  OARLOCK_ENFORCE(found != entries.ops.end(),
                  errors::NotFound("unknown operator '%s'%s", type,
                                   DidYouMean(type, Keys(entries.ops))));
  CheckIsDefined(entries, *found->second);
  return found->second;
}

std::vector<std::shared_ptr<const OpInfo>> AllOps() {
  const Locked registry;
  const Entries& entries = registry->entries;
  if (!entries.faults.empty()) throw Error(entries.faults.front().error);
  std::vector<std::shared_ptr<const OpInfo>> ops;
  ops.reserve(entries.ops.size());
  for (const auto& [type, info] : entries.ops) ops.push_back(GetOp(type));
  return ops;
}

std::vector<PassInfo> AllPasses() {
  const Locked registry;
  ThrowFaultOf(registry->entries, "");
  return registry->entries.passes;
}

void CheckPlace(Place place) {
  const Locked registry;
  ThrowFaultOf(registry->entries, "");
  std::string others;
  for (const auto& [name, device] : registry->entries.devices) {
    if (name == place.device()) return;
    if (name != CUDADeviceContext::kDevice) others += ", " + name;
  }
  OARLOCK_ENFORCE(
      place == CPUPlace() || place.device() == CUDADeviceContext::kDevice,
      errors::NotFound("unknown place '%s'; write cpu%s, cuda or cuda:N", place,
                       others));
}

const DeviceContext& GetDeviceContext(Place place) {
  if (place == CPUPlace()) {
    static const auto* const cpu = new CPUDeviceContext(1);
    return *cpu;
  }
  CheckPlace(place);
  const Locked registry;
  std::unique_ptr<DeviceContext>& context =
      registry->open_devices[place.ToString()];
  if (context == nullptr) {
    const auto device = registry->entries.devices.find(place.device());
    context = device != registry->entries.devices.end()
                  ? device->second.create(place.index())
                  : std::make_unique<CUDADeviceContext>(place.index());
  }
  return *context;
}

bool AddConversion(Conversion conversion, std::string_view device,
                   internal::KernelFactory create) {
  Locked()->entries.conversions[{conversion, std::string(device)}] = create;
  return true;
}

internal::KernelFactory FindConversion(Conversion conversion, Place place) {
  const Locked registry;
  const auto& conversions = registry->entries.conversions;
  const auto found =
      conversions.find({conversion, std::string(place.device())});
  return found == conversions.end() ? nullptr : found->second;
}

Registrations CaptureRegistrations(const std::function<void()>& register_all) {
  Registrations registrations;
  const absl::Cleanup restore =
      [outer = std::exchange(captured, &registrations)] { captured = outer; };
  register_all();
  return registrations;
}

void ApplyPlugin(const void* plugin, const Registrations& registrations,
                 const void* replaced) {
  const Locked registry;
  std::optional<Entries>& base = registry->without_plugins;
  if (!base) base = registry->entries;
  std::vector<AppliedPlugin> plugins = registry->plugins;
  const auto old =
      std::ranges::find(plugins, replaced, &AppliedPlugin::library);
  Entries entries;
  if (old == plugins.end()) {
    plugins.push_back({plugin, registrations});
    entries = WithPlugin(registry->entries, registrations);
  } else {
    *old = {plugin, registrations};
    entries = *base;
    for (const AppliedPlugin& each : plugins) {
      entries = WithPlugin(entries, each.registrations);
    }
  }
  for (const auto& [place, context] : registry->open_devices) {
    CheckDeviceStays(Place::Parse(place), registry->entries, entries);
  }
  registry->entries = std::move(entries);
  registry->plugins = std::move(plugins);
  ++registry_version;
}

}  // namespace oarlock
