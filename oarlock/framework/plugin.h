#ifndef OARLOCK_FRAMEWORK_PLUGIN_H_
#define OARLOCK_FRAMEWORK_PLUGIN_H_

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "oarlock/platform/errors.h"

namespace oarlock {

// Adds the operators, kernels, passes and devices that a shared library
// registers. Loading the same file again does nothing. A new build at the same
// path takes the old one's place in the programs that are compiled afterwards.
// The code of both stays loaded for good.
//
// Throws, leaving the registry as it was, for a file that is no plugin, one
// built against an incompatible Oarlock, and a name that is taken. None of the
// file's code has run in the first two cases.
//
// A path that ends in .cc, .cpp or .cxx goes to LoadOpSource().
void LoadOpLibrary(const std::filesystem::path& path);

// Compiles C++ files into a plugin with $CXX, or else c++, and loads it.
// `flags` follow the files on the command line. The build is cached by the
// contents of the files and of all that they include, and its path is returned.
// After an edit, loading the same first file again replaces what it registered.
std::filesystem::path LoadOpSource(
    const std::vector<std::filesystem::path>& sources,
    const std::vector<std::string>& flags = {});

// What those two throw if the compiler fails.
class CompilerError : public Error {
 public:
  explicit CompilerError(const std::string& output)
      : Error(ErrorCode::kExternal, std::string(kLead) + output) {}

  // As the compiler wrote it.
  std::string_view output() const {
    return std::string_view(what()).substr(kLead.size());
  }

 private:
  static constexpr std::string_view kLead = "the compiler failed:\n";
};

}  // namespace oarlock

#endif  // OARLOCK_FRAMEWORK_PLUGIN_H_
