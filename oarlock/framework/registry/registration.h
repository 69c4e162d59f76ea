// What one use of a REGISTER_ macro leaves in the registry.

#ifndef OARLOCK_FRAMEWORK_REGISTRY_REGISTRATION_H_
#define OARLOCK_FRAMEWORK_REGISTRY_REGISTRATION_H_

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "oarlock/framework/pass.h"
#include "oarlock/framework/registry/op_info.h"

namespace oarlock {

// What REGISTER_OPERATOR gives, apart from the gradient.
struct OpDefinition {
  std::shared_ptr<const OpSchema> schema;
  std::shared_ptr<const OperatorWithKernel> op;
  std::shared_ptr<const VarTypeInference> var_type_inference;
};

// Opens an operator's list of checkpoints.
struct OpVersion {};

struct PassInfo {
  int order;
  std::string name;
  Pass run;
  bool is_required;
  bool is_built_in;
};

struct DeviceInfo {
  std::string name;
  internal::DeviceFactory create;
};

struct Registration {
  // "file:line"
  std::string Where() const;
  // Whether both come from Oarlock, from the host program, or from one plugin.
  bool HasOwnerOf(const Registration& other) const {
    return line.is_built_in == other.line.is_built_in && plugin == other.plugin;
  }

  // Empty for a pass or a device.
  std::string op_type;
  // An Error stands for a faulty registration, and is thrown at whoever needs
  // the operator.
  std::variant<OpDefinition, KernelInfo, SourceInfo, GradientInfo,
               CompositeInfo, OpVersion, Checkpoint, PassInfo, DeviceInfo,
               Error>
      part;
  internal::SourceLine line;
  // Whether it stands inside OARLOCK_REPLACE().
  bool replaces = false;
  // Stands for the library or the script that brought it. Null if it was there
  // from the start.
  const void* plugin = nullptr;
  // If set, Where() gives this, and not `line`.
  std::string origin = {};
};
using Registrations = std::vector<Registration>;

// Runs `register_all`, and returns what this thread registers meanwhile instead
// of adding it to the registry.
Registrations CaptureRegistrations(const std::function<void()>& register_all);

// Whether this thread is inside CaptureRegistrations(), as when a plugin loads.
bool IsCapturingRegistrations();

// Adds to the registry, or to what is being captured.
bool Record(Registration registration);
bool Record(std::string_view op_type, decltype(Registration::part) part,
            internal::SourceLine where);

// Registers `kernel` for each of `dtypes`, in place of the dtype in its key.
bool AddKernels(std::string_view type, KernelInfo kernel, DataTypeSet dtypes,
                internal::SourceLine where);

}  // namespace oarlock

#endif  // OARLOCK_FRAMEWORK_REGISTRY_REGISTRATION_H_
