#include "oarlock/framework/registry/resolution.h"

#include <algorithm>
#include <set>
#include <string>
#include <tuple>

#include "oarlock/framework/registry/devices.h"

namespace oarlock {
namespace {

using Candidates = std::vector<const Registration*>;

// An operator has one definition, gradient and version, and one source for the
// one target that there is.
template <typename Part>
bool Clash(const Part& /*a*/, const Part& /*b*/) {
  return true;
}
bool Clash(const PassInfo& a, const PassInfo& b) { return a.name == b.name; }
bool Clash(const DeviceInfo& a, const DeviceInfo& b) {
  return a.name == b.name;
}
bool Clash(const KernelInfo& a, const KernelInfo& b) {
  OpKernelType overlapping = a.key;
  if (a.key.data_layout_ == DataLayout::kAnyLayout ||
      b.key.data_layout_ == DataLayout::kAnyLayout) {
    overlapping.data_layout_ = b.key.data_layout_;
  }
  return overlapping == b.key;
}

std::string NameOf(const Registration& entry) {
  const auto& part = entry.part;
  if (const auto* pass = std::get_if<PassInfo>(&part)) {
    return "pass " + pass->name;
  }
  if (const auto* device = std::get_if<DeviceInfo>(&part)) {
    return "device " + device->name;
  }
  if (const auto* kernel = std::get_if<KernelInfo>(&part)) {
    return internal::Format("kernel %s of ",
                            {internal::FormatArg(kernel->key)}) +
           entry.op_type;
  }
  return (std::holds_alternative<SourceInfo>(part)      ? "the source of "
          : std::holds_alternative<GradientInfo>(part)  ? "the gradient of "
          : std::holds_alternative<CompositeInfo>(part) ? "the definition of "
          : std::holds_alternative<OpVersion>(part)     ? "the version of "
                                                        : "operator ") +
         entry.op_type;
}

Error RegisteredTwice(const Registration& first, const Registration& second) {
  return errors::AlreadyExists(
      "%s is registered twice: at %s and at %s; %s", NameOf(second),
      first.Where(), second.Where(),
      first.replaces ? "only one of them may be inside OARLOCK_REPLACE()"
      : !second.origin.empty()
          ? "rename yours or, to replace the other on purpose, pass "
            "replace=True"
          : "rename or remove yours or, to replace the other on purpose, write "
            "it as OARLOCK_REPLACE(REGISTER_...(...))");
}

Candidates AllOf(const Registrations& registrations) {
  Candidates all;
  all.reserve(registrations.size());
  for (const Registration& entry : registrations) {
    if (const auto* fault = std::get_if<Error>(&entry.part)) {
      throw Error(*fault);
    }
    all.push_back(&entry);
  }
  return all;
}

struct Verdict {
  Candidates winners;
  Candidates replaced;
};

// Applies the rule to those of `all` that hold a Part.
template <typename Part>
Verdict Decide(Candidates all) {
  std::erase_if(all, [](const Registration* entry) {
    return !std::holds_alternative<Part>(entry->part);
  });
  Verdict verdict;
  for (const Registration* entry : all) {
    bool is_replaced = false;
    for (const Registration* other : all) {
      if (other == entry ||
          !Clash(std::get<Part>(entry->part), std::get<Part>(other->part))) {
        continue;
      }
      if (other->replaces == entry->replaces) {
        throw RegisteredTwice(*entry, *other);
      }
      is_replaced |= other->replaces;
    }
    (is_replaced ? verdict.replaced : verdict.winners).push_back(entry);
  }
  return verdict;
}

template <typename Part>
std::vector<Part> PartsOf(const Candidates& entries) {
  std::vector<Part> parts;
  for (const Registration* entry : entries) {
    if (const auto* part = std::get_if<Part>(&entry->part)) {
      parts.push_back(*part);
    }
  }
  return parts;
}

void AddKernel(KernelInfo kernel, const Registration& from, OpInfo* op) {
  kernel.where = from.Where();
  kernel.is_built_in = from.line.is_built_in;
  op->kernels.push_back(std::move(kernel));
}

// A source serves each dtype that the CPU maps and its target has no kernel
// for.
void AddGeneratedKernels(const Registration& entry, OpInfo* op) {
  const auto& source = std::get<SourceInfo>(entry.part);
  DataTypeSet mapped;
  for (const KernelInfo& kernel : op->kernels) {
    if (kernel.is_map) mapped = mapped | DataTypeSet{kernel.key.data_type_};
  }
  OARLOCK_ENFORCE(
      !mapped.empty(),
      errors::InvalidArgument(
          "%s gives a source to %s, which is no REGISTER_ELEMENTWISE_OP",
          entry.Where(), op->type));
  for (const DataType dtype :
       (mapped - op->KernelTypes(source.target)).ToVector()) {
    AddKernel({{dtype, Place(source.target)}, source.create, true}, entry, op);
  }
  op->sources.emplace(source.target, source);
}

// The dtype among `native` whose kernel gives the results of `dtype`, if any.
DataType WiderKernelType(DataType dtype, DataTypeSet native, bool is_declared) {
  using enum DataType;
  DataType wide = kUndefined;
  if (kTypes<float16, bfloat16>.contains(dtype)) {
    wide = kFloat32;
  } else if (kTypes<int8_t, uint8_t, int16_t, uint16_t>.contains(dtype)) {
    wide = native.contains(kInt32) ? kInt32 : kInt64;
  } else if (dtype == kUInt32 || (dtype == kUInt64 && is_declared)) {
    // int64 has the bits of uint64 but not its order, so the maker must ask.
    wide = kInt64;
  }
  return native.contains(wide) ? wide : kUndefined;
}

// On a device that can cast, a wider dtype's kernel serves each half or integer
// that has none.
void AddWidenedKernels(OpInfo* op) {
  const OpSchema& schema = *op->schema;
  const DataTypeSet declared =
      schema.type_vars.empty() ? DataTypeSet() : schema.type_vars[0].allowed;
  DataTypeSet wanted = kEveryNumberType;
  for (const RefusedTypes& refusal : schema.refusals) {
    wanted = wanted - refusal.dtypes;
  }
  const DataTypeSet on_cpu = op->KernelTypes(CPUDeviceContext::kDevice);
  std::vector<KernelInfo> widened;
  for (const KernelInfo& kernel : op->kernels) {
    const Place place = kernel.key.place_;
    if (FindConversion(Conversion::kDataType, place) == nullptr) continue;
    const DataTypeSet native = op->KernelTypes(place.device());
    // An integer may have its own CPU kernel because a wider one would be
    // wrong.
    const DataTypeSet missing = wanted - native - (on_cpu - kFloatTypes);
    for (const DataType dtype : missing.ToVector()) {
      const bool is_declared = declared.contains(dtype);
      if (WiderKernelType(dtype, native, is_declared) !=
          kernel.key.data_type_) {
        continue;
      }
      KernelInfo& added = widened.emplace_back(kernel);
      added.key.data_type_ = dtype;
      added.computes_in = kernel.key.data_type_;
      added.is_implicit = !is_declared;
    }
  }
  op->kernels.insert(op->kernels.end(), widened.begin(), widened.end());
}

void CheckComposite(const Registration& entry, const OpInfo& op) {
  const OpSchema& schema = *op.schema;
  OARLOCK_ENFORCE(
      !schema.inputs.empty() && !schema.outputs.empty() &&
          std::ranges::none_of(schema.inputs, &SlotSchema::duplicable) &&
          std::ranges::none_of(schema.outputs, &SlotSchema::duplicable),
      errors::InvalidArgument("%s gives a definition to %s, which must have "
                              "inputs and outputs, and no lists of them",
                              entry.Where(), op.type));
}

}  // namespace

DataTypeSet OpInfo::TestedTypes(std::string_view device) const {
  DataTypeSet dtypes = KernelTypes(device);
  for (const KernelInfo& kernel : kernels) {
    if (kernel.is_implicit && !kernel.is_widened()) {
      dtypes = dtypes - DataTypeSet{kernel.key.data_type_};
    }
  }
  if (!is_composite()) return dtypes;
  return dtypes | (schema->type_vars.empty() ? kFloatTypes
                                             : schema->type_vars[0].allowed);
}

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

DataTypeSet OpInfo::ImplicitTypes() const {
  DataTypeSet dtypes = KernelTypes();
  for (const KernelInfo& kernel : kernels) {
    if (!kernel.is_implicit) {
      dtypes = dtypes - DataTypeSet{kernel.key.data_type_};
    }
  }
  return dtypes;
}

std::optional<OpInfo> ResolveOp(const Registrations& registrations) {
  Candidates all = AllOf(registrations);
  const Verdict definitions = Decide<OpDefinition>(all);
  if (definitions.winners.empty()) return std::nullopt;
  const Registration& defined = *definitions.winners[0];
  // A replaced operator takes its author's kernels, gradient and version along.
  for (const Registration* old : definitions.replaced) {
    if (old->HasOwnerOf(defined)) continue;
    std::erase_if(all, [&](const Registration* entry) {
      return entry->HasOwnerOf(*old);
    });
  }
  const Verdict kernels = Decide<KernelInfo>(all);
  const Verdict sources = Decide<SourceInfo>(all);

  const auto& definition = std::get<OpDefinition>(defined.part);
  OpInfo op = {.type = defined.op_type,
               .where = defined.Where(),
               .schema = definition.schema,
               .op = definition.op,
               .var_type_inference = definition.var_type_inference,
               .kernels = {},
               .sources = {},
               .gradient = {},
               .composite = {},
               .checkpoints = PartsOf<Checkpoint>(all),
               .is_built_in = defined.line.is_built_in,
               .is_replaced = !definitions.replaced.empty() ||
                              !kernels.replaced.empty() ||
                              !sources.replaced.empty()};
  for (const Registration* entry : kernels.winners) {
    AddKernel(std::get<KernelInfo>(entry->part), *entry, &op);
  }
  for (const Registration* entry : sources.winners) {
    AddGeneratedKernels(*entry, &op);
  }
  AddWidenedKernels(&op);
  for (const Registration* entry : Decide<GradientInfo>(all).winners) {
    op.gradient = std::get<GradientInfo>(entry->part);
  }
  for (const Registration* entry : Decide<CompositeInfo>(all).winners) {
    op.composite = std::get<CompositeInfo>(entry->part);
    CheckComposite(*entry, op);
  }
  // Otherwise, programs saved with that version would not load without it.
  for (const Registration* entry : all) {
    OARLOCK_ENFORCE(
        !std::holds_alternative<OpVersion>(entry->part) ||
            entry->HasOwnerOf(defined),
        errors::InvalidArgument(
            "%s gives a version to %s, which is defined elsewhere: at %s",
            entry->Where(), op.type, op.where));
  }
  Decide<OpVersion>(all);
  return op;
}

std::vector<PassInfo> ResolvePasses(const Registrations& registrations) {
  auto passes =
      PartsOf<PassInfo>(Decide<PassInfo>(AllOf(registrations)).winners);
  std::ranges::sort(passes, {}, [](const PassInfo& pass) {
    return std::tie(pass.order, pass.name);
  });
  return passes;
}

std::vector<DeviceInfo> ResolveDevices(const Registrations& registrations) {
  const Candidates devices = Decide<DeviceInfo>(AllOf(registrations)).winners;
  for (const Registration* entry : devices) {
    OARLOCK_ENFORCE(!Place(std::get<DeviceInfo>(entry->part).name).is_cpu(),
                    errors::AlreadyExists("device cpu, at %s, is built in",
                                          entry->Where()));
  }
  return PartsOf<DeviceInfo>(devices);
}

}  // namespace oarlock
