// What the operators that create tensors share.

#ifndef OARLOCK_OPERATORS_CREATION_CREATION_H_
#define OARLOCK_OPERATORS_CREATION_CREATION_H_

#include <string_view>

#include "oarlock/operators/common/integer_arguments.h"
#include "oarlock/operators/creation/fill.h"
#include "oarlock/platform/random_stream.h"

namespace oarlock {

inline constexpr IntListArgument kOutputShape = {"ShapeTensor",
                                                 "ShapeTensorList", "shape"};

// Declares Out, and the attribute `dtype` that picks its dtype and the kernel.
inline void DeclareTypedOutput(OpProtoAndCheckerMaker* maker,
                               DataTypeSet dtypes, std::string_view comment) {
  maker->AddTypeVar("T", dtypes);
  maker->AddOutput("Out", comment).OfType("T");
  maker->AddDtypeAttr("dtype", "T", "The dtype of Out.")
      .SetDefault(DataType::kFloat32);
}

// For shape rules, so that a bad value is refused before anything runs.
inline void CheckFitsDtype(const OpContext& ctx, std::string_view name,
                           const Scalar& value) {
  const auto dtype = static_cast<DataType>(ctx.Attr<int>("dtype"));
  OARLOCK_ENFORCE(
      value.FitsIn(dtype),
      errors::InvalidArgument("%s %s does not fit in %s", name, value, dtype));
}

template <typename Device, typename T>
Launch PrepareFill(const ExecutionContext& ctx, T value) {
  Tensor* out = ctx.Output("Out");
  return [=, count = out->numel(), device = &ctx.device_context<Device>()] {
    kernels::Fill(*device, value, out->data<T>(), count);
  };
}

// Returns the random key for one run. A seed of 0 means that none is fixed.
inline uint64_t KeyOfRun(int64_t seed) {
  return KeyOfDraw(seed == 0 ? std::nullopt : std::optional<uint64_t>(seed));
}

}  // namespace oarlock

#endif  // OARLOCK_OPERATORS_CREATION_CREATION_H_
