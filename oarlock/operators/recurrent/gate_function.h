#ifndef OARLOCK_OPERATORS_RECURRENT_GATE_FUNCTION_H_
#define OARLOCK_OPERATORS_RECURRENT_GATE_FUNCTION_H_

#include <cstdint>
#include <string_view>

namespace oarlock {

// An activation inside a recurrent cell.
class GateFunction {
 public:
  GateFunction() = default;
  // `name` is as ONNX has it, in either case. Throws for another.
  GateFunction(std::string_view name, double alpha, double beta);

  // In place, for float and double. A positive `clip` first bounds the values.
  template <typename T>
  void Apply(T* values, int64_t count, double clip = 0) const;

 private:
  enum class Kind : uint8_t {
    kSigmoid,
    kTanh,
    kRelu,
    kAffine,
    kLeakyRelu,
    kThresholdedRelu,
    kScaledTanh,
    kHardSigmoid,
    kElu,
    kSoftsign,
    kSoftplus,
  };

  double At(double x) const;

  Kind kind_ = Kind::kTanh;
  double alpha_ = 0;
  double beta_ = 0;
};

}  // namespace oarlock

#endif  // OARLOCK_OPERATORS_RECURRENT_GATE_FUNCTION_H_
