// Building blocks of the Highway loops. Compiled once per instruction set.

// NOLINTBEGIN(llvm-header-guard): Highway toggles this for each target.
#if defined(OARLOCK_KERNELS_CPU_SIMD_VECTOR_OPS_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef OARLOCK_KERNELS_CPU_SIMD_VECTOR_OPS_INL_H_
#undef OARLOCK_KERNELS_CPU_SIMD_VECTOR_OPS_INL_H_
#else
#define OARLOCK_KERNELS_CPU_SIMD_VECTOR_OPS_INL_H_
#endif
// NOLINTEND(llvm-header-guard)

#include <cstdint>

#include "hwy/highway.h"  // IWYU pragma: export
#include "oarlock/kernels/activation.h"

// A lambda gets neither the instruction set nor the inlining of its function.
#undef OARLOCK_VECTOR_LAMBDA
#define OARLOCK_VECTOR_LAMBDA HWY_ATTR __attribute__((always_inline))

// The body of a function that forwards to `Function`, as it was compiled for
// the best instruction set that the processor has.
#define OARLOCK_DISPATCH(Function, ...) \
  HWY_EXPORT(Function);                 \
  return HWY_DYNAMIC_DISPATCH(Function)(__VA_ARGS__)

// Only fully unrolled loops keep an array of vectors in registers. Sanitizers
// would instrument every copy.
#undef OARLOCK_UNROLLED
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__) || HWY_IS_ASAN
#define OARLOCK_UNROLLED
#else
#define OARLOCK_UNROLLED _Pragma("GCC unroll 32")
#endif

HWY_BEFORE_NAMESPACE();
namespace oarlock::kernels::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
using Vector = hn::Vec<Floats>;
inline constexpr int kLanes = hn::MaxLanes(Floats());
inline constexpr int kRegisters =
    HWY_ARCH_ARM_A64 || (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3) ? 32 : 16;

HWY_INLINE Vector Splat(float value) { return hn::Set(Floats(), value); }

// Keeps the compiler from loading `v` anew for each instruction that uses it.
HWY_INLINE Vector InRegister(Vector v) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_SSSE3
  asm("" : "+v"(v.raw));
#endif
  return v;
}

// Fetches what is `distance` floats on, which need not exist.
HWY_INLINE void Prefetch(const float* from, int64_t distance) {
  const uintptr_t address =
      reinterpret_cast<uintptr_t>(from) + (distance * sizeof(float));
  __builtin_prefetch(
      reinterpret_cast<const void*>(address));  // NOLINT(*-int-to-ptr)
}

// For a loop that reads `kBytes` at `from` in each turn, and each byte once.
// The processor's own prefetching starts anew at every page.
template <int kBytes>
HWY_INLINE void PrefetchStream(const void* from) {
  constexpr int kAhead = 2048;
  OARLOCK_UNROLLED for (int at = 0; at < kBytes; at += 64) {
    Prefetch(static_cast<const float*>(from), (kAhead + at) / sizeof(float));
  }
}

// Accesses all lanes of a vector in memory.
struct AllLanes {
  static HWY_INLINE Vector Load(const float* from) {
    return hn::LoadU(Floats(), from);
  }
  static HWY_INLINE void Store(Vector v, float* to) {
    hn::StoreU(v, Floats(), to);
  }
};

// Accesses only the first lanes. The others load as zero.
class FirstLanes {
 public:
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2 && !HWY_MEM_OPS_MIGHT_FAULT
  HWY_INLINE explicit FirstLanes(int64_t count)
      : mask_(hn::FirstN(Floats(), count)) {}

  HWY_INLINE Vector Load(const float* from) const {
    return hn::MaskedLoad(mask_, Floats(), from);
  }
  HWY_INLINE void Store(Vector v, float* to) const {
    hn::BlendedStore(v, mask_, Floats(), to);
  }

 private:
  hn::Mask<Floats> mask_;
#else
  explicit FirstLanes(int64_t count) : count_(count) {}

  HWY_INLINE Vector Load(const float* from) const {
    return LoadByHalves(Floats(), from, count_);
  }
  HWY_INLINE void Store(Vector v, float* to) const {
    StoreByHalves(Floats(), v, to, count_);
  }

 private:
  // In registers, since a vector's load would stall on the stores of its lanes.
  template <typename D>
  static HWY_INLINE hn::Vec<D> LoadByHalves(D d, const float* from,
                                            int64_t count) {
    if (count == 0) return hn::Zero(d);
    if constexpr (hn::MaxLanes(D()) == 1) {
      return hn::LoadU(d, from);
    } else {
      const hn::Half<D> half;
      const int64_t lanes = hn::MaxLanes(half);
      const int64_t whole = count < lanes ? 0 : lanes;
      const auto rest = LoadByHalves(half, from + whole, count - whole);
      return whole == 0 ? Combine(d, hn::Zero(half), rest)
                        : Combine(d, rest, hn::LoadU(half, from));
    }
  }

  template <typename D>
  static HWY_INLINE void StoreByHalves(D d, hn::Vec<D> v, float* to,
                                       int64_t count) {
    if (count == 0) return;
    if constexpr (hn::MaxLanes(D()) == 1) {
      hn::StoreU(v, d, to);
    } else {
      const hn::Half<D> half;
      const int64_t lanes = hn::MaxLanes(half);
      const int64_t whole = count < lanes ? 0 : lanes;
      auto rest = LowerHalf(half, v);
      if (whole > 0) {
        hn::StoreU(rest, half, to);
        rest = UpperHalf(half, v);
      }
      StoreByHalves(half, rest, to + whole, count - whole);
    }
  }

  int64_t count_;
#endif
};

// Calls `body(lanes, i)` on vectors that cover [0, count) exactly.
template <typename Body>
HWY_INLINE void ForEachVector(int64_t count, const Body& body) {
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) body(AllLanes(), i);
  if constexpr (kLanes > 1) {
    if (i < count) body(FirstLanes(count - i), i);
  }
}

// The greater and the lesser of `x` and `bound`, but NaN where `x` is NaN. That
// is what x86 does with its second operand; elsewhere it takes a comparison.
HWY_INLINE Vector AtLeast(Vector x, Vector bound) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_SSSE3
  return hn::Max(bound, x);
#else
  return hn::IfThenElse(hn::Lt(x, bound), bound, x);
#endif
}

HWY_INLINE Vector AtMost(Vector x, Vector bound) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_SSSE3
  return hn::Min(bound, x);
#else
  return hn::IfThenElse(hn::Gt(x, bound), bound, x);
#endif
}

HWY_INLINE Vector Clamped(Vector x, float low, float high) {
  return AtMost(AtLeast(x, Splat(low)), Splat(high));
}

// NaN where either is NaN.
HWY_INLINE Vector Maximum(Vector x, Vector y) {
  return hn::IfThenElse(hn::IsNaN(y), y, AtLeast(x, y));
}

HWY_INLINE Vector Minimum(Vector x, Vector y) {
  return hn::IfThenElse(hn::IsNaN(y), y, AtMost(x, y));
}

// Calls `body(activate)`, where `activate(v)` applies `activation` to a vector.
// The choice of function is made once, outside `body`'s loops.
template <typename Body>
HWY_INLINE void WithActivation(const Activation& activation, const Body& body) {
  const Activation a = activation;  // Cannot alias what `body` stores.
  switch (a.kind) {
    case Activation::Kind::kIdentity:
      body([](Vector x) OARLOCK_VECTOR_LAMBDA { return x; });
      break;
    case Activation::Kind::kClamp:
      body([&](Vector x)
               OARLOCK_VECTOR_LAMBDA { return Clamped(x, a.low, a.high); });
      break;
    case Activation::Kind::kRamp:
      body([&](Vector x) OARLOCK_VECTOR_LAMBDA {
        return Clamped(hn::MulAdd(x, Splat(a.slope), Splat(a.offset)), a.low,
                       a.high);
      });
      break;
    case Activation::Kind::kGatedRamp:
      body([&](Vector x) OARLOCK_VECTOR_LAMBDA {
        const Vector ramp = Clamped(hn::Add(x, Splat(a.offset)), a.low, a.high);
        return hn::Mul(x, hn::Mul(ramp, Splat(a.slope)));
      });
      break;
    case Activation::Kind::kLeaky:
      body([&](Vector x) OARLOCK_VECTOR_LAMBDA {
        return hn::IfThenElse(hn::Lt(x, Splat(0)), hn::Mul(x, Splat(a.slope)),
                              x);
      });
      break;
  }
}

template <int kCount>
HWY_INLINE void ActivateAll(const Activation& activation,
                            Vector (&vectors)[kCount]) {
  WithActivation(activation, [&](const auto& activate) OARLOCK_VECTOR_LAMBDA {
    OARLOCK_UNROLLED for (int i = 0; i < kCount; ++i) {
      vectors[i] = activate(vectors[i]);
    }
  });
}

}  // namespace oarlock::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // OARLOCK_KERNELS_CPU_SIMD_VECTOR_OPS_INL_H_
