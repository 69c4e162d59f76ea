#ifndef OARLOCK_FRAMEWORK_PLUGIN_PLUGIN_FILE_H_
#define OARLOCK_FRAMEWORK_PLUGIN_PLUGIN_FILE_H_

#include <filesystem>

namespace oarlock {

// Throws unless the file is a whole shared library, with registrations built
// against a compatible Oarlock. It only reads the file: loading would run its
// code, and with the wrong headers that can crash before anything is checked.
void CheckPluginFile(const std::filesystem::path& path);

}  // namespace oarlock

#endif  // OARLOCK_FRAMEWORK_PLUGIN_PLUGIN_FILE_H_
