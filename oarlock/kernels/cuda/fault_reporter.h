#ifndef OARLOCK_KERNELS_CUDA_FAULT_REPORTER_H_
#define OARLOCK_KERNELS_CUDA_FAULT_REPORTER_H_

#include <cstdint>

#include "oarlock/platform/host_device.h"

namespace oarlock::cuda {

// Where a kernel, which cannot throw, leaves a bad value for the end of the
// run.
struct FaultReporter {
  struct Record {
    int64_t site;
    int64_t value;
  };

  OARLOCK_HOST_DEVICE void Report(int64_t value) const {
    *record = {site, value};
  }

  Record* record;
  int64_t site;
};

}  // namespace oarlock::cuda

#endif  // OARLOCK_KERNELS_CUDA_FAULT_REPORTER_H_
