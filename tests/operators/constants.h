#ifndef TESTS_OPERATORS_CONSTANTS_H_
#define TESTS_OPERATORS_CONSTANTS_H_

#include <limits>
#include <vector>

#include "oarlock/platform/data_type.h"
#include "oarlock/platform/ddim.h"

namespace oarlock {

// For a case in which the dtype plays no part.
inline constexpr DataTypeSet kFloat = kTypes<float>;

inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
inline constexpr double kInf = std::numeric_limits<double>::infinity();

// relu, as attribute `activation` of a fused operator.
inline const std::vector<float> kFusedRelu = {
    1, 1, 0, 0, std::numeric_limits<float>::infinity()};

// The shape of one row, as an image or as a volume.
inline DDim RowDims(int axes, int length) {
  return axes == 2 ? DDim{1, 1, 1, length} : DDim{1, 1, 1, 1, length};
}

}  // namespace oarlock

#endif  // TESTS_OPERATORS_CONSTANTS_H_
