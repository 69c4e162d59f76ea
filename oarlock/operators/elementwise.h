// The short form of an elementwise operator:
//
//   struct SquaredDifference {
//     template <typename T>
//     OARLOCK_HOST_DEVICE T operator()(T x, T y) const {
//       return (x - y) * (x - y);
//     }
//   };
//   REGISTER_ELEMENTWISE_OP(squared_difference, SquaredDifference,
//                           "(X - Y) squared.", oarlock::kFloatTypes);
//
// The functor's one to three parameters become inputs X, Y and Z, which
// broadcast as in NumPy. Out has their dtype, or bool if the functor returns
// it. Floats narrower than float32 arrive as float. The loop is vectorised and
// threaded, and where nvcc compiles the file there is a CUDA kernel too. On
// the CPU it is fused with the elementwise operators, matmuls and convolutions
// around it.
//
// A functor may also have:
//   struct ShapeRule : BroadcastOp {...};
//   static void AddAttrs(OpProtoAndCheckerMaker& maker);
//   explicit Functor(const OpContext& ctx);  // Reads the attributes, once.
//   void Loop(const float* x, ..., float* out, int64_t count) const;
// The last replaces the CPU's loop for the dtypes that it takes, and the one
// for float serves float16 and bfloat16 too. With two inputs, an int attribute
// named `axis` is Paddle's: where the one of lower rank starts in the other.

#ifndef OARLOCK_OPERATORS_ELEMENTWISE_H_
#define OARLOCK_OPERATORS_ELEMENTWISE_H_

#include <array>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "oarlock/framework/op_registry.h"  // IWYU pragma: export
#include "oarlock/kernels/cpu/map.h"
#include "oarlock/kernels/for_each_index.h"
#include "oarlock/kernels/strided_space.h"

#define REGISTER_ELEMENTWISE_OP(op_type, Functor, comment, ...)           \
  OARLOCK_INTERNAL_REGISTER(                                              \
      RegisterElementwise<Functor, OARLOCK_INTERNAL_DTYPES(__VA_ARGS__)>( \
          #op_type, comment, OARLOCK_INTERNAL_MAP_DEVICES(),              \
          OARLOCK_INTERNAL_HERE))

// Gives an elementwise operator generated kernels, which need no nvcc and are
// fused with their neighbours:
//
//   REGISTER_OP_SOURCE(cuda, squared_difference, "(x - y) * (x - y)");
//
// The expression is CUDA C++ in the operands x, y and z, which have type T. In
// its place may stand a function from `SourceContext&` to such a string.
#define REGISTER_OP_SOURCE(target, op_type, ...)                        \
  OARLOCK_INTERNAL_REGISTER(AddSource(                                  \
      #op_type, #target, ::oarlock::internal::ToGenerator(__VA_ARGS__), \
      &::oarlock::internal::CreateGeneratedKernel, OARLOCK_INTERNAL_HERE))

#ifdef __CUDACC__
#define OARLOCK_INTERNAL_MAP_DEVICES OARLOCK_INTERNAL_DEVICES
#else
#define OARLOCK_INTERNAL_MAP_DEVICES \
  ::oarlock::internal::DeviceList<::oarlock::CPUDeviceContext>
#endif

namespace oarlock {

namespace cuda {
class MapSource;
}  // namespace cuda

// What a source generator is told: the attributes, and the inputs on the host.
class SourceContext : public ExecutionContext {
 public:
  SourceContext(const ExecutionContext& ctx, DataType dtype,
                cuda::MapSource* source)
      : ExecutionContext(ctx), dtype_(dtype), source_(source) {}

  // Of the operands. For the floats narrower than float32, T is float.
  DataType dtype() const { return dtype_; }

  // Text for `value` as a T. It is passed to the kernel when that runs, so no
  // digit is lost, and uses that differ only in it share their machine code.
  std::string Constant(const Scalar& value);

 private:
  DataType dtype_;
  cuda::MapSource* source_;
};

// Gives Out the shape that inputs X, Y and Z broadcast to, and the LoD of X.
class BroadcastOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override;
};

// The rest is how the macro works, and may change.
namespace internal {

inline SourceGenerator ToGenerator(SourceGenerator generate) {
  return generate;
}
inline SourceGenerator ToGenerator(std::string expression) {
  return [expression = std::move(expression)](SourceContext& /*ctx*/) {
    return expression;
  };
}

std::unique_ptr<OpKernelBase> CreateGeneratedKernel(
    const ExecutionContext& ctx);

struct MapOperand {
  const Tensor* tensor;
  // Along the axes of the output.
  Strides strides;
};

// `tensor`, with its axis 0 at `first_axis` of the output.
MapOperand LinedUp(const Tensor& tensor, int first_axis);

// Inputs X, Y and Z, lined up as BroadcastOp has them.
std::vector<MapOperand> BroadcastOperands(const ExecutionContext& ctx);

kernels::StridedSpace MapSpace(std::span<const MapOperand> operands,
                               const Tensor& out);

// `functor` must outlive the launch.
Launch PrepareMap(const CPUDeviceContext& cpu,
                  std::span<const MapOperand> operands, Tensor* out,
                  kernels::MapLoop loop, const void* functor);

// Of a kernel that maps the elements of its data inputs, as they broadcast, to
// those of its output. Several of them can run as one.
class MapHints {
 public:
  struct BoundLoop {
    decltype(kernels::MapLoop::run) run;
    std::shared_ptr<const void> functor;
  };

  // Its other inputs are constants. The kernel outlives the loop.
  virtual BoundLoop Loop(const ExecutionContext& ctx) const = 0;

 protected:
  ~MapHints() = default;
};

template <typename T = void>
class MapKernel : public PreparedKernel<T>, public MapHints {
 public:
  const MapHints* AsMap() const final { return this; }
  bool MayOverwrite(std::string_view /*slot*/) const final { return true; }
  double CountOperations(const ExecutionContext& ctx) const final {
    return static_cast<double>(ctx.Output("Out")->numel());
  }
};

void DeclareElementwise(OpProtoAndCheckerMaker& maker, int arity,
                        DataTypeSet dtypes, bool returns_bool,
                        std::string_view comment);

template <typename T, size_t>
using Repeat = T;

// How `Functor` is called on elements of type T.
template <typename Functor, typename T, typename Indices>
struct MapCall;

template <typename Functor, typename T, size_t... kIndex>
struct MapCall<Functor, T, std::index_sequence<kIndex...>> {
  static constexpr int kArity = sizeof...(kIndex);
  using Result =
      std::invoke_result_t<const Functor&, Repeat<ComputeType<T>, kIndex>...>;
  using Out = std::conditional_t<std::is_same_v<Result, bool>, bool, T>;

  static void Run(const void* erased, const kernels::MapInputs& in, void* out,
                  int64_t count) {
    const Functor& functor = *static_cast<const Functor*>(erased);
    if constexpr (requires(const T* x, Out* y) {
                    functor.Loop(static_cast<Repeat<const T*, kIndex>>(x)..., y,
                                 count);
                  }) {
      functor.Loop(static_cast<const T*>(in[kIndex])..., static_cast<Out*>(out),
                   count);
    } else if constexpr (kIsSmallFloat<T> && sizeof(T) == 2) {
      kernels::MapHalves<T>(
          MapCall<Functor, float, std::index_sequence<kIndex...>>::Loop(),
          erased, kArity, in, out, count);
    } else {
      kernels::MapDense(functor, static_cast<Out*>(out), count,
                        static_cast<const T*>(in[kIndex])...);
    }
  }

  // Not a constant: the loader would merge those of two plugins whose functors
  // have one name.
  static kernels::MapLoop Loop() { return {&Run, sizeof(T), sizeof(Out)}; }

  // One element's work, for devices that give each its own thread.
  struct Element {
    OARLOCK_HOST_DEVICE void operator()(int64_t i) const {
      const auto offsets = space.Offsets(i);
      out[i] = static_cast<Out>(
          functor(static_cast<ComputeType<T>>(in[kIndex][offsets[kIndex]])...));
    }

    Functor functor;
    kernels::StridedSpace space;
    std::array<const T*, kArity> in;
    Out* out;
  };

  template <typename Device>
  static Launch Prepare(const Device& device, const Functor& functor,
                        std::span<const MapOperand> operands, Tensor* out) {
    if constexpr (std::is_same_v<Device, CPUDeviceContext>) {
      return PrepareMap(device, operands, out, Loop(), &functor);
    } else {
      return
          [&device, &functor, out, space = MapSpace(operands, *out),
           in = std::array<const Tensor*, kArity>{operands[kIndex].tensor...}] {
            kernels::ForEachIndex(device, space.count,
                                  Element{functor,
                                          space,
                                          {in[kIndex]->template data<T>()...},
                                          out->data<Out>()});
          };
    }
  }
};

// A result narrower than the arguments means that they were narrowed too, and a
// float from integers would be truncated.
template <typename Functor, typename C, typename... Others>
concept Maps = requires(const Functor& functor, C x, Others... others) {
  requires std::is_arithmetic_v<
      std::remove_cvref_t<decltype(functor(x, others...))>>;
  requires std::is_same_v<decltype(functor(x, others...)), bool> ||
               sizeof(functor(x, others...)) >= sizeof(C);
  requires std::is_floating_point_v<C> ||
               !std::is_floating_point_v<decltype(functor(x, others...))>;
};

// 0 if the functor does not suit T.
template <typename Functor, typename T>
consteval size_t ArityOf() {
  using C = ComputeType<T>;
  if constexpr (Maps<Functor, C>) {
    return 1;
  } else if constexpr (Maps<Functor, C, C>) {
    return 2;
  } else {
    return Maps<Functor, C, C, C> ? 3 : 0;
  }
}

template <typename Functor, uint64_t kSet>
consteval bool SuitsAll() {
  bool suits = true;
  ForEachDataType<kSet>(
      [&]<typename T>() { suits &= ArityOf<Functor, T>() > 0; });
  return suits;
}

template <typename Functor, typename T>
using MapOf =
    MapCall<Functor, T, std::make_index_sequence<ArityOf<Functor, T>()>>;

template <typename Functor>
Functor MakeFunctor([[maybe_unused]] const OpContext& ctx) {
  if constexpr (std::is_constructible_v<Functor, const OpContext&>) {
    return Functor(ctx);
  } else {
    return Functor();
  }
}

template <typename Functor, typename Device, typename T>
class ElementwiseKernel : public MapKernel<T> {
 public:
  static constexpr DataLayout kLayout = DataLayout::kAnyLayout;

  explicit ElementwiseKernel(const ExecutionContext& ctx)
      : functor_(MakeFunctor<Functor>(ctx)) {}

  Launch Prepare(const ExecutionContext& ctx) const override {
    return MapOf<Functor, T>::Prepare(ctx.device_context<Device>(), functor_,
                                      BroadcastOperands(ctx),
                                      ctx.Output("Out"));
  }

  MapHints::BoundLoop Loop(const ExecutionContext& /*ctx*/) const override {
    return {MapOf<Functor, T>::Loop().run,
            {std::shared_ptr<void>(), &functor_}};
  }

 private:
  Functor functor_;
};

template <typename Functor, uint64_t kSet>
class ElementwiseMaker : public OpProtoAndCheckerMaker {
 public:
  explicit ElementwiseMaker(std::string_view comment) : comment_(comment) {}

  void Make() override {
    int arity = 0;
    bool returns_bool = true;
    ForEachDataType<kSet>([&]<typename T>() {
      arity = MapOf<Functor, T>::kArity;
      returns_bool &= std::is_same_v<typename MapOf<Functor, T>::Out, bool>;
    });
    DeclareElementwise(*this, arity, DataTypeSet::FromBits(kSet), returns_bool,
                       comment_);
    if constexpr (requires { Functor::AddAttrs(*this); }) {
      Functor::AddAttrs(*this);
    }
  }

 private:
  std::string_view comment_;
};

template <typename Functor, uint64_t kSet, typename... Devices>
bool RegisterElementwise(std::string_view type, std::string_view comment,
                         DeviceList<Devices...> /*all*/, SourceLine where) {
  static_assert(
      SuitsAll<Functor, kSet>(),
      "an elementwise functor needs a public, const operator() that takes one, "
      "two or three "
      "values of each dtype in the list, and returns such a value or a bool");
  if constexpr (SuitsAll<Functor, kSet>()) {
    ForEachDataType<kSet>([&]<typename T>() {
      (RegisterKernel<ElementwiseKernel<Functor, Devices, T>, T>(
           type, Devices::kDevice, where),
       ...);
    });
    OperatorParts parts;
    if constexpr (requires { typename Functor::ShapeRule; }) {
      SetIfDerived<OperatorWithKernel, typename Functor::ShapeRule>(&parts.op);
    } else {
      SetIfDerived<OperatorWithKernel, BroadcastOp>(&parts.op);
    }
    ElementwiseMaker<Functor, kSet> maker(comment);
    AddOperator(type, parts, maker, where);
  }
  return true;
}

}  // namespace internal
}  // namespace oarlock

#endif  // OARLOCK_OPERATORS_ELEMENTWISE_H_
