// Looks up what the macros have registered. Safe from any thread.

#ifndef OARLOCK_FRAMEWORK_REGISTRY_H_
#define OARLOCK_FRAMEWORK_REGISTRY_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "oarlock/framework/op_registry.h"
#include "oarlock/framework/op_schema.h"
#include "oarlock/framework/pass.h"

namespace oarlock {

// Each `where` is the "file:line" of a registration.

struct KernelInfo {
  OpKernelType key;
  internal::KernelFactory create;
  std::string where;
  // Whether its hints are MapHints.
  bool is_map = false;
  bool is_built_in = false;
  // Whether it is there because the operator has a source generator.
  bool is_generated = false;
  // Whether it is the float32 kernel, between casts.
  bool is_widened = false;
  // Unless it is null: why the kernel cannot serve this use, or else nothing.
  std::string_view (*objection)(const ExecutionContext&) = nullptr;
};

struct SourceInfo {
  internal::SourceGenerator generate;
  internal::KernelFactory create;
  std::string where;
  bool is_built_in;
};

struct GradientInfo {
  // Empty without a grad maker.
  internal::GradientFunction make = {};
  bool stops = false;
  std::string where = {};
  bool is_built_in = false;
};

struct Checkpoint {
  std::string note;
  OpVersionDesc desc;
};

// Never changes once it is handed out: a later registration replaces it.
struct OpInfo {
  int version() const { return static_cast<int>(checkpoints.size()); }
  // The dtypes that it has kernels for on that kind of device, or on any.
  DataTypeSet KernelTypes(std::string_view device = {}) const;
  // What the maker allows. The variable that picks the kernel also allows any
  // dtype for which somebody has added one.
  DataTypeSet AllowedTypes(int type_var) const;

  std::string type;
  std::string where;
  std::shared_ptr<const OpSchema> schema;
  std::shared_ptr<const OperatorWithKernel> op;
  std::shared_ptr<const VarTypeInference> var_type_inference;
  std::vector<KernelInfo> kernels;
  // By target.
  std::map<std::string, SourceInfo, std::less<>> sources;
  GradientInfo gradient;
  std::vector<Checkpoint> checkpoints;
  std::string version_where;
  bool is_built_in = false;
  bool is_version_built_in = false;
};

struct PassInfo {
  int order;
  std::string name;
  Pass run;
  std::string where;
  bool is_built_in;
  bool is_required;
};

// Changes whenever anything is registered.
uint64_t RegistryVersion();

bool HasOp(std::string_view type);
// Throws for an unknown operator, suggesting the nearest name, and for one
// whose registration was faulty.
std::shared_ptr<const OpInfo> GetOp(std::string_view type);
// By name.
std::vector<std::shared_ptr<const OpInfo>> AllOps();

// Whether registering an operator of this name would be refused.
bool IsOpNameTaken(std::string_view type);
// Keeps users from replacing these operators, named with spaces between, and
// all of their kernels but those that are released.
bool ReserveOps(std::string_view types);
bool ReleaseKernels(std::string_view type, std::string_view device,
                    DataTypeSet dtypes);

// Adds `kernel` for each of `dtypes`, in place of the one in its key.
bool AddKernels(std::string_view type, const KernelInfo& kernel,
                DataTypeSet dtypes, internal::SourceLine where);
// Lets the float32 kernel that `device` has by now serve float16 and bfloat16.
bool WidenHalves(std::string_view type, std::string_view device,
                 internal::SourceLine where);

// In the order in which they run.
std::vector<PassInfo> AllPasses();

// Throws unless some build of Oarlock could run on `place`.
void CheckPlace(Place place);
// Opens the device on first use. Throws, saying why, when this build or this
// machine lacks it. The CPU's context has one thread.
const DeviceContext& GetDeviceContext(Place place);

// The kernels, from slot X to slot Out, that convert an input for its reader.
enum class Conversion : uint8_t { kLayout, kDataType };
bool AddConversion(Conversion conversion, std::string_view device,
                   internal::KernelFactory create);
// Null if that device has none.
internal::KernelFactory FindConversion(Conversion conversion, Place place);

struct RegistryEntries;
// A change to the registry that has yet to be made.
struct Registration {
  // An address in the library that asks for it.
  const void* origin;
  std::function<void(RegistryEntries&)> apply;
};
using Registrations = std::vector<Registration>;

// Runs `register_all`, and returns what this thread registers meanwhile instead
// of applying it.
Registrations CaptureRegistrations(const std::function<void()>& register_all);
// Applies all that the library `plugin` registers or, throwing the first fault,
// none. Unless `replaced` is null, what that library registered is withdrawn.
void ApplyPlugin(const void* plugin, const Registrations& registrations,
                 const void* replaced = nullptr);

}  // namespace oarlock

#endif  // OARLOCK_FRAMEWORK_REGISTRY_H_
