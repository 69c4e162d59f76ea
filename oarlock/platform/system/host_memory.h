#ifndef OARLOCK_PLATFORM_SYSTEM_HOST_MEMORY_H_
#define OARLOCK_PLATFORM_SYSTEM_HOST_MEMORY_H_

#include <cstddef>
#include <memory>

namespace oarlock {

// Throws unless `bytes` fit beside `in_use` others.
void CheckHostMemoryFor(size_t bytes, size_t in_use = 0);

// Uninitialised memory, aligned for any vector. Linux grants more than it has
// and kills the process later, so this throws once the blocks alive together
// would exceed what the machine or its container can hold.
std::shared_ptr<void> AllocateHostMemory(size_t bytes);

}  // namespace oarlock

#endif  // OARLOCK_PLATFORM_SYSTEM_HOST_MEMORY_H_
