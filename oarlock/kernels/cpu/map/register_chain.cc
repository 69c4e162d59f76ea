#include "oarlock/kernels/cpu/map/register_chain.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "oarlock/kernels/cpu/map/register_chain.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
// Only after foreach_target.h.
#include "oarlock/kernels/cpu/simd/transcendental-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::kernels::HWY_NAMESPACE {
namespace {

template <int kVectors, typename Lanes>
HWY_INLINE void Execute(const Instruction& step, const MapInputs& in,
                        int64_t first, const Lanes& lanes,
                        Vector (&block)[kVectors]) {
  const auto unary = [&](const auto& function) OARLOCK_VECTOR_LAMBDA {
    OARLOCK_UNROLLED for (int i = 0; i < kVectors; ++i) {
      block[i] = function(block[i]);
    }
  };
  const auto binary = [&](const auto& function) OARLOCK_VECTOR_LAMBDA {
    if (step.input == Instruction::kConstant) {
      const Vector u = Splat(step.constant);
      return unary([&](Vector v)
                       OARLOCK_VECTOR_LAMBDA { return function(v, u); });
    }
    const float* operand = static_cast<const float*>(in[step.input]) + first;
    OARLOCK_UNROLLED for (int i = 0; i < kVectors; ++i) {
      block[i] = function(block[i], lanes.Load(operand + (i * kLanes)));
    }
  };
#define OF_V_AND_U(result) \
  binary([](Vector v, Vector u) OARLOCK_VECTOR_LAMBDA { return result; })
#define OF_GROUP(call) \
  InGroups(block, [&](auto& group) OARLOCK_VECTOR_LAMBDA { call; })
  switch (step.code) {
    using enum Instruction::Code;
    case kAdd:
      return OF_V_AND_U(hn::Add(v, u));
    case kMultiply:
      return OF_V_AND_U(hn::Mul(v, u));
    case kSubtract:
      return OF_V_AND_U(hn::Sub(v, u));
    case kSubtractFrom:
      return OF_V_AND_U(hn::Sub(u, v));
    case kDivide:
      return OF_V_AND_U(hn::Div(v, u));
    case kDivideInto:
      return OF_V_AND_U(hn::Div(u, v));
    case kMaximum:
      return OF_V_AND_U(Maximum(v, u));
    case kMinimum:
      return OF_V_AND_U(Minimum(v, u));
    case kWherePositive:
      return OF_V_AND_U(hn::IfThenElseZero(hn::Gt(u, Splat(0)), v));
    case kSquare:
      return unary([](Vector v)
                       OARLOCK_VECTOR_LAMBDA { return hn::Mul(v, v); });
    case kMagnitude:
      return unary([](Vector v) OARLOCK_VECTOR_LAMBDA { return hn::Abs(v); });
    case kActivate:
      return ActivateAll(step.activation, block);
    case kSigmoid:
      return OF_GROUP(Sigmoids<false>(group));
    case kSwish:
      return OF_GROUP(Sigmoids<true>(group, step.constant));
    case kTanh:
      return OF_GROUP(Tanhs(group));
    case kGelu:
      return OF_GROUP(Gelus(group));
  }
#undef OF_GROUP
#undef OF_V_AND_U
}

template <int kVectors, typename Lanes = AllLanes>
HWY_INLINE void RunBlock(const RegisterChain& chain, const MapInputs& in,
                         float* out, int64_t first, const Lanes& lanes = {}) {
  Vector block[kVectors];
  OARLOCK_UNROLLED for (int i = 0; i < kVectors; ++i) {
    block[i] =
        lanes.Load(static_cast<const float*>(in[0]) + first + (i * kLanes));
  }
  for (const Instruction& step : chain) Execute(step, in, first, lanes, block);
  OARLOCK_UNROLLED for (int i = 0; i < kVectors; ++i) {
    lanes.Store(block[i], out + first + (i * kLanes));
  }
}

void RunBlocks(const RegisterChain& chain, const MapInputs& in, float* out,
               int64_t count) {
  constexpr int kLarge = kRegisters / 2;
  constexpr int kSmall = 4;
  constexpr int kLineFloats = 16;
  constexpr int kAhead = 2048;
  int64_t i = 0;
  for (; i + (kLarge * kLanes) <= count; i += kLarge * kLanes) {
    // Prefetches, since memory would be idle between a block's loads and
    // stores.
    OARLOCK_UNROLLED for (int at = 0; at < kLarge * kLanes; at += kLineFloats) {
      Prefetch(static_cast<const float*>(in[0]) + i + at, kAhead);
      Prefetch(out + i + at, kAhead);
    }
    RunBlock<kLarge>(chain, in, out, i);
  }
  for (; i + (kSmall * kLanes) <= count; i += kSmall * kLanes) {
    RunBlock<kSmall>(chain, in, out, i);
  }
  for (; i < count; i += kLanes) {
    RunBlock<1>(chain, in, out, i, FirstLanes(count - i));
  }
}

}  // namespace
}  // namespace oarlock::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oarlock::kernels {

void RunRegisterChain(const void* chain, const MapInputs& in, void* out,
                      int64_t count) {
  OARLOCK_DISPATCH(RunBlocks, *static_cast<const RegisterChain*>(chain), in,
                   static_cast<float*>(out), count);
}

}  // namespace oarlock::kernels
#endif  // HWY_ONCE
