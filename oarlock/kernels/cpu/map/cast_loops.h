#ifndef OARLOCK_KERNELS_CPU_MAP_CAST_LOOPS_H_
#define OARLOCK_KERNELS_CPU_MAP_CAST_LOOPS_H_

#include "oarlock/kernels/cpu/map.h"
#include "oarlock/platform/data_type.h"

namespace oarlock::kernels {

// The map that applies Cast() to each element.
struct CastLoop {
  MapLoop loop;
  // It lives as long as the process.
  const void* functor;
};

CastLoop FindCastLoop(DataType from, DataType to);

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_CPU_MAP_CAST_LOOPS_H_
