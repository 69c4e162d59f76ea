// How gathers and scatters alike address a tensor.

#ifndef OARLOCK_OPERATORS_INDEXING_POSITIONS_H_
#define OARLOCK_OPERATORS_INDEXING_POSITIONS_H_

#include <cstdint>

#include "oarlock/operators/common/elements.h"

namespace oarlock {

// The shape of all the slices of `x` whose coordinates lie along the last axis
// of `index`. The first `batch_rank` axes are shared, and take no coordinate.
inline DDim AddressedDims(const DDim& x, const DDim& index, int batch_rank) {
  const auto mismatch = [&] {
    return errors::InvalidArgument("Index %s holds no coordinates in shape %s",
                                   index, x);
  };
  OARLOCK_ENFORCE(
      batch_rank < index.size() && batch_rank <= x.size() &&
          Compatible(x.Slice(0, batch_rank), index.Slice(0, batch_rank)),
      mismatch());
  const Dim depth = index[index.size() - 1];
  if (!depth.is_known()) return DDim::UnknownRank();
  OARLOCK_ENFORCE(depth <= x.size() - batch_rank, mismatch());
  return Spliced(x, 0, batch_rank + static_cast<int>(depth),
                 index.Slice(0, index.size() - 1));
}

// Finds those slices.
class Coordinates {
 public:
  Coordinates(const DDim& x, const DDim& index, int batch_rank)
      : addressed_(
            x.Slice(batch_rank,
                    batch_rank + static_cast<int>(index[index.size() - 1]))),
        count_(index.Slice(0, index.size() - 1).numel()),
        per_batch_(index.Slice(batch_rank, index.size() - 1).numel()),
        width_(x.Slice(batch_rank + addressed_.size(), x.size()).numel()) {}

  int64_t count() const { return count_; }
  // The number of elements in each slice.
  int64_t width() const { return width_; }

  int64_t Offset(const IndexReader& indices, int64_t slice) const {
    int64_t offset = slice / per_batch_;
    int64_t at = slice * addressed_.size();
    for (const int64_t size : addressed_) {
      offset = (offset * size) + indices.Position(at++, size);
    }
    return offset * width_;
  }

 private:
  DDim addressed_;
  int64_t count_;
  int64_t per_batch_;
  int64_t width_;
};

// Throws unless `index` has the rank of `x`, and fits in it on the other axes.
inline void CheckFitsBesideAxis(const DDim& x, const DDim& index, int axis) {
  const int skipped = x.Axis(axis);
  bool fits = x.size() == index.size();
  for (int i = 0; fits && i < x.size(); ++i) {
    fits = i == skipped || index[i].min() <= x[i].max();
  }
  OARLOCK_ENFORCE(fits, errors::InvalidArgument(
                            "Index %s does not fit in shape %s beside axis %d",
                            index, x, skipped));
}

}  // namespace oarlock

#endif  // OARLOCK_OPERATORS_INDEXING_POSITIONS_H_
