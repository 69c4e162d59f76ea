// All that an operator's source file needs. The macros work at namespace scope,
// in any namespace and in any order.

#ifndef OARLOCK_FRAMEWORK_OP_REGISTRY_H_
#define OARLOCK_FRAMEWORK_OP_REGISTRY_H_

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>

#include "oarlock/framework/op_context.h"      // IWYU pragma: export
#include "oarlock/framework/op_proto_maker.h"  // IWYU pragma: export
#include "oarlock/framework/op_version.h"      // IWYU pragma: export
#include "oarlock/framework/operator.h"        // IWYU pragma: export
#include "oarlock/platform/cuda_device_context.h"
#include "oarlock/platform/version.h"

// REGISTER_OPERATOR(name, classes...): an OperatorWithKernel and a maker, and
// optionally a VarTypeInference and a GradOpMaker or EmptyGradOpMaker, in any
// order.
#define REGISTER_OPERATOR(op_type, ...) \
  OARLOCK_INTERNAL_REGISTER(            \
      RegisterOperator<__VA_ARGS__>(#op_type, OARLOCK_INTERNAL_HERE))

#define REGISTER_OP_WITHOUT_GRADIENT(op_type, ...) \
  REGISTER_OPERATOR(op_type, __VA_ARGS__, ::oarlock::EmptyGradOpMaker<>)

// Each takes a list of OpKernel<T> classes, one per dtype.
#define REGISTER_OP_CPU_KERNEL(op_type, ...) \
  REGISTER_OP_DEVICE_KERNEL(op_type, ::oarlock::CPUDeviceContext, __VA_ARGS__)
#define REGISTER_OP_CUDA_KERNEL(op_type, ...) \
  REGISTER_OP_DEVICE_KERNEL(op_type, ::oarlock::CUDADeviceContext, __VA_ARGS__)
#define REGISTER_OP_DEVICE_KERNEL(op_type, Device, ...)      \
  OARLOCK_INTERNAL_REGISTER(RegisterKernelList<__VA_ARGS__>( \
      #op_type, Device::kDevice, OARLOCK_INTERNAL_HERE))

// REGISTER_OP_KERNELS(name, Kernel, dtypes): a kernel for each dtype of a set,
// such as kFloatTypes, or of a list, such as `float, double`. `Kernel` is a
// class or a Kernel<T>, both for the CPU, or a Kernel<Device, T>, for the CPU
// and, where nvcc compiles the file, CUDA.
#define REGISTER_OP_KERNELS(op_type, Kernel, ...)                      \
  OARLOCK_INTERNAL_REGISTER(                                           \
      RegisterKernelSet<Kernel, OARLOCK_INTERNAL_DTYPES(__VA_ARGS__)>( \
          #op_type, OARLOCK_INTERNAL_DEVICES(), OARLOCK_INTERNAL_HERE))

// REGISTER_OP_VERSION(name).AddCheckpoint(note, OpVersionDesc()...)...;
#define REGISTER_OP_VERSION(op_type) \
  OARLOCK_INTERNAL_DEFINE(VersionRegistrar(#op_type, OARLOCK_INTERNAL_HERE))

// Adds a kind of device. `Device` is a DeviceContext that is built from the
// device's index, and throws if the machine has no such device.
#define REGISTER_DEVICE(Device) \
  OARLOCK_INTERNAL_REGISTER(RegisterDevice<Device>(OARLOCK_INTERNAL_HERE))

// Registering something twice is an error. To replace an operator, a kernel, a
// gradient, a source or a pass on purpose, put its registration inside this:
//
//   OARLOCK_REPLACE(REGISTER_OP_CPU_KERNEL(relu, MyRelu<float>));
//
// A replaced operator loses its kernels, gradient and version too. If there is
// nothing to replace, it just registers.
#define OARLOCK_REPLACE(...)                    \
  OARLOCK_INTERNAL_REGISTER(SetReplacing(true)) \
  __VA_ARGS__;                                  \
  OARLOCK_INTERNAL_REGISTER(SetReplacing(false))

// The rest is how the macros work, and may change.

#define OARLOCK_INTERNAL_PASTE2(a, b) a##b
#define OARLOCK_INTERNAL_PASTE(a, b) OARLOCK_INTERNAL_PASTE2(a, b)
#define OARLOCK_INTERNAL_TEXT2(a) #a
#define OARLOCK_INTERNAL_TEXT(a) OARLOCK_INTERNAL_TEXT2(a)

// LoadOpLibrary() looks for this text in a file before it loads it.
#define OARLOCK_INTERNAL_ABI                                                  \
  "<built for Oarlock " OARLOCK_INTERNAL_TEXT(                                \
      OARLOCK_VERSION_MAJOR) "." OARLOCK_INTERNAL_TEXT(OARLOCK_VERSION_MINOR) \
      OARLOCK_INTERNAL_STDLIB ">"
#if defined(_LIBCPP_VERSION)
#define OARLOCK_INTERNAL_STDLIB " with libc++"
#elif defined(_GLIBCXX_DEBUG)
#define OARLOCK_INTERNAL_STDLIB " with _GLIBCXX_DEBUG"
#elif !_GLIBCXX_USE_CXX11_ABI
#define OARLOCK_INTERNAL_STDLIB " with _GLIBCXX_USE_CXX11_ABI=0"
#else
#define OARLOCK_INTERNAL_STDLIB ""
#endif

#ifndef OARLOCK_INTERNAL_IS_BUILT_IN
#define OARLOCK_INTERNAL_IS_BUILT_IN false
#endif
#define OARLOCK_INTERNAL_HERE                                               \
  ::oarlock::internal::SourceLine(__FILE__, __LINE__, OARLOCK_INTERNAL_ABI, \
                                  OARLOCK_INTERNAL_IS_BUILT_IN)
// The semicolon is the macro's own, as Fluid's needed none.
#define OARLOCK_INTERNAL_REGISTER(...) OARLOCK_INTERNAL_DEFINE(__VA_ARGS__);
#define OARLOCK_INTERNAL_DEFINE(...)                         \
  [[maybe_unused]] static const auto OARLOCK_INTERNAL_PASTE( \
      kOarlockRegistered, __COUNTER__) = ::oarlock::internal::__VA_ARGS__
#define OARLOCK_INTERNAL_DTYPES(...) ::oarlock::internal::BitsOf<__VA_ARGS__>()
// The back end has what the built-in kernels launch.
#if defined(__CUDACC__) || OARLOCK_INTERNAL_IS_BUILT_IN
#define OARLOCK_INTERNAL_DEVICES                               \
  ::oarlock::internal::DeviceList<::oarlock::CPUDeviceContext, \
                                  ::oarlock::CUDADeviceContext>
#else
#define OARLOCK_INTERNAL_DEVICES \
  ::oarlock::internal::DeviceList<::oarlock::CPUDeviceContext>
#endif

namespace oarlock {
class SourceContext;
}  // namespace oarlock

namespace oarlock::internal {

// Registration runs before main(), where nobody could catch an exception. So
// these never throw: a fault is kept, and thrown by whatever needs the entry.

struct SourceLine {
  constexpr SourceLine(const char* in_file, int at_line, const char* for_abi,
                       bool is_ours)
      : file(in_file), line(at_line), abi(for_abi), is_built_in(is_ours) {}
  const char* file;
  int line;
  // Never read. Passing it keeps the text in the binary.
  const char* abi;
  bool is_built_in;
};

template <typename Base>
using Factory = std::unique_ptr<Base> (*)();
using KernelFactory =
    std::unique_ptr<OpKernelBase> (*)(const ExecutionContext&);
using DeviceFactory = std::unique_ptr<DeviceContext> (*)(int index);

// Gives the text of an expression.
using SourceGenerator = std::function<std::string(SourceContext&)>;

using GradientFunction = std::function<void(const GradContext&)>;

struct OperatorParts {
  Factory<OperatorWithKernel> op = nullptr;
  Factory<VarTypeInference> var_type_inference = nullptr;
  Factory<GradOpMaker> grad_maker = nullptr;
  bool stops_gradient = false;
};

bool SetReplacing(bool replaces) noexcept;
bool AddOperator(std::string_view type, const OperatorParts& parts,
                 OpProtoAndCheckerMaker& maker, SourceLine where) noexcept;
bool AddKernel(std::string_view type, std::string_view device, DataType dtype,
               DataLayout layout, LibraryType library, KernelFactory create,
               bool is_map, SourceLine where) noexcept;
// `create` makes the kernels that run it.
bool AddSource(std::string_view type, std::string_view target,
               SourceGenerator generate, KernelFactory create,
               SourceLine where) noexcept;
bool AddGradient(std::string_view type, GradientFunction make,
                 SourceLine where) noexcept;
bool AddDevice(std::string_view name, DeviceFactory create,
               SourceLine where) noexcept;

class VersionRegistrar {
 public:
  VersionRegistrar(const char* type, SourceLine where) noexcept;
  const VersionRegistrar& AddCheckpoint(
      std::string_view note, const OpVersionDesc& desc) const noexcept;

 private:
  const char* type_;
  SourceLine where_;
};

template <typename... T>
consteval uint64_t BitsOf() {
  static_assert(sizeof...(T) > 0,
                "the macro's last argument, the dtypes, is missing");
  static_assert((Element<T> && ...),
                "each type in the list must be the C++ type of a dtype");
  return DataTypeSet{DataTypeOf<T>()...}.bits;
}
template <auto kFirst, auto... kOthers>
consteval uint64_t BitsOf() {
  return (DataTypeSet{kFirst} | ... | DataTypeSet{kOthers}).bits;
}

// A class that fails a check is left alone, or its one message would drown in
// the errors that follow from it.
template <typename Base, typename Part>
inline constexpr bool kIsUsable =
    std::is_convertible_v<Part*, Base*> && !std::is_abstract_v<Part>;

template <typename Base, typename Part>
void SetIfDerived(Factory<Base>* factory) {
  if constexpr (kIsUsable<Base, Part>) {
    *factory = [] { return std::unique_ptr<Base>(new Part); };
  } else if constexpr (std::is_base_of_v<Base, Part>) {
    constexpr bool kIsWhole = !std::is_abstract_v<Part>;
    static_assert(std::is_convertible_v<Part*, Base*>,
                  "write `public` before the base class");
    static_assert(kIsWhole || !std::is_same_v<Base, OpProtoAndCheckerMaker>,
                  "a maker must define `void Make() override`");
    static_assert(kIsWhole || !std::is_same_v<Base, OperatorWithKernel>,
                  "an operator must define `void "
                  "InferShape(InferShapeContext*) const override`");
    static_assert(kIsWhole || !std::is_same_v<Base, VarTypeInference>,
                  "a VarTypeInference must define `void "
                  "operator()(InferVarTypeContext*) const override`");
    static_assert(kIsWhole || !std::is_same_v<Base, GradOpMaker>,
                  "a grad maker must define `void Make(const GradContext&) "
                  "const override`");
  }
}

template <typename T>
inline constexpr bool kIsEmptyGradMaker = false;
template <typename Mode>
inline constexpr bool kIsEmptyGradMaker<EmptyGradOpMaker<Mode>> = true;

template <typename Base, typename... Parts>
inline constexpr int kCountDerived =
    (int{std::is_base_of_v<Base, Parts>} + ...);

template <typename... Parts>
bool RegisterOperator(std::string_view type, SourceLine where) {
  constexpr int kOps = kCountDerived<OperatorWithKernel, Parts...>;
  constexpr int kMakers = kCountDerived<OpProtoAndCheckerMaker, Parts...>;
  constexpr int kInferences = kCountDerived<VarTypeInference, Parts...>;
  constexpr int kStops = (int{kIsEmptyGradMaker<Parts>} + ...);
  constexpr int kGradMakers = kCountDerived<GradOpMaker, Parts...>;
  static_assert(kOps == 1,
                "REGISTER_OPERATOR needs one class derived from "
                "OperatorWithKernel, which holds the shape rule");
  static_assert(kMakers == 1,
                "REGISTER_OPERATOR needs one class derived from "
                "OpProtoAndCheckerMaker");
  static_assert(kInferences <= 1 && kGradMakers + (kStops > 0 ? 1 : 0) <= 1 &&
                    kOps + kMakers + kInferences + kGradMakers + kStops ==
                        sizeof...(Parts),
                "REGISTER_OPERATOR takes only an operator, a maker, one "
                "VarTypeInference and one grad maker; kernels are registered "
                "by REGISTER_OP_KERNELS");
  OperatorParts parts;
  (SetIfDerived<OperatorWithKernel, Parts>(&parts.op), ...);
  Factory<OpProtoAndCheckerMaker> maker = nullptr;
  (SetIfDerived<OpProtoAndCheckerMaker, Parts>(&maker), ...);
  (SetIfDerived<VarTypeInference, Parts>(&parts.var_type_inference), ...);
  (SetIfDerived<GradOpMaker, Parts>(&parts.grad_maker), ...);
  parts.stops_gradient = kStops > 0;
  return AddOperator(type, parts, *maker(), where);
}

template <typename Kernel>
std::unique_ptr<OpKernelBase> CreateKernel(
    [[maybe_unused]] const ExecutionContext& ctx) {
  if constexpr (std::is_constructible_v<Kernel, const ExecutionContext&>) {
    return std::unique_ptr<OpKernelBase>(new Kernel(ctx));
  } else {
    return std::unique_ptr<OpKernelBase>(new Kernel);
  }
}

// Its parameters are no types, so that a mistake is told once, not per dtype.
template <bool kIsDerived, bool kIsWhole>
constexpr void CheckKernel() {
  static_assert(kIsDerived,
                "a kernel must derive from `public OpKernel<T>` or `public "
                "PreparedKernel<T>`");
  static_assert(kIsWhole,
                "a kernel must define `void Compute(const ExecutionContext&) "
                "const override`, or Prepare() if it is a PreparedKernel");
}

// T is void where the kernel's base class tells it.
template <typename Kernel, typename T = void>
void RegisterKernel(std::string_view type, std::string_view device,
                    SourceLine where) {
  CheckKernel<std::is_convertible_v<Kernel*, OpKernelBase*>,
              !std::is_abstract_v<Kernel>>();
  if constexpr (kIsUsable<OpKernelBase, Kernel>) {
    using Chosen =
        std::conditional_t<std::is_void_v<T>, typename Kernel::ELEMENT_TYPE, T>;
    static_assert(Element<Chosen>,
                  "a kernel's T must be the C++ type of a dtype");
    AddKernel(type, device, DataTypeOf<Chosen>(), Kernel::kLayout,
              Kernel::kLibrary, &CreateKernel<Kernel>,
              std::is_base_of_v<MapHints, Kernel>, where);
  }
}

template <typename... Kernels>
bool RegisterKernelList(std::string_view type, std::string_view device,
                        SourceLine where) {
  (RegisterKernel<Kernels>(type, device, where), ...);
  return true;
}

template <template <typename...> typename Kernel, typename... Arguments>
bool RegisterKernelList(Arguments... /*arguments*/) {
  static_assert(sizeof...(Arguments) == 0,
                "this macro takes kernels with their dtypes, as in "
                "`Kernel<float>, Kernel<double>`; "
                "REGISTER_OP_KERNELS takes a template and a set of dtypes");
  return false;
}

template <typename... Devices>
struct DeviceList {};

// These are static because GCC exports an instantiation even if its template
// argument is a template in an unnamed namespace. The linker would then merge
// those of two files that each call their kernel `Kernel`.
template <template <typename, typename> typename Kernel, uint64_t kSet,
          typename... Devices>
static bool RegisterKernelSet(std::string_view type,
                              DeviceList<Devices...> /*all*/,
                              SourceLine where) {
  ForEachDataType<kSet>([&]<typename T>() {
    (RegisterKernel<Kernel<Devices, T>, T>(type, Devices::kDevice, where), ...);
  });
  return true;
}

template <template <typename> typename Kernel, uint64_t kSet, typename All>
static bool RegisterKernelSet(std::string_view type, All /*all*/,
                              SourceLine where) {
  ForEachDataType<kSet>([&]<typename T>() {
    RegisterKernel<Kernel<T>, T>(type, CPUDeviceContext::kDevice, where);
  });
  return true;
}

template <typename Kernel, uint64_t kSet, typename All>
static bool RegisterKernelSet(std::string_view type, All /*all*/,
                              SourceLine where) {
  ForEachDataType<kSet>([&]<typename T>() {
    RegisterKernel<Kernel, T>(type, CPUDeviceContext::kDevice, where);
  });
  return true;
}

template <typename Device>
bool RegisterDevice(SourceLine where) {
  return AddDevice(
      Device::kDevice,
      [](int index) {
        return std::unique_ptr<DeviceContext>(new Device(index));
      },
      where);
}

}  // namespace oarlock::internal

#endif  // OARLOCK_FRAMEWORK_OP_REGISTRY_H_
