#ifndef OARLOCK_FRAMEWORK_PLUGIN_SOURCE_BUILD_H_
#define OARLOCK_FRAMEWORK_PLUGIN_SOURCE_BUILD_H_

#include <filesystem>
#include <string>
#include <vector>

namespace oarlock {

// The plugin that the C++ files compile to, from the cache if it is there. They
// have absolute paths.
std::filesystem::path BuildPlugin(
    const std::vector<std::filesystem::path>& sources,
    const std::vector<std::string>& flags);

}  // namespace oarlock

#endif  // OARLOCK_FRAMEWORK_PLUGIN_SOURCE_BUILD_H_
