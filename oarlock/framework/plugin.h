#ifndef OARLOCK_FRAMEWORK_PLUGIN_H_
#define OARLOCK_FRAMEWORK_PLUGIN_H_

#include <filesystem>

namespace oarlock {

// Adds the operators, kernels, passes and devices that a shared library
// registers. It stays loaded for good, and loading it again does nothing.
//
// Throws, leaving the registry as it was, for a file that is no plugin, one
// built against an incompatible Oarlock, and a name that is taken. None of the
// file's code has run in the first two cases.
void LoadOpLibrary(const std::filesystem::path& path);

}  // namespace oarlock

#endif  // OARLOCK_FRAMEWORK_PLUGIN_H_
