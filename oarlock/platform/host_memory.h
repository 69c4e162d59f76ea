#ifndef OARLOCK_PLATFORM_HOST_MEMORY_H_
#define OARLOCK_PLATFORM_HOST_MEMORY_H_

#include <cstddef>
#include <memory>

namespace oarlock {

// Uninitialised memory, aligned for any vector. Linux grants more than it has
// and kills the process later, so this throws once the blocks alive together
// would exceed what the machine or its container can hold.
std::shared_ptr<void> AllocateHostMemory(size_t bytes);

}  // namespace oarlock

#endif  // OARLOCK_PLATFORM_HOST_MEMORY_H_
