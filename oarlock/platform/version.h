#ifndef OARLOCK_PLATFORM_VERSION_H_
#define OARLOCK_PLATFORM_VERSION_H_

// The build reads these too. Binaries fit only releases of the same major and
// minor version.
#define OARLOCK_VERSION_MAJOR 0
#define OARLOCK_VERSION_MINOR 3
#define OARLOCK_VERSION_PATCH 0

#endif  // OARLOCK_PLATFORM_VERSION_H_
