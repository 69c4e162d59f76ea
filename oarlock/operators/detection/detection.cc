#include "oarlock/operators/detection/detection.h"

namespace oarlock {

std::vector<size_t> ImageOffsets(const ExecutionContext& ctx,
                                 const Tensor& boxes) {
  return ImageOffsets(boxes,
                      ctx.HasInput("RoisNum") ? ctx.Input("RoisNum") : nullptr);
}

std::vector<size_t> ImageOffsets(const Tensor& boxes, const Tensor* counts) {
  const size_t rows = int64_t{boxes.dims()[0]};
  if (counts == nullptr) {
    return boxes.lod().empty() ? std::vector<size_t>{0, rows}
                               : boxes.lod().back();
  }
  std::vector<size_t> offsets = {0};
  for (const int32_t count : counts->ToVector<int32_t>()) {
    OARLOCK_ENFORCE_GE(count, 0,
                       errors::InvalidArgument("RoisNum holds %d", count));
    offsets.push_back(offsets.back() + count);
  }
  OARLOCK_ENFORCE_EQ(
      offsets.back(), rows,
      errors::InvalidArgument("RoisNum adds up to %d, but there are %d boxes",
                              offsets.back(), rows));
  return offsets;
}

void SetCounts(Tensor* out, const std::vector<size_t>& offsets) {
  if (out == nullptr) return;
  auto* counts = out->mutable_data<int32_t>({offsets.size() - 1}, CPUPlace());
  for (size_t i = 1; i < offsets.size(); ++i) {
    *counts++ = static_cast<int32_t>(offsets[i] - offsets[i - 1]);
  }
}

}  // namespace oarlock
