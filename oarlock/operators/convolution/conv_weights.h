#ifndef OARLOCK_OPERATORS_CONVOLUTION_CONV_WEIGHTS_H_
#define OARLOCK_OPERATORS_CONVOLUTION_CONV_WEIGHTS_H_

#include <cstdint>
#include <span>
#include <type_traits>

#include "oarlock/framework/tensor.h"
#include "oarlock/kernels/cpu/conv/convolution.h"
#include "oarlock/kernels/cpu/gemm/compressed_matrix.h"
#include "oarlock/kernels/cpu/simd/halves.h"

namespace oarlock {

// A filter and its biases, which are packed once if they are constants, and
// otherwise in every run. A large constant that 16 bits hold exactly, as they
// do the weights of a float16 model, is kept in those and widened in each run.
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
    if constexpr (std::is_same_v<T, float>) NarrowIfLarge();
  }
  bool is_packed() const { return packed_.IsInitialized(); }

  // Counts elements, not bytes.
  int64_t ScratchSize(const Source& source) const {
    return is_ready() ? 0 : source.convolution.packed_size();
  }
  const T* Packed(const Source& source, T* scratch) const {
    if (is_ready()) return packed_.data<T>();
    if (!is_packed()) {
      PackInto(source, scratch);
    } else if constexpr (std::is_same_v<T, float>) {
      ForEachDataType<kTypes<float16, bfloat16>.bits>([&]<typename Half>() {
        if (packed_.dtype() != kDataTypeOf<Half>) return;
        kernels::WidenHalves(packed_.data<Half>(), scratch, packed_.numel());
      });
    }
    return scratch;
  }

 private:
  bool is_ready() const {
    return is_packed() && packed_.dtype() == kDataTypeOf<T>;
  }

  void NarrowIfLarge() {
    // Weights this large come from memory in each run, where reading half as
    // much makes up for widening them.
    constexpr int64_t kLarge = 1 << 20;
    if (packed_.numel() < kLarge) return;
    const std::span floats(packed_.data<float>(), packed_.numel());
    const auto format = kernels::HalfFormatOf(floats);
    if (!format) return;
    Tensor halves;
    if (format == kernels::WeightFormat::kFloat16) {
      kernels::NarrowToHalves(
          floats.data(),
          halves.mutable_data<float16>(packed_.dims(), CPUPlace()),
          packed_.numel());
    } else {
      kernels::NarrowToHalves(
          floats.data(),
          halves.mutable_data<bfloat16>(packed_.dims(), CPUPlace()),
          packed_.numel());
    }
    packed_ = std::move(halves);
  }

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
