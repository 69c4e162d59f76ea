#ifndef OARLOCK_FRAMEWORK_PLUGIN_H_
#define OARLOCK_FRAMEWORK_PLUGIN_H_

#include <filesystem>

namespace oarlock {

// Adds the operators, kernels, passes and devices that a shared library
// registers. Loading the same file again does nothing. A new build at the same
// path takes the old one's place in the programs that are compiled afterwards.
// The code of both stays loaded for good.
//
// Throws, leaving the registry as it was, for a file that is no plugin, one
// built against an incompatible Oarlock, and a name that is taken. None of the
// file's code has run in the first two cases.
void LoadOpLibrary(const std::filesystem::path& path);

}  // namespace oarlock

#endif  // OARLOCK_FRAMEWORK_PLUGIN_H_
