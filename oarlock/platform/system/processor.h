#ifndef OARLOCK_PLATFORM_SYSTEM_PROCESSOR_H_
#define OARLOCK_PLATFORM_SYSTEM_PROCESSOR_H_

// What this process has of the machine.

#include <cstdint>

namespace oarlock {

// The cores in the affinity mask, or fewer if a CPU quota pays for fewer.
int UsableCores();

// Of one core's data caches, in bytes.
struct CacheSizes {
  int64_t first;
  int64_t second;
};
const CacheSizes& Caches();

// Whether it has x86's VNNI dot products for vectors of that many bits.
bool HasVnni(int bits);

}  // namespace oarlock

#endif  // OARLOCK_PLATFORM_SYSTEM_PROCESSOR_H_
