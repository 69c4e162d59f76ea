// What the detection operators share. All compute in float32.

#ifndef OARLOCK_OPERATORS_DETECTION_DETECTION_H_
#define OARLOCK_OPERATORS_DETECTION_DETECTION_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "oarlock/kernels/boxes.h"          // IWYU pragma: export
#include "oarlock/operators/shape_rules.h"  // IWYU pragma: export

namespace oarlock {

using kernels::Box;
using kernels::Candidate;
using kernels::Candidates;

class DetectionMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() final {
    AddTypeVar("T", kTypes<float>);
    Declare();
  }

 protected:
  virtual void Declare() = 0;

  void AddNormalizedAttr(std::string_view name) {
    AddAttr<bool>(name, "If not, coordinates count pixels, with both ends.")
        .SetDefault(true);
  }
  void AddRoisNum() {
    AddInput(
        "RoisNum",
        "How many of the boxes each image has. Without it, their LoD tells.")
        .OfType(kTypes<int32_t>)
        .AsDispensable();
  }
};

// Returns each image's first row in `boxes`, and then the number of rows. They
// come from `counts`, or else the LoD, or else there is one image.
std::vector<size_t> ImageOffsets(const Tensor& boxes, const Tensor* counts);
// With the counts in input RoisNum.
std::vector<size_t> ImageOffsets(const ExecutionContext& ctx,
                                 const Tensor& boxes);

// Sizes and fills an optional output, with `offsets` as its LoD.
template <typename T>
void SetRows(Tensor* out, int64_t columns, const std::vector<T>& values,
             const std::vector<size_t>& offsets = {}) {
  if (out == nullptr) return;
  *out = Tensor::FromVector({std::ssize(values) / columns, columns}, values);
  if (!offsets.empty()) out->set_lod({offsets});
}

// Fills an optional output with the differences of `offsets`.
void SetCounts(Tensor* out, const std::vector<size_t>& offsets);

}  // namespace oarlock

#endif  // OARLOCK_OPERATORS_DETECTION_DETECTION_H_
