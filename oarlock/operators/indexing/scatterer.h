#ifndef OARLOCK_OPERATORS_INDEXING_SCATTERER_H_
#define OARLOCK_OPERATORS_INDEXING_SCATTERER_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "oarlock/framework/tensor.h"
#include "oarlock/operators/common/elements.h"

namespace oarlock {

// Makes `out` a copy of `x`, and then combines updates into it, in order.
class Scatterer {
 public:
  // The ways to combine, as Paddle spells them.
  static std::vector<std::string> Reductions();

  // Unless `include_self`, the first update of an element replaces it.
  Scatterer(const Tensor& x, const Tensor& updates, Tensor* out,
            std::string_view reduction, bool include_self = true);

  // Combines `count` elements from offset `from` of the updates.
  void Put(int64_t from, int64_t to, int64_t count = 1);
  // Only a mean needs this, after the last Put().
  void Finish();

 private:
  using Combine = void (*)(const Tensor& updates, int64_t from, Tensor* out,
                           int64_t to, int64_t count);

  const Tensor* updates_;
  Tensor* out_;
  ElementCopier copier_;
  // Null where an update replaces the element.
  Combine combine_ = nullptr;
  bool is_mean_;
  // How many values went into each element, for the reductions that need it.
  std::vector<int64_t> counts_;
};

// The strides of `value` along `target`, which it must broadcast to once its
// leading 1s are dropped. Unknown sizes are only checked.
Strides StridesAlong(const DDim& value, const DDim& target);

}  // namespace oarlock

#endif  // OARLOCK_OPERATORS_INDEXING_SCATTERER_H_
