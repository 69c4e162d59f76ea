#ifndef TESTS_OPERATORS_CONSTANTS_H_
#define TESTS_OPERATORS_CONSTANTS_H_

#include <limits>

#include "oarlock/platform/data_type.h"

namespace oarlock {

// For a case in which the dtype plays no part.
inline constexpr DataTypeSet kFloat = kTypes<float>;

inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
inline constexpr double kInf = std::numeric_limits<double>::infinity();

}  // namespace oarlock

#endif  // TESTS_OPERATORS_CONSTANTS_H_
