#include "oarlock/framework/registry/registry.h"

#include <atomic>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <utility>

#include "oarlock/framework/registry/devices.h"
#include "oarlock/framework/registry/resolution.h"
#include "oarlock/platform/tables_mutex.h"
#include "oarlock/platform/text.h"

namespace oarlock {
namespace {

class Registry {
 public:
  void Add(Registration registration) {
    has_replacements_ |= registration.replaces;
    if (registration.op_type.empty()) {
      others_.push_back(std::move(registration));
      return;
    }
    if (std::holds_alternative<CompositeInfo>(registration.part)) {
      composites_.insert(registration.op_type);
    }
    Entry& entry = ops_[registration.op_type];
    entry.resolved = nullptr;
    entry.registrations.push_back(std::move(registration));
  }

  // Adds to `changed` the operators that lose something.
  void Withdraw(const void* plugin, std::set<std::string>* changed) {
    const auto is_its = [&](const Registration& registration) {
      return registration.plugin == plugin;
    };
    std::erase_if(others_, is_its);
    for (auto& [type, entry] : ops_) {
      if (std::erase_if(entry.registrations, is_its) == 0) continue;
      entry.resolved = nullptr;
      changed->insert(type);
    }
    std::erase_if(
        ops_, [](const auto& op) { return op.second.registrations.empty(); });
  }

  std::shared_ptr<const OpInfo> Get(std::string_view type) {
    const auto found = ops_.find(type);
    OARLOCK_ENFORCE(found != ops_.end(),
                    errors::NotFound("unknown operator '%s'%s", type,
                                     DidYouMean(type, Names())));
    auto& [registrations, resolved] = found->second;
    if (resolved != nullptr) return resolved;
    std::optional<OpInfo> op = ResolveOp(registrations);
    if (!op) {
      std::vector<std::string> others = Names();
      std::erase(others, type);
      throw errors::NotFound(
          "operator '%s' is named at %s, but has no REGISTER_OPERATOR%s", type,
          registrations[0].Where(), DidYouMean(type, others));
    }
    return resolved = std::make_shared<OpInfo>(*std::move(op));
  }

  std::vector<std::string> Names() const {
    std::vector<std::string> names;
    names.reserve(ops_.size());
    for (const auto& [type, entry] : ops_) names.push_back(type);
    return names;
  }

  std::vector<std::shared_ptr<const OpInfo>> Composites() {
    std::vector<std::shared_ptr<const OpInfo>> ops;
    for (const std::string& type : composites_) {
      if (Has(type) && Get(type)->is_composite()) ops.push_back(Get(type));
    }
    return ops;
  }

  bool Has(std::string_view type) const { return ops_.contains(type); }
  const Registrations& passes_and_devices() const { return others_; }
  bool has_replacements() const { return has_replacements_; }

 private:
  struct Entry {
    Registrations registrations;
    // Null until it is asked for, and after each change.
    std::shared_ptr<const OpInfo> resolved;
  };

  std::map<std::string, Entry, std::less<>> ops_;
  Registrations others_;
  // Every operator that has ever had a definition.
  std::set<std::string> composites_;
  bool has_replacements_ = false;
};

// Gives access to the one registry, and holds its lock meanwhile.
class Locked {
 public:
  Registry& operator*() const {
    static auto* const registry = new Registry;
    return *registry;
  }
  Registry* operator->() const { return &**this; }

 private:
  std::scoped_lock<std::recursive_mutex> lock_{TablesMutex()};
};

std::atomic<uint64_t> registry_version = 0;

}  // namespace

bool HasOp(std::string_view type) { return Locked()->Has(type); }

std::shared_ptr<const OpInfo> GetOp(std::string_view type) {
  return Locked()->Get(type);
}

std::vector<std::shared_ptr<const OpInfo>> AllOps() {
  const Locked registry;
  std::vector<std::shared_ptr<const OpInfo>> ops;
  for (const std::string& type : registry->Names()) {
    ops.push_back(registry->Get(type));
  }
  return ops;
}

std::vector<std::shared_ptr<const OpInfo>> AllComposites() {
  return Locked()->Composites();
}

std::vector<PassInfo> AllPasses() {
  return ResolvePasses(Locked()->passes_and_devices());
}

std::vector<DeviceInfo> AllDevices() {
  return ResolveDevices(Locked()->passes_and_devices());
}

bool HasReplacements() { return Locked()->has_replacements(); }

uint64_t RegistryVersion() { return registry_version; }

void AddRegistration(Registration registration) {
  const Locked registry;
  registry->Add(std::move(registration));
  ++registry_version;
}

void ApplyPlugin(const void* plugin, const Registrations& registrations,
                 const void* earlier_build) {
  const Locked registry;
  Registry next = *registry;
  std::set<std::string> changed;
  if (earlier_build != nullptr) next.Withdraw(earlier_build, &changed);
  for (Registration registration : registrations) {
    registration.plugin = plugin;
    changed.insert(registration.op_type);
    next.Add(std::move(registration));
  }
  // Each of these throws if the plugin has brought a fault.
  CheckOpenDevicesStay(ResolveDevices(next.passes_and_devices()));
  ResolvePasses(next.passes_and_devices());
  for (const std::string& type : changed) {
    if (next.Has(type)) next.Get(type);
  }
  *registry = std::move(next);
  ++registry_version;
}

}  // namespace oarlock
