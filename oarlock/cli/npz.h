#ifndef OARLOCK_CLI_NPZ_H_
#define OARLOCK_CLI_NPZ_H_

#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "oarlock/framework/tensor.h"

namespace oarlock::cli {

// The arrays that numpy.savez() or savez_compressed() wrote, with their names.
std::vector<std::pair<std::string, Tensor>> ReadNpz(
    const std::filesystem::path& path);

}  // namespace oarlock::cli

#endif  // OARLOCK_CLI_NPZ_H_
