#ifndef OARLOCK_OPERATORS_CONVOLUTION_CONV_WEIGHTS_H_
#define OARLOCK_OPERATORS_CONVOLUTION_CONV_WEIGHTS_H_

#include <cstdint>

#include "oarlock/framework/tensor.h"
#include "oarlock/kernels/cpu/conv/convolution.h"

namespace oarlock {

// A filter and its biases, which are packed once if they are constants, and
// otherwise in every run.
template <typename T>
class ConvWeights {
 public:
  // The unpacked weights. `bias` may be null.
  struct Source {
    kernels::Convolution<T> convolution;
    const Tensor* filter;
    Strides strides;
    const Tensor* bias;
  };

  static bool AreConstant(const Tensor* filter, const Tensor* bias) {
    return filter->IsInitialized() &&
           (bias == nullptr || bias->IsInitialized());
  }

  // A kernel calls this from its constructor.
  void PackConstants(const Source& source) {
    PackInto(source, packed_.mutable_data<T>({source.convolution.packed_size()},
                                             CPUPlace()));
  }
  bool is_packed() const { return packed_.IsInitialized(); }

  // Counts elements, not bytes.
  int64_t ScratchSize(const Source& source) const {
    return is_packed() ? 0 : source.convolution.packed_size();
  }
  const T* Packed(const Source& source, T* scratch) const {
    if (is_packed()) return packed_.data<T>();
    PackInto(source, scratch);
    return scratch;
  }

 private:
  static void PackInto(const Source& source, T* packed) {
    source.convolution.Pack(
        source.filter->template data<T>(), source.strides,
        source.bias == nullptr ? nullptr : source.bias->template data<T>(),
        packed);
  }

  Tensor packed_;
};

}  // namespace oarlock

#endif  // OARLOCK_OPERATORS_CONVOLUTION_CONV_WEIGHTS_H_
