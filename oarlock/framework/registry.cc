#include "oarlock/framework/registry.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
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

struct Entries {
  std::map<std::string, std::shared_ptr<const OpInfo>, std::less<>> ops;
  std::map<std::string, DeviceInfo, std::less<>> devices;
  std::map<std::pair<Conversion, std::string>, internal::KernelFactory>
      conversions;
  std::vector<PassInfo> passes;
  std::vector<Fault> faults;
};

struct Registry {
  // Recursive, since RegisterAtomically() holds it around registrations.
  std::recursive_mutex mutex;
  Entries entries;
  std::map<std::string, std::unique_ptr<DeviceContext>> open_devices;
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

  std::scoped_lock<std::recursive_mutex> lock_{Instance().mutex};
};

std::string Text(SourceLine where) {
  return absl::StrCat(where.file, ":", where.line);
}

Error Duplicate(std::string_view what, std::string_view first,
                SourceLine second) {
  return errors::AlreadyExists("%s is registered twice: at %s and at %s", what,
                               first, Text(second));
}

template <typename Change>
bool Record(std::string_view op_type, const Change& change) {
  const Locked registry;
  try {
    change(registry->entries);
  } catch (const Error& error) {
    registry->entries.faults.push_back({std::string(op_type), error});
  }
  return true;
}

template <typename Change>
bool ChangeOp(std::string_view type, const Change& change) {
  return Record(type, [&](Entries& entries) {
    const auto old = entries.ops.find(type);
    OpInfo info = old == entries.ops.end() ? OpInfo() : *old->second;
    info.type = type;
    change(info);
    entries.ops[std::string(type)] = std::make_shared<OpInfo>(std::move(info));
  });
}

void ThrowFaultOf(const Entries& entries, std::string_view op_type) {
  for (const Fault& fault : entries.faults) {
    if (fault.op_type == op_type) throw Error(fault.error);
  }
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
  return ChangeOp(type, [&](OpInfo& info) {
    if (info.op) throw Duplicate("operator " + info.type, info.where, where);
    info.where = Text(where);
    try {
      info.schema = std::make_shared<OpSchema>(OpSchema::From(maker));
    } catch (const Error& error) {
      throw error.In(absl::StrCat("the maker of ", info.type,
                                  ", registered at ", info.where));
    }
    info.op = parts.op();
    if (parts.var_type_inference != nullptr) {
      info.var_type_inference = parts.var_type_inference();
    }
    info.stops_gradient = parts.stops_gradient;
  });
}

bool AddKernel(std::string_view type, std::string_view device, DataType dtype,
               DataLayout layout, LibraryType library, KernelFactory create,
               SourceLine where) noexcept {
  return ChangeOp(type, [&](OpInfo& info) {
    const OpKernelType key(dtype, Place(device), layout, library);
    for (const KernelInfo& kernel : info.kernels) {
      OpKernelType overlapping = kernel.key;
      if (layout == DataLayout::kAnyLayout ||
          overlapping.data_layout_ == DataLayout::kAnyLayout) {
        overlapping.data_layout_ = layout;
      }
      if (overlapping == key) {
        throw Duplicate(
            Format("kernel %s of %s", {FormatArg(key), FormatArg(type)}),
            kernel.where, where);
      }
    }
    info.kernels.push_back({key, create, Text(where)});
  });
}

VersionRegistrar::VersionRegistrar(const char* type, SourceLine where) noexcept
    : type_(type) {
  ChangeOp(type, [&](OpInfo& info) {
    if (!info.version_where.empty()) {
      throw Duplicate("the version of " + info.type, info.version_where, where);
    }
    info.version_where = Text(where);
  });
}

const VersionRegistrar& VersionRegistrar::AddCheckpoint(
    std::string_view note, const OpVersionDesc& desc) const noexcept {
  ChangeOp(type_, [&](OpInfo& info) {
    info.checkpoints.push_back({std::string(note), desc});
  });
  return *this;
}

bool AddDevice(std::string_view name, DeviceFactory create,
               SourceLine where) noexcept {
  return Record("", [&](Entries& entries) {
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

bool AddPass(std::string_view name, int order, Pass pass,
             SourceLine where) noexcept {
  return Record("", [&](Entries& entries) {
    for (const PassInfo& other : entries.passes) {
      if (other.name == name) {
        throw Duplicate("pass " + other.name, other.where, where);
      }
    }
    entries.passes.push_back({order, std::string(name), pass, Text(where)});
    std::ranges::sort(entries.passes, {}, [](const PassInfo& info) {
      return std::tie(info.order, info.name);
    });
  });
}

}  // namespace internal

DataTypeSet OpInfo::AllowedTypes(int type_var) const {
  DataTypeSet allowed = schema->type_vars[type_var].allowed;
  if (type_var > 0) return allowed;
  for (const KernelInfo& kernel : kernels) {
    allowed = allowed | DataTypeSet{kernel.key.data_type_};
  }
  return allowed;
}

bool HasOp(std::string_view type) {
  return Locked()->entries.ops.contains(type);
}

std::shared_ptr<const OpInfo> GetOp(std::string_view type) {
  const Locked registry;
  const Entries& entries = registry->entries;
  ThrowFaultOf(entries, type);
  const auto found = entries.ops.find(type);
  OARLOCK_ENFORCE(found != entries.ops.end(),
                  errors::NotFound("unknown operator '%s'%s", type,
                                   DidYouMean(type, Keys(entries.ops))));
  const OpInfo& info = *found->second;
  OARLOCK_ENFORCE(
      info.op,
      errors::NotFound(
          "operator '%s' is named at %s, but has no REGISTER_OPERATOR", type,
          info.kernels.empty() ? info.version_where
                               : info.kernels.front().where));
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
  OARLOCK_ENFORCE(
      place == CPUPlace() || place.device() == CUDADeviceContext::kDevice ||
          registry->entries.devices.contains(place.device()),
      errors::NotFound("unknown place '%s'; write cpu, cuda or cuda:N", place));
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
    OARLOCK_ENFORCE(device != registry->entries.devices.end(),
                    errors::Unavailable(
                        "%s is not available: this build has no CUDA", place));
    context = device->second.create(place.index());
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

void RegisterAtomically(const std::function<void()>& register_all) {
  const Locked registry;
  Entries& entries = registry->entries;
  Entries before = entries;
  try {
    register_all();
    if (entries.faults.size() > before.faults.size()) {
      throw Error(entries.faults[before.faults.size()].error);
    }
    // Finds kernels whose operator does not exist.
    for (const auto& [type, info] : entries.ops) {
      if (!before.ops.contains(type)) GetOp(type);
    }
  } catch (...) {
    entries = std::move(before);
    throw;
  }
}

}  // namespace oarlock
