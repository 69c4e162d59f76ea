// Arithmetic on floats, one operation after another, on a block of
// vectors that stays in registers. The block is large enough that choosing each
// operation costs little.

#ifndef OARLOCK_KERNELS_CPU_MAP_REGISTER_CHAIN_H_
#define OARLOCK_KERNELS_CPU_MAP_REGISTER_CHAIN_H_

#include <cstdint>
#include <vector>

#include "oarlock/kernels/activation.h"
#include "oarlock/kernels/cpu/map.h"

namespace oarlock::kernels {

// Replaces the running value v with a function of it, and of an operand u.
struct Instruction {
  enum class Code : uint8_t {
    kAdd,
    kMultiply,
    kSubtract,      // v - u
    kSubtractFrom,  // u - v
    kDivide,        // v / u
    kDivideInto,    // u / v
    kMaximum,
    kMinimum,
    kWherePositive,  // v where u is positive, and else 0
    // These have no operand.
    kSquare,
    kMagnitude,
    kActivate,
    kSigmoid,
    kSwish,  // Its beta is the constant.
    kTanh,
    kGelu,
  };
  static constexpr int kConstant = -1;

  Code code;
  // The input that holds u.
  int input = kConstant;
  float constant = 0;
  Activation activation = {};
};

using RegisterChain = std::vector<Instruction>;

// A MapLoop's function, whose functor is a RegisterChain. The running value
// starts as the first input.
void RunRegisterChain(const void* chain, const MapInputs& in, void* out,
                      int64_t count);

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_CPU_MAP_REGISTER_CHAIN_H_
