#ifndef OARLOCK_PLATFORM_TABLES_MUTEX_H_
#define OARLOCK_PLATFORM_TABLES_MUTEX_H_

#include <mutex>

namespace oarlock {

// Guards the process-wide tables, such as the registry. fork() waits for it, so
// a child finds them whole, and no lock held by a thread that is not there.
//
// Recursive, since a device that is being opened may look things up.
std::recursive_mutex& TablesMutex();

}  // namespace oarlock

#endif  // OARLOCK_PLATFORM_TABLES_MUTEX_H_
