// The functions behind the REGISTER_ macros.

#include "oarlock/framework/registry/registration.h"

#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "oarlock/framework/registry/registry.h"
#include "oarlock/platform/error_context.h"

namespace oarlock {
namespace {

using internal::SourceLine;

// Set within CaptureRegistrations().
thread_local Registrations* captured = nullptr;
// Set within OARLOCK_REPLACE().
thread_local bool is_replacing = false;

std::string Text(SourceLine where) {
  return absl::StrCat(where.file, ":", where.line);
}

void Define(std::string_view type, const internal::OperatorParts& parts,
            OpProtoAndCheckerMaker& maker, SourceLine where) {
  Record(type,
         OpDefinition{
             std::make_shared<OpSchema>(OpSchema::From(maker)), parts.op(),
             parts.var_type_inference != nullptr ? parts.var_type_inference()
                                                 : nullptr},
         where);
  if (parts.stops_gradient) Record(type, GradientInfo{.stops = true}, where);
  if (parts.grad_maker != nullptr) {
    Record(type,
           GradientInfo{[made = std::shared_ptr(parts.grad_maker())](
                            const GradContext& ctx) { made->Make(ctx); }},
           where);
  }
}

}  // namespace

std::string Registration::Where() const {
  return origin.empty() ? Text(line) : origin;
}

bool IsCapturingRegistrations() { return captured != nullptr; }

bool Record(Registration registration) {
  if (captured != nullptr) {
    captured->push_back(std::move(registration));
  } else {
    AddRegistration(std::move(registration));
  }
  return true;
}

bool Record(std::string_view op_type, decltype(Registration::part) part,
            SourceLine where) {
  return Record({std::string(op_type), std::move(part), where, is_replacing});
}

Registrations CaptureRegistrations(const std::function<void()>& register_all) {
  Registrations registrations;
  const absl::Cleanup restore =
      [outer = std::exchange(captured, &registrations)] { captured = outer; };
  register_all();
  return registrations;
}

bool AddKernels(std::string_view type, KernelInfo kernel, DataTypeSet dtypes,
                SourceLine where) {
  for (const DataType dtype : dtypes.ToVector()) {
    kernel.key.data_type_ = dtype;
    Record(type, kernel, where);
  }
  return true;
}

namespace internal {

bool SetReplacing(bool replaces) noexcept { return is_replacing = replaces; }

bool AddOperator(std::string_view type, const OperatorParts& parts,
                 OpProtoAndCheckerMaker& maker, SourceLine where) noexcept {
  try {
    OARLOCK_ENFORCE(!type.starts_with('"'),
                    errors::InvalidArgument(
                        "%s: the macros take a name without quotes, not %s",
                        Text(where), type));
    Within(absl::StrCat("the maker of ", std::string(type), ", registered at ",
                        Text(where)),
           [&] { Define(type, parts, maker, where); });
  } catch (const Error& error) {
    Record(type, error, where);
  }
  return true;
}

bool AddKernel(std::string_view type, std::string_view device, DataType dtype,
               DataLayout layout, LibraryType library, KernelFactory create,
               bool is_map, SourceLine where) noexcept {
  try {
    const OpKernelType key(dtype, Place(device), layout, library);
    return Record(type, KernelInfo{key, create, is_map}, where);
  } catch (const Error& error) {
    return Record(type, error.In(Text(where)), where);
  }
}

bool AddSource(std::string_view type, std::string_view target,
               SourceGenerator generate, KernelFactory create,
               SourceLine where) noexcept {
  if (target != CUDADeviceContext::kDevice) {
    return Record(type,
                  errors::InvalidArgument("%s: the one target is cuda, not %s",
                                          Text(where), target),
                  where);
  }
  return Record(type,
                SourceInfo{std::string(target), std::move(generate), create},
                where);
}

bool AddGradient(std::string_view type, GradientFunction make,
                 SourceLine where) noexcept {
  return Record(type, GradientInfo{std::move(make)}, where);
}

VersionRegistrar::VersionRegistrar(const char* type, SourceLine where) noexcept
    : type_(type), where_(where) {
  Record(type, OpVersion(), where);
}

const VersionRegistrar& VersionRegistrar::AddCheckpoint(
    std::string_view note, const OpVersionDesc& desc) const noexcept {
  Record(type_, Checkpoint{std::string(note), desc}, where_);
  return *this;
}

bool AddDevice(std::string_view name, DeviceFactory create,
               SourceLine where) noexcept {
  return Record("", DeviceInfo{std::string(name), create}, where);
}

bool AddPass(std::string_view name, int order, Pass pass, bool is_required,
             SourceLine where) noexcept {
  return Record(
      "",
      PassInfo{order, std::string(name), pass, is_required, where.is_built_in},
      where);
}

}  // namespace internal
}  // namespace oarlock
