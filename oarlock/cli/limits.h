#ifndef OARLOCK_CLI_LIMITS_H_
#define OARLOCK_CLI_LIMITS_H_

#include <cstdint>
#include <map>

#include "oarlock/framework/runtime/profile.h"

namespace oarlock::cli {

// What the CPU allows, as a large product and a scaling of floats show it.
class Limits {
 public:
  // For a program of which `run` is one run.
  Limits(int threads, const std::vector<StepSample>& run);

  // The longer of the times that the step's arithmetic and its bytes need.
  double LeastSeconds(const StepSample& step);

 private:
  // When `bytes` are all that is in use, which decides the cache they lie in.
  double BytesPerSecond(double bytes);

  Executor executor_;
  double operations_per_second_;
  // Each run goes through them all, so they push each other out of the caches.
  double constant_bytes_ = 0;
  // By powers of two.
  std::map<uint64_t, double> bandwidths_;
};

}  // namespace oarlock::cli

#endif  // OARLOCK_CLI_LIMITS_H_
